// Package store is part of the main module.
package store

import "example.com/shop/driver"

// Load blocks.
func Load() { driver.Query() }
