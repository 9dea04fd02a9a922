// Shop blocks in a dependency that neither its path nor its folder tells from the main module.
package main

import "example.com/shop/store"

func main() { store.Load() }
