package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

func init() { suites["java"] = javaSuite }

// A jdk is the home of a Java with virtual threads.
type jdk struct {
	home    string
	release int
	classes string // the folder with the programs of java/, once they are compiled
}

func (j jdk) tool(name string) string { return filepath.Join(j.home, "bin", name) }

// listJDKs returns those of VTDIAG_JDKS, the newest first.
func listJDKs() (jdks []jdk, err error) {
	for _, home := range filepath.SplitList(os.Getenv("VTDIAG_JDKS")) {
		text, _ := os.ReadFile(filepath.Join(home, "release"))
		if release := numberIn(text, `JAVA_VERSION="(\d+)`); release >= 21 {
			jdks = append(jdks, jdk{home: home, release: int(release)})
		}
	}
	if jdks == nil {
		return nil, errors.New(`VTDIAG_JDKS lists no JDK 21 or later; eval "$(.ci/install)" sets it`)
	}
	slices.SortFunc(jdks, func(a, b jdk) int { return b.release - a.release })
	return jdks, nil
}

func numberIn(text []byte, pattern string) (n float64) {
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		n, _ = strconv.ParseFloat(string(match[1]), 64)
	}
	return n
}

// compile sets j.classes to a new folder in dir.
func (j *jdk) compile(ctx context.Context, dir string) error {
	release := strconv.Itoa(j.release)
	j.classes = filepath.Join(dir, "java-"+release)
	cmd := exec.CommandContext(ctx, j.tool("javac"), "--enable-preview", "--release", release, "-d", j.classes,
		"java/Load.java", "java/Pins.java")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// start runs a compiled program, and returns once it is ready. The caller must stop it.
func (j jdk) start(ctx context.Context, args ...string) (*target, error) {
	options := []string{
		"--enable-preview", "--enable-native-access=ALL-UNNAMED", "-Dsun.net.httpserver.nodelay=true", "-cp", j.classes,
		// With this an idle JVM has no safepoint of its own.
		"-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0",
	}
	return startCommand(command(ctx, j.tool("java"), append(options, args...)...))
}

// safepoints returns how many t has had. For this command jcmd reads a file, and asks the JVM nothing.
func (j jdk) safepoints(ctx context.Context, t *target) (int, error) {
	counters, err := command(ctx, j.tool("jcmd"), t.pid, "PerfCounter.print").Output()
	return int(numberIn(counters, `sun\.rt\.safepoints=(\d+)`)), err
}

// javaSuite measures dumps beside jcmd, and what a watch costs and catches.
func javaSuite(ctx context.Context, h *harness) ([]row, error) {
	return h.onJDKs(ctx, h.javaCrowd, h.javaService, h.javaBusy, h.javaPins)
}

// onJDKs runs the parts of a suite on the oldest JDK and on the newest.
func (h *harness) onJDKs(ctx context.Context, parts ...func(context.Context, jdk) ([]row, error)) ([]row, error) {
	jdks, err := listJDKs()
	if err != nil {
		return nil, err
	}
	// The oldest and the newest are the releases with long-term support.
	ends := slices.Compact([]jdk{jdks[len(jdks)-1], jdks[0]})
	var rows []row
	for _, j := range ends {
		if err := j.compile(ctx, h.dir); err != nil {
			return nil, err
		}
		for _, part := range parts {
			more, err := part(ctx, j)
			if err != nil {
				return nil, fmt.Errorf("JDK %d: %w", j.release, err)
			}
			for _, r := range more {
				r.measure = fmt.Sprintf("JDK %d, %s", j.release, r.measure)
				rows = append(rows, r)
			}
		}
	}
	return rows, nil
}
