package evidence

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/target/input"
	"github.com/vtdiag/vtdiag/internal/watch"
)

var process = dump.Process{PID: 7, Runtime: dump.Go, Executable: "/bin/shop"}

// startKeeper runs a keeper of a process that read stands in for.
func startKeeper(t *testing.T, read func(all bool) (*dump.Dump, error)) (k *keeper, stop func()) {
	t.Helper()
	k = newKeeper(&Folder{path: t.TempDir()}, new(watch.Watch))
	k.read = func(_ context.Context, _ int, all bool) (*dump.Dump, error) { return read(all) }
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { k.run(ctx) })
	return k, func() {
		cancel()
		wg.Wait()
	}
}

func readIdle(bool) (*dump.Dump, error) {
	return &dump.Dump{Version: dump.Version, Process: process}, nil
}

func readNewest(t *testing.T, k *keeper) (d *dump.Dump) {
	t.Helper()
	path, err := Newest(k.folder.path)
	if err == nil {
		err = input.Read(t.Context(), path, func(r io.Reader) (err error) {
			d, err = dump.ReadJSON(r)
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestWhenFindingsAreSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, stop := startKeeper(t, readIdle)
		find := func(severity dump.Severity, kind dump.FindingKind) {
			k.found(process, dump.Finding{Severity: severity, Kind: kind})
			time.Sleep(time.Second)
		}
		wantSaved := func(want ...string) {
			t.Helper()
			paths, _ := filepath.Glob(k.folder.path + "/*.json.gz")
			var got []string
			for _, path := range paths {
				_, kind, _ := strings.Cut(strings.TrimSuffix(path, ".json.gz"), "Z-7-")
				got = append(got, kind)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("saved %v, want %v", got, want)
			}
		}

		find(dump.Info, "harmless")
		wantSaved()
		find(dump.Warning, "first")
		find(dump.Warning, "waits")
		wantSaved("first")
		find(dump.Critical, "worse")
		wantSaved("first", "worse")
		if got := readNewest(t, k).Findings; len(got) != 2 || got[0].Kind != "worse" || got[1].Kind != "waits" {
			t.Errorf("got %+v, want the critical finding and then the one that waited", got)
		}
		find(dump.Critical, "as-bad")
		wantSaved("first", "worse")
		time.Sleep(saveInterval)
		wantSaved("first", "worse", "as-bad")
		find(dump.Warning, "last")
		stop()
		wantSaved("first", "worse", "as-bad", "last")
	})
}

func TestAProcessThatHasGoneLeavesWhatTheWatchKnew(t *testing.T) {
	for name, read := range map[string]func(bool) (*dump.Dump, error){
		"exit": func(bool) (*dump.Dump, error) { return nil, errors.New("it has exited") },
		"exec": func(bool) (*dump.Dump, error) { return &dump.Dump{Process: dump.Process{Executable: "/bin/next"}}, nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				k, stop := startKeeper(t, read)
				stack := events.Stack{{Function: "main.leak", File: "leak.go", Line: 3, Kind: events.AppFrame}}
				pin := func(id uint64, ongoing bool) {
					k.add(events.Event{
						Kind: events.Pinned, Time: time.Now(), Task: events.Task{ID: id}, Ongoing: ongoing,
						Reason: events.Syscall, Stack: stack,
					})
				}
				pin(1, true)
				k.found(process, dump.Finding{Severity: dump.Warning, Kind: dump.ThreadGrowth})
				pin(2, true) // Its event comes after the finding.
				pin(1, false)
				pin(2, false)
				stop()

				d := readNewest(t, k)
				if d.Summary.Pinned != 2 || len(d.Tasks) != 2 || len(d.Notes) != 1 {
					t.Fatalf("got %+v", d)
				}
				if diff := cmp.Diff(stack, d.Tasks[0].Stack); diff != "" {
					t.Errorf("the stack (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestAMillionTasksWouldLeaveRoomForOtherEvidence(t *testing.T) {
	const tasks, scale = 20_000, 50
	crowd := dump.Group{Task: dump.Task{State: "chan receive"}}
	for i := range 12 {
		frame := events.Frame{Function: fmt.Sprint("example.com/shop.step", i), File: "/src/shop/steps.go", Line: i}
		crowd.Task.Stack = append(crowd.Task.Stack, frame)
	}
	for id := range uint64(tasks) {
		crowd.IDs = append(crowd.IDs, id+1)
	}
	k, stop := startKeeper(t, func(all bool) (*dump.Dump, error) {
		d, err := readIdle(all)
		if all {
			d.Unmounted = []dump.Group{crowd}
		}
		return d, err
	})
	k.found(process, dump.Finding{Severity: dump.Warning, Kind: dump.ThreadGrowth})
	stop()

	if got := len(slices.Collect(readNewest(t, k).All())); got != tasks {
		t.Errorf("got %d tasks, want %d", got, tasks)
	}
	path, _ := Newest(k.folder.path)
	if info, err := os.Stat(path); err != nil || info.Size()*scale > maxBytes/4 {
		t.Errorf("got %+v, %v", info, err)
	}
}
