//go:build go1.24

package main

import (
	"runtime"
	"weak"
)

func init() { leakStarters = append(leakStarters, decoysOfNewerRuntimes) }

//go:noinline
func decoysOfNewerRuntimes() {
	owner := new(inboxChain)
	runtime.AddCleanup(owner, func(c chan int) { close(c) }, awaited("decoy-cleanup"))
	keptAlive["cleanup"] = owner

	link := &inboxChain{inbox: make(chan int)}
	keptAlive["weak"] = weak.Make(link)
	sleepIn("decoy-weak", func() {
		<-link.inbox
		runtime.KeepAlive(link)
	})
}
