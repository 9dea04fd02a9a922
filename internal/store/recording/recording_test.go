package recording

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/watch"
)

// play records a pin that never ends and then starts for some seconds, and returns the file's events.
func play(t *testing.T, opts Options, seconds, perSecond int) (starts []events.Event, pins int) {
	opts.File, opts.Failed = filepath.Join(t.TempDir(), "a.jfr"), func(err error) { t.Error(err) }
	var w watch.Watch
	stream := w.Stream()
	r, err := Start(opts, &w)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Stop()
	stream.Publish(events.Event{Kind: events.Pinned, Time: time.Now(), Ongoing: true})
	for i := range seconds * perSecond {
		stream.Publish(events.Event{Kind: events.Start, Time: time.Now(), Task: events.Task{ID: uint64(i + 1)}})
		if (i+1)%perSecond == 0 {
			time.Sleep(time.Second)
			if info, err := os.Stat(opts.File); err == nil && opts.MaxSize > 0 && info.Size() > opts.MaxSize {
				t.Fatalf("the file has grown to %d bytes", info.Size())
			}
		}
	}
	time.Sleep(3 * time.Second / 2)

	file, err := os.Open(opts.File) // before Stop, as after a crash
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for e, err := range jfr.Read(file) {
		switch {
		case err != nil:
			t.Fatal(err)
		case e.Kind == events.Pinned:
			pins++
		default:
			starts = append(starts, *e)
		}
	}
	n, total := len(starts), seconds*perSecond
	if n == 0 || starts[n-1].Task.ID != uint64(total) || starts[0].Task.ID != uint64(total-n+1) {
		t.Fatalf("the %d events are not the latest", n)
	}
	return starts, pins
}

func TestTheOldestEventsMakeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if starts, pins := play(t, Options{MaxSize: 1e6}, 20, 10_000); len(starts) < 30_000 || pins != 1 {
			t.Errorf("%d starts and %d pins are left", len(starts), pins)
		}
	})
}

func TestEventsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starts, pins := play(t, Options{MaxAge: 20 * time.Second}, 100, 1)
		if age := time.Since(starts[0].Time); age < 19*time.Second || age > 27*time.Second || pins != 1 {
			t.Errorf("the oldest event is %s old, and there are %d pins", age, pins)
		}
	})
}
