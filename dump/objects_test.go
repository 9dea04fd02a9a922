package dump_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
)

func TestTasksWithAChannelEachAreStoredWithItAndReadAsOneGroup(t *testing.T) {
	channels := dump.Group{Task: dump.Task{Wait: &dump.Wait{Kind: dump.WaitReceive, Detail: "chan int"}}}
	for id := range uint64(1000) {
		channels.IDs, channels.Objects = append(channels.IDs, id+1), append(channels.Objects, 0xc0*id)
	}
	d := &dump.Dump{Unmounted: []dump.Group{channels}}
	for i, wait := range []dump.Wait{
		{Kind: dump.WaitMutex, Object: "0xa0"}, {Kind: dump.WaitMutex, Object: "0xb0"},
		{Kind: dump.WaitNetwork, Object: "0xc0", Peer: "db:5432"},
		{Kind: dump.WaitOther, Object: "0x0a"}, {Kind: dump.WaitOther, Object: "0xA"},
	} {
		d.Unmounted = append(d.Unmounted, dump.Group{Task: dump.Task{Wait: &wait}, IDs: []uint64{uint64(2000 + i)}})
	}

	var stored bytes.Buffer
	if err := d.WriteJSON(&stored); err != nil || !strings.Contains(stored.String(), `"object":"0x180"`) {
		t.Fatalf("got %v, and %.500s", err, &stored)
	}
	read, err := dump.ReadJSON(&stored)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(d.Unmounted, read.Unmounted); diff != "" {
		t.Errorf("(-written +read):\n%s", diff)
	}
	if tasks := slices.Collect(read.All()); tasks[0].Wait.Object != "" || tasks[1].Wait.Object != "0xc0" {
		t.Errorf("got %#v and %#v", tasks[0].Wait, tasks[1].Wait)
	}
}

func TestTextSaysWhatEachTaskWaitsFor(t *testing.T) {
	monitor := &dump.Wait{Kind: dump.WaitMonitor, Object: "0xa0", Detail: "Cache", Holders: []dump.Holder{{Task: 2}}}
	text := textOf(t, &dump.Dump{Unmounted: []dump.Group{
		{Task: dump.Task{State: "blocked", Wait: monitor}, IDs: []uint64{1}},
		{Task: dump.Task{Kind: dump.PlatformThread, State: "runnable", Wait: &dump.Wait{Peer: "db:5432"}}, IDs: []uint64{2}},
	}})
	for _, phrase := range []string{
		"1 task not mounted, blocked\n  task 1, waiting for a monitor 0xa0 (Cache), held by task 2\n",
		"1 platform thread, runnable\n  task 2, waiting for an answer from db:5432\n",
	} {
		if !strings.Contains(text, phrase) {
			t.Errorf("the text lacks %q:\n%s", phrase, text)
		}
	}
}
