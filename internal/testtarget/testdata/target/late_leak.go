package main

import (
	"runtime/debug"
	"runtime/pprof"
)

func init() { scenarios["late-leak"] = lateLeak }

// late-leak has 12 harmless pins and 500 parked tasks. Its first step takes the threads to 85%
// of their limit, and its second to 96%.
func lateLeak() {
	const limit, batch = 300, 4
	debug.SetMaxThreads(limit)
	spawn(500, park)
	pins, percents := 12, []int{85, 96}
	pinOnPipe(pins)
	step = func() {
		for pprof.Lookup("threadcreate").Count()*100 < limit*percents[0] {
			pins += batch
			spawn(batch, readEmptyPipe)
			await(pins, "syscall", "readEmptyPipe")
		}
		percents = percents[1:]
	}
	ready()
}
