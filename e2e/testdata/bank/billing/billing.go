// Package billing is another module of the bank's own.
package billing

import "example.com/driver/v5"

// Charge blocks in the driver.
func Charge() { driver.Exec() }
