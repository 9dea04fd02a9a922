package jfr_test

import (
	"bytes"
	"fmt"
	"log"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
)

func Example() {
	var file bytes.Buffer
	w := jfr.NewWriter(&file, time.Now())
	w.Add(&events.Event{Kind: events.Pinned, Time: time.Now(), Reason: events.Cgo, Duration: 50 * time.Millisecond})
	if err := w.Close(time.Now()); err != nil {
		log.Fatal(err)
	}

	for e, err := range jfr.Read(&file) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(jfr.EventName(e.Kind), e.Reason, e.Duration)
	}
	// Output: jdk.VirtualThreadPinned cgo 50ms
}
