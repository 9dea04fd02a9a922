//go:build linux

package golang

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// inEachLibraryBuild runs test on a stripped target with the scenarios of libraries, for each release.
// The host's also has those that need other modules.
func inEachLibraryBuild(t *testing.T, test func(t *testing.T, binary string)) {
	t.Parallel()
	for _, toolchain := range testtarget.Toolchains(t) {
		t.Run(toolchain.Version, func(t *testing.T) {
			t.Parallel()
			test(t, buildWithLibraries(t, toolchain))
		})
	}
}

func buildWithLibraries(t *testing.T, toolchain testtarget.Toolchain) string {
	t.Helper()
	opts := testtarget.Options{Toolchain: toolchain, NoCgo: true, Flags: []string{"-ldflags=-s -w", "-tags=libraries"}}
	if toolchain.Root == "" {
		opts.Agent, opts.Flags[1] = true, "-tags=libraries,agent"
	}
	return testtarget.Build(t, opts)
}

// lookAtPools returns a dump of a process with its pools, and the tasks of that by their ids.
func lookAtPools(t *testing.T, pid int) (*dump.Dump, map[uint64]dump.Task) {
	t.Helper()
	p := openProcess(t, pid)
	look, err := p.Look(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := p.findPools(t.Context(), look.Dump); err != nil {
		t.Fatal(err)
	}
	tasks := map[uint64]dump.Task{}
	for task := range look.All() {
		tasks[task.ID] = task
	}
	return look.Dump, tasks
}

// poolFacts are what a target and a dump must agree on.
type poolFacts struct {
	Size, InUse      int
	Holders, Waiters []uint64
}

// parsePoolFacts parses SIZE/IN-USE/HOLDERS/WAITERS.
func parsePoolFacts(t *testing.T, text string) poolFacts {
	t.Helper()
	var parts [4][]uint64
	for i, part := range strings.Split(text, "/") {
		for digits := range strings.FieldsFuncSeq(part, func(c rune) bool { return c == ',' }) {
			n, err := strconv.ParseUint(digits, 10, 64)
			if err != nil {
				t.Fatal(err)
			}
			parts[i] = append(parts[i], n)
		}
		slices.Sort(parts[i])
	}
	return poolFacts{Size: int(parts[0][0]), InUse: int(parts[1][0]), Holders: parts[2], Waiters: parts[3]}
}

func factsOf(d *dump.Dump, pool dump.Pool) poolFacts {
	facts := poolFacts{Size: pool.Size, InUse: pool.InUse}
	for _, holder := range pool.Holders {
		facts.Holders = append(facts.Holders, holder.Task)
	}
	for task := range d.All() {
		if task.Wait != nil && task.Wait.Kind == dump.WaitPool && task.Wait.Object == pool.Object {
			facts.Waiters = append(facts.Waiters, task.ID)
		}
	}
	slices.Sort(facts.Holders)
	slices.Sort(facts.Waiters)
	return facts
}

func TestPoolsAreAsTheProgramRecordsThem(t *testing.T) {
	kinds := map[string]string{
		"sql": "database/sql", "channel": "buffered channel", "errgroup": "errgroup",
		"weighted": "x/sync/semaphore", "limiter": "task.Limiter",
	}
	inEachLibraryBuild(t, func(t *testing.T, binary string) {
		target := testtarget.Start(t, binary, "pools")
		d, tasks := lookAtPools(t, target.PID)
		pools := 0
		for _, detail := range target.Ready {
			name, record, _ := strings.Cut(detail, "=")
			family, _, _ := strings.Cut(name, "-")
			want := parsePoolFacts(t, record)
			wait := tasks[want.Waiters[0]].Wait
			if family == "queue" {
				if wait.Kind != dump.WaitSend {
					t.Errorf("%s: the wait is %+v, want a plain send", name, wait)
				}
				continue
			}
			pools++
			i := slices.IndexFunc(d.Pools, func(pool dump.Pool) bool { return pool.Object == wait.Object })
			if i < 0 {
				t.Errorf("%s: no pool for the wait %+v", name, wait)
				continue
			}
			pool := d.Pools[i]
			if diff := cmp.Diff(want, factsOf(d, pool)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
			if pool.Kind != kinds[family] || pool.Waiting != len(want.Waiters) || pool.Setting == "" {
				t.Errorf("%s: got %+v, want a pool of %s with %d waiters", name, pool, kinds[family], len(want.Waiters))
			}
			if slices.ContainsFunc(pool.Holders, func(h dump.Holder) bool { return h.Inferred == (family == "limiter") }) {
				t.Errorf("%s: only a limiter records its holders, but they are %+v", name, pool.Holders)
			}
		}
		if pools == 0 || len(d.Pools) != pools || len(d.Notes) > 0 {
			t.Errorf("got %d pools, want %d, with the notes %q", len(d.Pools), pools, d.Notes)
		}
	})
}

func TestABusyPoolNamesOnlyTasksThatUseIt(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, buildWithLibraries(t, testtarget.Toolchain{}), "busy-pools")
	record := parsePoolFacts(t, target.Detail(t, "steady"))
	isSteady := func(id uint64) bool { return slices.Contains(record.Holders, id) }
	isBystander := func(id uint64) bool { return !isSteady(id) && !slices.Contains(record.Waiters, id) }
	looks := map[string]int{}
	testtarget.Await(t, "the steady holder of each pool in 10 looks", func() bool {
		d, _ := lookAtPools(t, target.PID)
		for _, pool := range d.Pools {
			holders := factsOf(d, pool).Holders
			if pool.Size != 3 || len(holders) > pool.Size || slices.ContainsFunc(holders, isBystander) {
				t.Fatalf("got %+v, want three slots, held by none but the tasks in %+v", pool, record)
			}
			if slices.ContainsFunc(holders, isSteady) {
				looks[pool.Kind]++
			}
		}
		return min(looks["database/sql"], looks["buffered channel"]) >= 10
	})
}

func TestAnHTTPClientWaitsForItsServer(t *testing.T) {
	inEachLibraryBuild(t, func(t *testing.T, binary string) {
		target := testtarget.Start(t, binary, "clients")
		_, tasks := lookAtPools(t, target.PID)
		for _, detail := range target.Ready {
			name, record, _ := strings.Cut(detail, "=")
			server, digits, _ := strings.Cut(record, "/")
			id, _ := strconv.ParseUint(digits, 10, 64)
			task := tasks[id]
			site, _ := task.Site()
			if w := task.Wait; w == nil || w.Kind != dump.WaitNetwork || w.Peer != server || w.Object != server {
				t.Errorf("%s: the wait is %+v, want one for %s", name, w, server)
			}
			if site.Function != "main.fetch" {
				t.Errorf("%s: the site is %v", name, site)
			}
		}

		readers, withPeer := 0, 0
		for _, task := range tasks {
			if slices.ContainsFunc(task.Stack, isReadLoop) {
				readers++
			}
			if task.Wait != nil && task.Wait.Peer != "" {
				withPeer++
			}
		}
		if len(target.Ready) != 8 || withPeer != 8 || readers != 9 {
			t.Errorf("%d tasks have a peer, of %d that make a request and %d that read for them; want 8, 8 and 9",
				withPeer, len(target.Ready), readers)
		}
	})
}

func isReadLoop(f events.Frame) bool { return strings.HasSuffix(f.Function, "Conn).readLoop") }

// startWithoutField starts a scenario in a program whose descriptors have another name for a field.
func startWithoutField(t *testing.T, field, scenario string) *testtarget.Process {
	t.Helper()
	program, err := os.ReadFile(buildWithLibraries(t, testtarget.Toolchain{}))
	if err != nil {
		t.Fatal(err)
	}
	// A descriptor has the length of a name in front of it.
	stored := string(rune(len(field))) + field
	renamed := filepath.Join(t.TempDir(), "renamed")
	write := exec.CommandContext(t.Context(), "install", "/dev/stdin", renamed) // An open file could not be run.
	write.Stdin = bytes.NewReader(bytes.ReplaceAll(program, []byte(stored), []byte(strings.ToUpper(stored))))
	if err := write.Run(); err != nil {
		t.Fatal(err)
	}
	return testtarget.Start(t, renamed, scenario)
}

func TestAConnectionWhoseFieldIsMissingGetsANote(t *testing.T) {
	t.Parallel()
	target := startWithoutField(t, "tconn", "clients")
	d, tasks := lookAtPools(t, target.PID)
	_, digits, _ := strings.Cut(target.Detail(t, "http2/headers"), "/")
	id, _ := strconv.ParseUint(digits, 10, 64)
	wait := tasks[id].Wait
	if wait.Kind != dump.WaitSelect || len(d.Notes) != 1 || !strings.Contains(d.Notes[0], "tconn") {
		t.Errorf("got the wait %+v and the notes %q, want a plain select and a note that names the field", wait, d.Notes)
	}
}

func TestAPoolWhoseFieldIsMissingGetsANote(t *testing.T) {
	t.Parallel()
	d, _ := lookAtPools(t, startWithoutField(t, "numOpen", "pools").PID)
	if len(d.Notes) != 1 || !strings.Contains(d.Notes[0], "no field sql.DB.numOpen") {
		t.Errorf("the notes are %q, want one that names the field", d.Notes)
	}
	uncounted := 0
	for _, pool := range d.Pools {
		if pool.Size == 0 && pool.InUse == 0 && pool.Holders == nil && pool.Waiting > 0 && pool.Kind == "database/sql" {
			uncounted++
		}
	}
	if uncounted != 3 {
		t.Errorf("the pools are %+v, want three of database/sql with only their waiters", d.Pools)
	}
}
