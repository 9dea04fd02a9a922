//go:build linux

package golang

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// wantedWaits returns the waits of the scenario every-wait by their names, without their objects.
func wantedWaits(t *testing.T, target *testtarget.Process) map[string]dump.Wait {
	server, client := target.Detail(t, "server"), target.Detail(t, "client")
	deaf, dialer := target.Detail(t, "deaf"), target.Detail(t, "dialer")
	const (
		done  = "receive from chan struct {}, unbuffered"
		empty = "chan *main.parcel, 0 of 5 buffered"
		full  = "chan main.parcel, 2 of 2 buffered"
	)
	return map[string]dump.Wait{
		"receive":          {Kind: dump.WaitReceive, Detail: "chan int, unbuffered"},
		"locked receive":   {Kind: dump.WaitReceive, Detail: "chan int, unbuffered"},
		"receive buffered": {Kind: dump.WaitReceive, Detail: empty},
		"send":             {Kind: dump.WaitSend, Detail: full},
		"receive nil":      {Kind: dump.WaitReceive, Detail: "a nil channel"},
		"send nil":         {Kind: dump.WaitSend, Detail: "a nil channel"},
		"select nothing":   {Kind: dump.WaitSelect, Detail: "no cases"},
		"select receives":  {Kind: dump.WaitSelect, Detail: "receive from " + empty + "; " + done},
		"select send":      {Kind: dump.WaitSelect, Detail: done + "; send to " + full},
		"select both ways": {
			Kind: dump.WaitSelect, Detail: "receive from chan string, unbuffered; send to chan string, unbuffered",
		},
		"select many": {
			Kind:   dump.WaitSelect,
			Detail: strings.Repeat("receive from chan bool, unbuffered; ", maxCases) + "and more cases",
		},
		"mutex":         {Kind: dump.WaitMutex, Detail: "sync.Mutex"},
		"locked mutex":  {Kind: dump.WaitMutex, Detail: "sync.Mutex"},
		"writer":        {Kind: dump.WaitWriteLock, Detail: "sync.RWMutex, held by 2 readers"},
		"second writer": {Kind: dump.WaitWriteLock, Detail: "sync.RWMutex, behind another writer"},
		"reader":        {Kind: dump.WaitReadLock, Detail: "sync.RWMutex, behind a writer"},
		"group":         {Kind: dump.WaitGroup, Detail: "sync.WaitGroup with a counter of 3"},
		"cond":          {Kind: dump.WaitCondition, Detail: "sync.Cond"},
		"sleep":         {Kind: dump.WaitSleep},
		"accept":        {Kind: dump.WaitNetwork, Detail: "accept on tcp " + server},
		"client":        {Kind: dump.WaitNetwork, Detail: "read from tcp " + client + "->" + server, Peer: server},
		"server":        {Kind: dump.WaitNetwork, Detail: "read from tcp " + server + "->" + client},
		"connect":       {Kind: dump.WaitNetwork, Detail: "connect tcp " + dialer + "->" + deaf, Peer: deaf},
		"second reader": {Kind: dump.WaitOther, Detail: "another task's call on the same file or socket"},
		"pipe":          {Kind: dump.WaitNetwork, Detail: "write to " + target.Detail(t, "pipe")},
	}
}

// namedTasks returns the tasks of the scenario every-wait by their names.
func namedTasks(d *dump.Dump) map[string]dump.Task {
	tasks := map[string]dump.Task{}
	for task := range d.All() {
		if name := task.Labels["case"]; name != "" {
			tasks[name] = task
		}
	}
	return tasks
}

func takeLook(t testing.TB, p *Process) *snapshot.Look {
	t.Helper()
	look, err := p.Look(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return look
}

func checkEveryWait(t *testing.T, opts testtarget.Options) {
	target := testtarget.Start(t, testtarget.Build(t, opts), "every-wait")
	d, err := openProcess(t, target.PID).Dump(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	want, got := wantedWaits(t, target), map[string]dump.Wait{}
	for name, task := range namedTasks(d) {
		if isLocked := strings.HasPrefix(name, "locked"); isLocked != (task.Pin != nil) {
			t.Errorf("%s has the pin %+v", name, task.Pin)
		}
		if task.Wait == nil {
			continue
		}
		wait := want[name]
		wait.Object = task.Labels["object"]
		if wait.Object == "" && (wait.Kind == dump.WaitNetwork || wait.Kind == dump.WaitOther) {
			wait.Object = task.Wait.Object // The program cannot know the address of the poller's record.
		}
		want[name], got[name] = wait, *task.Wait
	}
	if diff := cmp.Diff(want, got); diff != "" || len(d.Notes) > 0 {
		t.Errorf("notes %q, and waits (-want +got):\n%s", d.Notes, diff)
	}
}

func TestWaitsMatchTheProgramsOwnRecord(t *testing.T) {
	t.Parallel()
	for _, toolchain := range testtarget.Toolchains(t) {
		t.Run(toolchain.Version, func(t *testing.T) {
			t.Parallel()
			checkEveryWait(t, testtarget.Options{Toolchain: toolchain, Flags: []string{"-buildmode=pie", "-ldflags=-s -w"}})
		})
	}
	t.Run("unoptimized", func(t *testing.T) {
		t.Parallel()
		checkEveryWait(t, testtarget.Options{Flags: []string{"-gcflags=all=-N -l"}})
	})
}

func TestTasksWithChannelsOfTheirOwnStayInFewGroups(t *testing.T) {
	t.Parallel()
	const n = 5000
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "wait-crowd", fmt.Sprint(n), fmt.Sprint(n))
	p := openProcess(t, target.PID)
	var crowd []dump.Group
	var objects []uint64
	testtarget.Await(t, "the crowd to park", func() bool {
		crowd, objects = nil, nil
		for _, group := range takeLook(t, p).Unmounted {
			if group.Task.Wait != nil && group.Task.Stack[0].Function == "main.receiveInCrowd" {
				crowd, objects = append(crowd, group), append(objects, group.Objects...)
			}
		}
		return len(objects) == n
	})
	var sum uint64
	for _, object := range objects {
		sum += object
	}
	slices.Sort(objects)
	if distinct := len(slices.Compact(objects)); distinct != n || strconv.FormatUint(sum, 10) != target.Detail(t, "sum") {
		t.Errorf("%d distinct objects with the sum %d, want %d with %s", distinct, sum, n, target.Detail(t, "sum"))
	}
	if len(crowd) > maxWorkers {
		t.Errorf("%d groups, want at most one from each worker", len(crowd))
	}
}

func TestTooManyLocksAreListedWithANote(t *testing.T) {
	t.Parallel()
	const n = maxWorkers*maxLockGroups + 1
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "lock-crowd", fmt.Sprint(n))
	p := openProcess(t, target.PID)
	var look *snapshot.Look
	testtarget.Await(t, "each task to wait for a lock of its own", func() bool {
		look = takeLook(t, p)
		locks := map[string]bool{}
		for task := range look.All() {
			if task.Wait != nil && task.Wait.Kind == dump.WaitMutex {
				locks[task.Wait.Object] = true
			}
		}
		return len(locks) == n
	})
	if len(look.Notes) != 1 || !strings.Contains(look.Notes[0], "so many different locks") {
		t.Errorf("notes %q, want one on the locks", look.Notes)
	}
}

// The target has a clock of its own, since that of a machine which has just started shows no old time.
func TestAnAgeIsOnTheClockOfTheTarget(t *testing.T) {
	t.Parallel()
	inNamespace := []string{"--time", "--fork", "--monotonic=86400"}
	if output, err := exec.Command("unshare", append(inNamespace, "true")...).CombinedOutput(); err != nil {
		testtarget.Skip(t, fmt.Sprintf("no time namespace: %v: %s", err, output))
	}
	binary := testtarget.Build(t, testtarget.Options{})
	target := testtarget.StartUnder(t, exec.Command("unshare", append(inNamespace, binary, "every-wait")...))
	target.Step(t)
	target.Step(t) // The second collection stamps each wait with the end of the first.

	v := openVictim(t, target)
	task := namedTasks(v.dump(t))["mutex"]
	addr, g := findG(t, v.reader, task.ID)
	if g.waitSince == 0 || task.Wait.Age != 0 {
		t.Fatalf("a new wait has the stamp %d and the age %v", g.waitSince, task.Wait.Age)
	}
	v.poke(t, addr+v.binary.Layout.G.WaitSince, g.waitSince-uint64(time.Hour))
	if age := namedTasks(v.dump(t))["mutex"].Wait.Age; age.Truncate(10*time.Minute) != time.Hour {
		t.Errorf("a wait that was stamped an hour earlier has the age %v", age)
	}
}

func TestBeyondTheBoundASocketKeepsOnlyItsPeer(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "every-wait")
	p := openProcess(t, target.PID)
	fd, err := strconv.Atoi(target.Detail(t, "client-fd"))
	if err != nil {
		t.Fatal(err)
	}
	r := waitReader{reader: p.newReader(), waitContext: p.newWaitContext(), namedSockets: maxNamedSockets - 1}
	server := target.Detail(t, "server")
	for _, want := range []string{"tcp " + target.Detail(t, "client") + "->" + server, "one of many tcp sockets"} {
		var w waiter
		r.describeDescriptor(&w, "", fd)
		if w.detail != want || w.peer != server {
			t.Errorf("got %+v, want the detail %q and the peer %s", w.wait, want, server)
		}
	}
}
