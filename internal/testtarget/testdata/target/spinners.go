package main

import "time"

func init() { scenarios["spinners"] = spinners }

// spinners is idle. Its step starts two tasks that compute in burn, which is cpu-starvation under a small quota.
func spinners() {
	step = func() { spawn(2, func() { burn(time.Hour) }) }
	ready()
}
