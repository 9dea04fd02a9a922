//go:build !cgo

package main

import (
	"errors"
	"syscall"
	"time"
)

// sleepInC keeps its site without cgo, but pins with the reason syscall.
func sleepInC(d time.Duration) {
	timeout := syscall.NsecToTimeval(int64(d))
	for {
		// Linux leaves the remaining time in the timeout.
		if _, err := syscall.Select(0, nil, nil, nil, &timeout); err != syscall.EINTR {
			check(err)
			return
		}
	}
}

func waitInC(int) { needCgo() }
func foreign()    { needCgo() }
func compute()    { needCgo() }
func callback()   { needCgo() }

func needCgo() { check(errors.New("this scenario needs cgo")) }
