//go:build !unix

package demo

import "errors"

// Misbehave fails, since it needs a FIFO to block on.
func Misbehave() error { return errors.New("the demo needs Linux") }
