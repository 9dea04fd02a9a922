package main

import (
	"flag"
	"io"
	"runtime"
	"runtime/pprof"
)

var noise = flag.Bool("noise", false, "run the CPU profiler, and collect garbage without a break")

func startNoise() {
	if !*noise {
		return
	}
	check(pprof.StartCPUProfile(io.Discard))
	go func() {
		var live [1 << 12]*[16]*int
		for i := 0; ; i++ {
			live[i%len(live)] = new([16]*int)
			if i%len(live) == 0 {
				runtime.GC()
			}
		}
	}()
}
