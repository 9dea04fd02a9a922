//go:build linux

package golang

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
)

func objectOf(t testing.TB, task dump.Task) uint64 {
	t.Helper()
	addr, err := strconv.ParseUint(task.Wait.Object, 0, 64)
	if err != nil {
		t.Fatal(err)
	}
	return addr
}

func TestACorruptWaitLosesOnlyWhatIsCorrupt(t *testing.T) {
	v := startVictim(t, "every-wait")
	l, sound := &v.binary.Layout, namedTasks(v.dump(t))
	const unmapped = 1 << 46
	addr, receiver := findG(t, v.reader, sound["receive buffered"].ID)
	channel, poll := sound["receive buffered"].Wait.Object, objectOf(t, sound["server"])
	channelAddr := objectOf(t, sound["receive buffered"])
	_, selector := findG(t, v.reader, sound["select receives"].ID)

	for name, c := range map[string]struct {
		task        string
		addr, value uint64
		want        dump.Wait
	}{
		"unmapped sudog":  {"receive buffered", addr + l.G.Sudog, unmapped, dump.Wait{Kind: dump.WaitReceive}},
		"another's sudog": {"receive buffered", addr + l.G.Sudog, selector.sudog, dump.Wait{Kind: dump.WaitReceive}},
		"unmapped channel": {
			"receive buffered", receiver.sudog + l.Waits.Sudog.Chan, unmapped,
			dump.Wait{Kind: dump.WaitReceive, Object: "0x400000000000", Detail: "a channel"},
		},
		"overfull channel": {
			"receive buffered", channelAddr + l.Waits.Chan.Length, 6,
			dump.Wait{Kind: dump.WaitReceive, Object: channel, Detail: "a channel"},
		},
		"no type": {
			"receive buffered", channelAddr + l.Waits.Chan.ElementType, channelAddr,
			dump.Wait{Kind: dump.WaitReceive, Object: channel, Detail: "a channel, 0 of 5 buffered"},
		},
		"another's descriptor": {"server", poll + pollReaderField, addr, dump.Wait{Kind: dump.WaitNetwork}},
	} {
		t.Run(name, func(t *testing.T) {
			v.poke(t, c.addr, c.value)
			tasks := namedTasks(v.dump(t))
			if diff := cmp.Diff(&c.want, tasks[c.task].Wait); diff != "" || len(tasks[c.task].Stack) == 0 {
				t.Errorf("the stack %v, and the wait (-want +got):\n%s", tasks[c.task].Stack, diff)
			}
			if diff := cmp.Diff(sound["send"], tasks["send"]); diff != "" {
				t.Errorf("another task (-want +got):\n%s", diff)
			}
		})
	}
	t.Run("cyclic cases", func(t *testing.T) {
		v.poke(t, selector.sudog+l.Waits.Sudog.Next, selector.sudog)
		detail := namedTasks(v.dump(t))["select receives"].Wait.Detail
		if strings.Count(detail, "receive from") != maxCases {
			t.Errorf("the detail is %q, want %d cases", detail, maxCases)
		}
	})
}

func TestAMissingLayoutCostsADetailAndANote(t *testing.T) {
	v := startVictim(t, "every-wait")
	l, sound := &v.binary.Layout.Waits, namedTasks(v.dump(t))
	check := func(want dump.Wait) {
		t.Helper()
		d := v.dump(t)
		tasks := namedTasks(d)
		if diff := cmp.Diff(&want, tasks["send"].Wait); diff != "" || len(d.Notes) != 1 {
			t.Errorf("notes %q, and the wait (-want +got):\n%s", d.Notes, diff)
		}
		// These are then found by their frames, as in the releases that have no other record of them.
		for _, name := range []string{"mutex", "reader", "group", "cond"} {
			if diff := cmp.Diff(sound[name], tasks[name]); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		}
	}
	l.ChanErr = errors.New("no such field")
	check(dump.Wait{Kind: dump.WaitSend, Object: sound["send"].Wait.Object, Detail: "a channel"})
	l.SudogErr = l.ChanErr
	check(dump.Wait{Kind: dump.WaitSend})
}

func TestAnAgeIsNoMoreExactThanTheRuntimesStamp(t *testing.T) {
	const now = time.Hour
	for since, want := range map[time.Duration]time.Duration{
		0:                     0, // No collection has seen the wait.
		now - 5*time.Second:   0,
		now - 179*time.Second: 0,
		now - 230*time.Second: 3 * time.Minute,
		now + time.Hour:       0,
		-1:                    0,
	} {
		if got := waitAge(uint64(since), now); got != want {
			t.Errorf("stamped at %v: got %v, want %v", since, got, want)
		}
	}
}

// FuzzWaits corrupts what is read of waits.
func FuzzWaits(f *testing.F) {
	v := startVictim(f, "every-wait")
	l := &v.binary.Layout
	var places []uint64
	add := func(start uint64, words int) {
		for i := range uint64(words) {
			places = append(places, start+i*wordSize)
		}
	}
	tasks := namedTasks(takeLook(f, v.Process).Dump)
	for _, name := range []string{"send", "select send", "writer", "group", "cond", "server"} {
		addr, g := findG(f, v.reader, tasks[name].ID)
		places = append(places, addr+l.G.Sudog, addr+l.G.WaitSince)
		add(objectOf(f, tasks[name]), 3)
		add(g.sp, 32)
		if g.sudog != 0 {
			add(g.sudog+l.Waits.Sudog.Start, l.Waits.Sudog.Size()/wordSize)
		}
	}
	add(objectOf(f, tasks["send"])+l.Waits.Chan.Start, l.Waits.Chan.Size()/wordSize)
	v.fuzz(f, places)
}
