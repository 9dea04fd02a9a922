package events_test

import (
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

func ExampleSubscribe() {
	var stream events.Stream
	sub := events.Subscribe(events.Filter{Kinds: []events.Kind{events.Pinned}, Threshold: time.Second}, &stream)

	stream.Publish(events.Event{Kind: events.Start})
	stream.Publish(events.Event{Kind: events.Pinned, Reason: events.Syscall, Duration: 30 * time.Millisecond})
	stream.Publish(events.Event{Kind: events.Pinned, Reason: events.Cgo, Duration: 2 * time.Second})
	sub.Close()

	for e := range sub.Events() {
		fmt.Println(e.Kind, e.Reason, e.Duration)
	}
	// Output: pinned cgo 2s
}
