package main

func init() { scenarios["await-flock"] = awaitFlock }

// awaitFlock FILE has one pin, on a lock that another process must hold.
func awaitFlock() {
	go takeFlock(arg(1))
	await(1, "syscall", "takeFlock")
	ready()
}
