package queue

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAKindIsEnabledWhileAQueueWantsIt(t *testing.T) {
	var stream Stream[int]
	q := New(Filter{Kinds: []string{"start"}, Buffer: 1}, []*Stream[int]{&stream})
	if !stream.Enabled("start") || stream.Enabled("end") {
		t.Error("the wrong kinds are enabled")
	}
	q.Close()
	if stream.Enabled("start") {
		t.Error("a closed queue still enables its kind")
	}
}

func TestFlushWaitsForTheSubscriberUpToItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workTime = time.Second
		var stream Stream[int]
		q := New(Filter{Buffer: 1}, []*Stream[int]{&stream})
		defer q.Close()
		go q.Receive(func(*Life, *int) bool {
			time.Sleep(workTime)
			return true
		})
		start := time.Now()
		stream.Publish("end", Untimed, &Life{}, nil)

		stream.Flush(workTime / 2)
		if waited := time.Since(start); waited != workTime/2 {
			t.Errorf("the first flush returned after %v, and not at its timeout", waited)
		}
		stream.Flush(time.Hour)
		if waited := time.Since(start); waited != workTime/2 {
			t.Errorf("the second flush waited until %v for a subscriber that is still behind", waited)
		}

		time.Sleep(workTime)
		start = time.Now()
		stream.Publish("end", Untimed, &Life{}, nil)
		stream.Flush(time.Hour)
		if waited := time.Since(start); waited < workTime || waited > workTime+time.Millisecond {
			t.Errorf("the third flush returned after %v, and not when the event was handled", waited)
		}
	})
}
