//go:build linux

package jvm

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// waitLandmarks are the addresses of what is read for the waits of Waits.java.
type waitLandmarks struct {
	// monitor has an anonymous owner. waiterField is where a task that waits for it points to the JVM's record.
	monitor, waiterField, waiter uint64
	// ownerField is in a ReentrantLock. nextField is in the node of a task that joins another.
	lock, ownerField, node, nextField uint64
	// others are chunks, stacks, threads and a class.
	others []uint64
}

func startStoppedWaits(t testing.TB) (stoppedJVM, waitLandmarks) {
	t.Helper()
	v := startStopped(t, "waits", filepath.Join(t.TempDir(), "record"))
	d, err := v.Dump(t.Context(), true)
	check(t, err)
	r, s := v.newReader(false), newSearch(d, nil)
	ids := map[string]uint64{}
	for task := range d.All() {
		ids[task.Name], s.wanted[task.ID] = task.ID, true
	}
	check(t, s.run(t.Context(), r))

	var l waitLandmarks
	check(t, r.Attempt(func() {
		find := func(name string) place { return s.find(r, ids[name]) }
		entering := find("virtual enters inner").task
		l.monitor, l.waiter = uint64(r.monitorOfUnmounted(entering)), r.waiterOf(entering)
		l.waiterField = uint64(entering.Ref) + uint64(r.jdk.waiter)
		lock := find("virtual locks left").task.Follow("parkBlocker")
		l.lock, l.ownerField = uint64(lock.Ref), uint64(lock.Ref)+uint64(lock.Field("exclusiveOwnerThread"))
		node := find("virtual joins").task.Follow("parkBlocker", "tail")
		l.node, l.nextField = uint64(node.Ref), uint64(node.Ref)+uint64(node.Field("next"))

		for _, name := range []string{"virtual holds monitors", "virtual reads an answer", "virtual sends"} {
			l.others = append(l.others, uint64(r.framesOf(find(name).task).Tail))
		}
		holder := find("platform holds monitors").thread
		l.others = append(l.others, holder.Anchor.SP, uint64(r.ClassesBeingInitialized()[0]),
			uint64(find("virtual reads").task.Follow("threadLocals", "table").Ref))
	}))
	return v, l
}

// explained returns the tasks of a look that has been explained, by their names.
func (v stoppedJVM) explained(t *testing.T) (map[string]dump.Task, *dump.Dump, error) {
	t.Helper()
	seen, err := v.Look(t.Context())
	if err != nil {
		return nil, nil, err
	}
	err = v.Explain(t.Context(), seen.Dump)
	byName := map[string]dump.Task{}
	for task := range seen.All() {
		byName[task.Name] = task
	}
	return byName, seen.Dump, err
}

func TestCorruptLocksGiveNoHolder(t *testing.T) {
	t.Parallel()
	v, l := startStoppedWaits(t)
	const entering, locking, joining = "virtual enters inner", "virtual locks left", "virtual joins"
	for _, c := range []struct {
		name        string
		addr, value uint64
		// spoilt is the one of those three that is to lose its holder.
		spoilt, note string
	}{
		{name: "a cyclic queue", addr: l.nextField, value: l.node},
		{name: "an unmapped waiter", addr: l.waiterField, value: 8, spoilt: entering},
		{name: "an owner that is no thread", addr: l.ownerField, value: l.lock, spoilt: locking, note: "could not be read"},
	} {
		t.Run(c.name, func(t *testing.T) {
			v.poke(t, c.addr, c.value)
			tasks, d, err := v.explained(t)
			check(t, err)
			for _, name := range []string{entering, locking, joining} {
				if wait := tasks[name].Wait; wait == nil || (len(wait.Holders) == 0) != (name == c.spoilt) {
					t.Errorf("%q has the wait %+v", name, wait)
				}
			}
			if !strings.Contains(strings.Join(d.Notes, "\n"), c.note) {
				t.Errorf("no note says %q: %q", c.note, d.Notes)
			}
		})
	}
}

// FuzzExplain is like FuzzDump, for what is read of waits and their holders.
func FuzzExplain(f *testing.F) {
	v, l := startStoppedWaits(f)
	starts := append([]uint64{l.monitor, l.waiter, l.lock, l.node}, l.others...)
	for i := range uint8(30) {
		f.Add(i, []byte{i * 3 / 2, i * 7}[:1+i%2], uint64(1)<<(i*2)-uint64(i%2), i%3 == 0)
	}
	f.Fuzz(func(t *testing.T, start uint8, steps []byte, value uint64, isPointer bool) {
		v.pokeAlong(t, starts, start, steps, value, isPointer)
		tasks, d, err := v.explained(t)
		if _, refused := errors.AsType[*hotspot.LayoutError](err); refused {
			return
		}
		check(t, err)
		ids := slices.Collect(maps.Keys(tasksOf(t, d)))
		for name, task := range tasks {
			if task.Wait == nil {
				continue
			}
			for _, holder := range task.Wait.Holders {
				if !slices.Contains(ids, holder.Task) {
					t.Errorf("the holder %d of what %q waits for is not listed", holder.Task, name)
				}
			}
		}
	})
}
