//go:build cgo

package main

/*
#define _GNU_SOURCE
#include <sched.h>

// crunch computes forever, but gives way to all else, so that other tests can run.
static void crunch(void) {
	struct sched_param none = {0};
	sched_setscheduler(0, SCHED_IDLE, &none);
	for (;;) {
		sched_yield();
	}
}
*/
import "C"

import "runtime"

func init() { scenarios["pileup"] = pileup }

// pileup N has N tasks that compute in C at one site. They share the cores, whatever GOMAXPROCS says.
func pileup() {
	runtime.GOMAXPROCS(100)
	spawn(intArg(1), crunchInC)
	await(intArg(1), "syscall", "crunchInC")
	ready()
}

func crunchInC() { C.crunch() }
