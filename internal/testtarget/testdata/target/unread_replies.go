package main

import "time"

func init() { scenarios["unread-replies"] = unreadReplies }

//go:noinline
func sendReply(replies chan<- int) { replies <- 1 }

// unreadReplies leaks 200 tasks a second, each of which replies to a caller that has gone.
// It makes up for late starts, so the rate holds on a busy machine.
func unreadReplies() {
	go func() {
		for next := time.Now(); ; next = next.Add(100 * time.Millisecond) {
			time.Sleep(time.Until(next))
			for i := 0; i < 20; i++ {
				go sendReply(make(chan int))
			}
		}
	}()
	ready()
}
