//go:build stress && linux

package stress

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

const (
	recording = "pins.jfr"
	earliest  = time.Millisecond
	latest    = 4 * time.Second
)

// victims are the commands to kill. Each takes a pid at its end.
var victims = []string{
	"dump",
	"dump -all",
	"pins",
	"record -o " + recording,
	"profile -duration 1m -o profile.pb.gz",
	"serve -listen 127.0.0.1:0 -evidence evidence",
}

// A killer kills vtdiag, and counts what that leaves.
type killer struct {
	random *rand.Rand
	kills  int
	counts map[string]int
}

// kill runs a command and kills it. The moment is even on a logarithmic scale,
// so that attaching is hit as often as the seconds after it. A command that ends
// first is run again, and killed sooner.
func (k *killer) kill(t *testing.T, victim string, p target) (dir string) {
	t.Helper()
	for bound := latest; ; {
		moment := time.Duration(float64(earliest) * math.Pow(float64(bound)/float64(earliest), k.random.Float64()))
		var stderr bytes.Buffer
		cmd := exec.Command(testtarget.CLI(t), append(strings.Fields(victim), strconv.Itoa(p.PID))...)
		cmd.Dir, cmd.Stderr = t.TempDir(), &stderr
		check(t, cmd.Start())
		began := time.Now()
		timer := time.AfterFunc(moment, func() { _ = cmd.Process.Kill() })
		err := cmd.Wait()
		timer.Stop()
		if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
			k.kills++
			k.counts["kills of "+victim]++
			return cmd.Dir
		}
		if err != nil {
			t.Fatalf("vtdiag %s failed by itself: %v\n%s", victim, err, &stderr)
		}
		bound = min(moment, time.Since(began))
	}
}

// inspectOutput checks what a killed command has left in its folder.
func (k *killer) inspectOutput(t *testing.T, dir string) {
	t.Helper()
	for _, name := range list(t, dir) {
		switch name {
		case "evidence":
		case recording:
			var stderr bytes.Buffer
			cmd := exec.Command(testtarget.CLI(t), "print", "-format", "json", filepath.Join(dir, name))
			cmd.Stderr = &stderr
			lines, err := cmd.Output()
			if err != nil {
				t.Errorf("the recording is unreadable: %v\n%s", err, &stderr)
			}
			k.counts["recordings read"]++
			k.counts["events in them"] += bytes.Count(lines, []byte("\n"))
		default:
			if !strings.HasPrefix(name, ".vtdiag-") {
				t.Errorf("the unfinished output %s has appeared", name)
			}
			k.counts["temporary files left beside an output"]++
		}
	}
}

// inspectTmp counts what is in the /tmp of a JVM that has ended.
func (k *killer) inspectTmp(t *testing.T, tmp string) {
	t.Helper()
	k.counts["JVMs"]++
	for _, name := range list(t, tmp) {
		if name != fifo && !strings.HasPrefix(name, "hsperfdata_") {
			t.Logf("left in the JVM's /tmp: %s", name)
			k.counts["files left in a JVM's /tmp"]++
		}
	}
}

func list(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Each round has a new target, because the first attach to a JVM and its first
// recording do the most to it.
func TestKillingVtdiagHarmsNoTarget(t *testing.T) {
	k := killer{random: rand.New(rand.NewPCG(*seed, 0)), counts: map[string]int{"files left in a JVM's /tmp": 0}}
	kinds := kinds(t)
	for round := 0; round*len(victims) < *kills; round++ {
		kind := kinds[round%len(kinds)]
		t.Run(fmt.Sprint(round, "-", kind.name), func(t *testing.T) {
			p := kind.start(t)
			for _, i := range k.random.Perm(len(victims))[:min(len(victims), *kills-round*len(victims))] {
				k.inspectOutput(t, k.kill(t, victims[i], p))
				p.wantUnharmed(t)
			}
			// The next to ask must not find the target spoilt.
			if output, err := exec.Command(testtarget.CLI(t), "dump", "-all", "-o", os.DevNull, strconv.Itoa(p.PID)).CombinedOutput(); err != nil {
				t.Errorf("a dump after the kills: %v\n%s", err, output)
			}
			p.wantUnharmed(t)
			if p.wantQuietEnd(t); p.isJVM() {
				k.inspectTmp(t, p.tmp)
			}
		})
	}
	t.Logf("%d kills with seed %d", k.kills, *seed)
	for _, what := range slices.Sorted(maps.Keys(k.counts)) {
		t.Logf("%6d %s", k.counts[what], what)
	}
}
