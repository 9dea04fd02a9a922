//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/google/pprof/profile"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

const withProbe = "Made with the eBPF probe"

func needProbe(t *testing.T) {
	t.Helper()
	if _, err := os.Stat("/sys/kernel/btf/vmlinux"); err != nil || !isRoot() {
		testtarget.Skip(t, "the eBPF probe needs root, and a kernel with BTF")
	}
}

func parseProfile(t *testing.T, data string) *profile.Profile {
	t.Helper()
	p, err := profile.ParseData([]byte(data))
	check(t, err)
	return p
}

// takeProfile returns a profile of p, and the summary that was printed.
func takeProfile(t *testing.T, p *testtarget.Process, flags ...string) (*profile.Profile, string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "wall.pb.gz")
	summary := run(t, vtdiag(t, append([]string{"profile", pid(p), "-o", file}, flags...)...)).output(t)
	return parseProfile(t, readFile(t, file)), summary
}

// threadsIn returns the mean number of threads in the samples whose line, "LABELS
// LEAF;…;ROOT;", matches pattern.
func threadsIn(p *profile.Profile, pattern string) float64 {
	var sum int64
	re := regexp.MustCompile(pattern)
	for _, s := range p.Sample {
		line := fmt.Sprint(s.Label, " ")
		for _, location := range s.Location {
			line += location.Line[0].Function.Name + ";"
		}
		if re.MatchString(line) {
			sum += s.Value[0]
		}
	}
	return float64(sum) / float64(p.DurationNanos)
}

func wantNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.4f, want %.4f ± %g", what, got, want, tolerance)
	}
}

// It is not parallel with other tests, which would overload the machine.
func TestProfileDividesTimeAsTheProgramMeasuresIt(t *testing.T) {
	for name, way := range map[string]struct {
		flags     []string
		says      string
		tolerance float64
	}{
		"probe":     {nil, withProbe, 0.02},
		"snapshots": {[]string{"-no-ebpf"}, "Made from snapshots", 0.08},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "probe" {
				needProbe(t)
			} else if !maySampleRunningTasks(t) {
				testtarget.Skip(t, "perf_event_open may be denied")
			}
			wantSplit(t, way.says, way.tolerance, way.flags...)
		})
	}
}

// wantSplit profiles that scenario, and compares its three shares with the program's record of the same time.
func wantSplit(t *testing.T, says string, tolerance float64, flags ...string) {
	t.Helper()
	record := recordPath(t)
	stripped := testtarget.Build(t, testtarget.Options{Flags: []string{"-ldflags=-s -w"}})
	p := testtarget.Start(t, stripped, "split", record)
	before, measureCPUWait := len(p.ThreadStates(t)), testtarget.MeasureCPUWait(t, p.PID)
	got, summary := takeProfile(t, p, append(flags, "-duration", "20s", "-idle")...)
	after, cpuWait := len(p.ThreadStates(t)), measureCPUWait()
	p.Stop(t)
	wantPhrases(t, "the summary", summary, says, "main.sleepInC")
	wantNear(t, "the pin from before", threadsIn(got, `state:\[syscall\]\] read;.*main.readEmptyPipe`), 1, 0.001)
	wantNear(t, "all threads", threadsIn(got, ""), float64(before+after)/2, float64(after-before)/2+0.01*float64(after))

	from, length := time.Unix(0, got.TimeNanos), time.Duration(got.DurationNanos)
	recorded, shares := readCalls(t, record), map[string]float64{}
	wantEqual(t, "functions that were called", len(recorded), 3)
	for function, calls := range recorded {
		for _, call := range calls {
			shares[function] += call.within(from, from.Add(length)).Seconds() / length.Seconds()
		}
		// A task that waits for its next carrier to get a CPU is in the record, but in no profile of carriers.
		allowed := tolerance + cpuWait.Seconds()/length.Seconds()
		wantNear(t, "the share of "+function, threadsIn(got, function+";"), shares[function], allowed)
	}
	if threadsIn(got, `state:\[cgo\]\] \w*nanosleep;`) < shares["main.sleepInC"]/2 {
		t.Errorf("the C function is not the leaf:\n%s", got)
	}
}

func TestProbeReadsEachGoVersion(t *testing.T) {
	t.Parallel()
	needProbe(t)
	for _, toolchain := range testtarget.Toolchains(t) {
		p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{Toolchain: toolchain}), "mixed")
		got, summary := takeProfile(t, p, "-duration", "500ms")
		p.Stop(t)
		wantPhrases(t, toolchain.Version, summary, withProbe)
		for pattern, want := range map[string]float64{
			`state:\[cgo\] tenant:\[acme\]`: 3, `state:\[syscall\]`: 2, `state:\[locked\]`: 1, `state:\[idle\]`: 0,
		} {
			wantNear(t, toolchain.Version+" "+pattern, threadsIn(got, pattern), want, 0.02)
		}
		if threadsIn(got, `running-go.*main.burn`) == 0 {
			t.Errorf("%s: no running task in\n%s", toolchain.Version, got)
		}
	}
}

func TestProbeNamesCThatComputesInAnotherNamespace(t *testing.T) {
	t.Parallel()
	needProbe(t)
	p := testtarget.StartUnder(t, isolated(t, testtarget.Build(t, testtarget.Options{}), "compute"))
	got, _ := takeProfile(t, p, "-duration", "1s")
	wantNear(t, "time in C", threadsIn(got, `(running-c|waiting-for-cpu)\]\] spin;.*main.computeInC`), 1, 0.2)
}

func TestProbeKeepsDeepStacksAndMarksCutOnes(t *testing.T) {
	t.Parallel()
	needProbe(t)
	got, _ := takeProfile(t, start(t, "deep", "500", "15000"), "-duration", "200ms")
	wantNear(t, "the whole stack", threadsIn(got, `readEmptyPipe;(main.descend;){501}$`), 1, 0.01)
	wantNear(t, "the cut stack", threadsIn(got, `readEmptyPipe;(main.descend;){128,}\[truncated\];$`), 1, 0.01)
}

// inDescriptors returns the first group of a pattern, for each descriptor of a command whose fdinfo matches it.
func inDescriptors(t *testing.T, b background, pattern string) (numbers []int) {
	t.Helper()
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", b.cmd.Process.Pid))
	check(t, err)
	re := regexp.MustCompile(pattern)
	for _, file := range files {
		info, _ := os.ReadFile(file) // It may just have been closed.
		if match := re.FindSubmatch(info); match != nil {
			number, err := strconv.Atoi(string(match[1]))
			check(t, err)
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// loadedPrograms returns the ids of the BPF programs that a command has attached.
func loadedPrograms(t *testing.T, b background) (ids []ebpf.ProgramID) {
	t.Helper()
	for _, id := range inDescriptors(t, b, `(?s)(?:link_type:|prog_type:\s+7\n).*prog_id:\s+(\d+)`) {
		ids = append(ids, ebpf.ProgramID(id))
	}
	return ids
}

// awaitSamples returns once a profiler has looked at its target a few times. It prints nothing before
// its end, but it sets a timer after each look, and so the time left on that timer rises.
func awaitSamples(t *testing.T, profiler background) {
	t.Helper()
	looks, lastLeft := 0, 0
	testtarget.Await(t, "the profiler's samples", func() bool {
		for _, left := range inDescriptors(t, profiler, `it_value: \(0, (\d+)\)`) {
			if left > lastLeft {
				looks++
			}
			lastLeft = left
		}
		return looks >= 5
	})
}

func TestAProfileThatEndsEarly(t *testing.T) {
	t.Parallel()
	needProbe(t)
	begin := func(p *testtarget.Process) (b background, file string, programs []ebpf.ProgramID) {
		file = filepath.Join(t.TempDir(), "wall.folded")
		b = inBackground(t, vtdiag(t, "profile", pid(p), "-o", file, "-duration", "1h"))
		testtarget.Await(t, "the probe", func() bool {
			programs = loadedPrograms(t, b)
			return len(programs) == 2
		})
		awaitSamples(t, b)
		return b, file, programs
	}
	p := start(t, "pinned", "1")

	killed, _, programs := begin(p)
	check(t, killed.cmd.Process.Kill())
	testtarget.Await(t, "the probe to be unloaded", func() bool {
		return !slices.ContainsFunc(programs, func(id ebpf.ProgramID) bool {
			program, err := ebpf.NewProgramFromID(id)
			if err == nil {
				program.Close()
			}
			return !errors.Is(err, fs.ErrNotExist)
		})
	})

	interrupted, file, _ := begin(p)
	wantPhrases(t, "the summary", interrupted.interrupt(t), "main.readEmptyPipe", "were lost")
	wantPhrases(t, "the file", readFile(t, file), "[syscall];main.readEmptyPipe;")

	orphaned, file, _ := begin(p)
	p.Stop(t)
	wantPhrases(t, "the summary", orphaned.wait(t), "ends early: the process has exited")
	wantPhrases(t, "the file", readFile(t, file), "main.readEmptyPipe")
}

func TestProfileWithoutPrivilegeSaysWhatItUsed(t *testing.T) {
	t.Parallel()
	argv := unprivileged(t, copyBinary(t, testtarget.Build(t, testtarget.Options{})), "pinned", "2")
	p, binary := startBinary(t, argv[0], argv[1:]...), copyBinary(t, testtarget.CLI(t))
	check(t, os.Chmod(filepath.Dir(binary), 0o777))
	file := binary + ".html"
	cmd := command(t, unprivileged(t, binary, "profile", pid(p), "-duration", "200ms", "-o", file)...)
	cmd.Env = []string{}
	wantPhrases(t, "the summary", run(t, cmd).output(t), "Made from snapshots", "CAP_BPF", "counts as running")
	wantPhrases(t, "the flame graph", readFile(t, file), "main.readEmptyPipe")
}

func TestProfileRefusesABadOutputAtOnce(t *testing.T) {
	t.Parallel()
	p := start(t, "idle")
	got := run(t, vtdiag(t, "profile", pid(p), "-duration", "1h", "-o", "/missing/wall.html"))
	got.wantError(t, statusFailed, "cannot write")
	run(t, vtdiag(t, "profile", pid(p), "-o", "wall.svg")).wantError(t, statusUsage, ".pb.gz, .html or .folded")
}

func TestGoToolPprofScrapesAServedProfile(t *testing.T) {
	t.Parallel()
	need(t, "go", "version")
	p := start(t, "pinned", "2")
	s := serve(t, pid(p))
	s.awaitMetric(t, "vtdiag_target_up.* 1")
	pprof := command(t, "go", "tool", "pprof", "-top", "-cum", s.url+"/profile/"+pid(p)+"?seconds=1")
	pprof.Env = append(pprof.Environ(), "PPROF_TMPDIR="+t.TempDir())
	if got := run(t, pprof); got.status != 0 || !strings.Contains(got.stdout, "main.readEmptyPipe") {
		t.Errorf("got %+v", got)
	}
}
