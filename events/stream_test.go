package events_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/events"
)

func TestEachEventIsReceivedOrCountedAsDropped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const producers, each = 4, 200
		var stream events.Stream
		subs := make([]*events.Subscription, rapid.IntRange(1, 3).Draw(t, "subscribers"))
		received := make([][]events.Event, len(subs))
		var consuming, producing sync.WaitGroup
		for i := range subs {
			subs[i] = events.Subscribe(events.Filter{Buffer: rapid.IntRange(1, 1000).Draw(t, "buffer")}, &stream)
			consuming.Go(func() { received[i] = slices.Collect(subs[i].Events()) })
		}
		for pid := range producers {
			producing.Go(func() {
				for id := range uint64(each) {
					stream.Publish(events.Event{Kind: events.Pinned, PID: pid, Task: events.Task{ID: id + 1}})
				}
			})
		}
		producing.Wait()
		for _, sub := range subs {
			sub.Close()
		}
		consuming.Wait()

		var dropped uint64
		for i, sub := range subs {
			dropped += sub.Dropped()
			if len(received[i])+int(sub.Dropped()) != producers*each {
				t.Fatalf("received %d and dropped %d", len(received[i]), sub.Dropped())
			}
			var last [producers]uint64
			for _, e := range received[i] {
				if e.Task.ID <= last[e.PID] {
					t.Fatalf("event %d after %d", e.Task.ID, last[e.PID])
				}
				last[e.PID] = e.Task.ID
			}
		}
		if stream.Dropped() != dropped {
			t.Fatalf("the stream counts %d drops, its subscribers %d", stream.Dropped(), dropped)
		}
	})
}

func TestFilterSelectsKindsAndDurations(t *testing.T) {
	var stream events.Stream
	filter := events.Filter{Kinds: []events.Kind{events.Start, events.Pinned}, Threshold: time.Second}
	sub := events.Subscribe(filter, &stream)
	for _, kind := range events.Kinds() {
		stream.Publish(events.Event{Kind: kind})
	}
	stream.Publish(events.Event{Kind: events.Pinned, Duration: time.Second})
	sub.Close()
	got := slices.Collect(sub.Events())
	if len(got) != 2 || got[0].Kind != events.Start || got[1].Duration != time.Second {
		t.Errorf("got %+v", got)
	}
}
