//go:build stress && linux

package stress

import (
	"bytes"
	"fmt"
	"io"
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

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

const (
	recording = "pins.jfr"
	earliest  = time.Millisecond
	latest    = 4 * time.Second
)

// victims are the commands to kill. The command run has a test of its own.
var victims = []string{
	"ps",
	"dump PID",
	"dump -all PID",
	"pins PID",
	"top PID",
	"record -o " + recording + " PID",
	"profile -duration 1m -o profile.pb.gz PID",
	"serve -listen 127.0.0.1:0 -evidence evidence PID",
	"serve -listen 127.0.0.1:0 -all",
}

// A killer kills vtdiag, and counts what that leaves.
type killer struct {
	random *rand.Rand
	kills  int
	counts map[string]int
}

// moment returns a time up to bound. It is even on a logarithmic scale, so that
// the first look at a target is hit as often as the seconds after it.
func (k *killer) moment(bound time.Duration) time.Duration {
	return time.Duration(float64(earliest) * math.Pow(float64(bound)/float64(earliest), k.random.Float64()))
}

// kill runs a command and kills it. A command that ends first is run again, and killed sooner.
func (k *killer) kill(t *testing.T, victim string, p target) (dir string) {
	t.Helper()
	args := strings.Fields(strings.ReplaceAll(victim, "PID", strconv.Itoa(p.PID)))
	for bound := latest; ; {
		moment := k.moment(bound)
		var stderr bytes.Buffer
		cmd := exec.Command(testtarget.CLI(t), args...)
		cmd.Dir, cmd.Stderr = t.TempDir(), &stderr
		if args[0] == "top" {
			terminal := openTerminal(t)
			cmd.Stdin, cmd.Stdout = terminal, terminal
		}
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

// openTerminal returns a pseudo-terminal whose output is discarded.
func openTerminal(t *testing.T) *os.File {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { _ = screen.Close() })
	fd := int(screen.Fd())
	check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 120}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { _ = terminal.Close() })
	go io.Copy(io.Discard, screen) //nolint:errcheck // It ends when the terminal is closed.
	return terminal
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

func list(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func newKiller() *killer {
	return &killer{random: rand.New(rand.NewPCG(*seed, 0)), counts: map[string]int{}}
}

// Each round has a new target, and kills each command once.
func TestKillingVtdiagHarmsNoTarget(t *testing.T) {
	k := newKiller()
	kinds := kinds(t)
	for round := 0; round*len(victims) < *kills; round++ {
		kind := kinds[round%len(kinds)]
		t.Run(fmt.Sprint(round, "-", kind.name), func(t *testing.T) {
			p := kind.start(t)
			before := p.footprint(t)
			for _, i := range k.random.Perm(len(victims))[:min(len(victims), *kills-round*len(victims))] {
				k.inspectOutput(t, k.kill(t, victims[i], p))
				p.wantUnharmed(t)
				p.wantNothingNew(t, before, "killing "+victims[i])
			}
			// The next to ask must not find the target spoilt.
			dump := exec.Command(testtarget.CLI(t), "dump", "-all", "-o", os.DevNull, strconv.Itoa(p.PID))
			if output, err := dump.CombinedOutput(); err != nil {
				t.Errorf("a dump after the kills: %v\n%s", err, output)
			}
			p.wantUnharmed(t)
			p.wantNothingNew(t, before, "a whole dump")
			p.wantQuietEnd(t)
		})
	}
	t.Logf("%d kills with seed %d", k.kills, *seed)
	for _, what := range slices.Sorted(maps.Keys(k.counts)) {
		t.Logf("%6d %s", k.counts[what], what)
	}
}

// The command run watches a JVM from its birth, so the JVM is compared with one that nobody watched.
// It is killed as often as each other command.
func TestKillingRunHarmsNoJVM(t *testing.T) {
	// The shell notes its pid, has its parent killed later, and becomes the JVM.
	const script = `echo $$ >"$0"; (sleep "$1"; kill -9 $PPID) >/dev/null & shift; exec "$@"`
	k := newKiller()
	jdks := testtarget.LTSJDKs(t)
	for _, jdk := range jdks {
		unwatched := startJVM(t, jdk, "crowd", "1000")
		want := unwatched.footprint(t)
		unwatched.wantQuietEnd(t)

		for round := range max(1, *kills/len(victims)/len(jdks)) {
			t.Run(fmt.Sprint("jdk", jdk.Release, "-", round), func(t *testing.T) {
				tmp, pidFile := t.TempDir(), filepath.Join(t.TempDir(), "pid")
				seconds := fmt.Sprintf("%.3f", k.moment(latest).Seconds())
				args := []string{"run", "-o", os.DevNull, "--", "sh", "-c", script, pidFile, seconds}
				jvm := withTmp(tmp, jdk.Argv(t, steadyThreads, "crowd", "1000"))
				p := target{Process: testtarget.Start(t, testtarget.CLI(t), append(args, jvm...)...), tmp: tmp}
				testtarget.Await(t, "vtdiag's death", func() bool { return p.ThreadStates(t) == "Z" })

				pid, err := os.ReadFile(pidFile)
				check(t, err)
				p.PID, err = strconv.Atoi(strings.TrimSpace(string(pid)))
				check(t, err)
				p.wantUnharmed(t)
				p.wantNothingNew(t, want, "killing run")
				check(t, syscall.Kill(p.PID, syscall.SIGKILL))
				if _, stderr := p.Wait(t); stderr != "" {
					t.Errorf("the JVM or vtdiag wrote on stderr:\n%s", stderr)
				}
			})
		}
	}
}
