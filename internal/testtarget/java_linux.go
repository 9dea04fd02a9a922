package testtarget

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
)

const firstWithVirtualThreads = 21

// openContainers is the option that Truth.java needs.
const openContainers = "--add-opens=java.base/jdk.internal.vm=ALL-UNNAMED"

// A JDK is an installed Java.
type JDK struct {
	Home    string
	Release int
}

// Tool returns the path of one of its programs, such as "jcmd".
func (j JDK) Tool(name string) string { return filepath.Join(j.Home, "bin", name) }

// MonitorsPin reports whether a task that waits in synchronized code keeps its carrier.
func (j JDK) MonitorsPin() bool { return j.Release < 24 }

// JDKs returns those in VTDIAG_JDKS, a colon-separated list of homes, that have
// virtual threads, the oldest first. It skips the test if there are none.
func JDKs(t testing.TB) []JDK {
	t.Helper()
	jdks := slices.DeleteFunc(listedJDKs(t), func(j JDK) bool { return j.Release < firstWithVirtualThreads })
	if len(jdks) == 0 {
		Skip(t, "VTDIAG_JDKS lists no JDK 21 or later")
	}
	return jdks
}

// LTSJDKs returns the oldest and the newest of [JDKs], which in CI are the
// releases with long-term support. Most tests make do with these.
func LTSJDKs(t testing.TB) []JDK {
	t.Helper()
	jdks := JDKs(t)
	return slices.Compact([]JDK{jdks[0], jdks[len(jdks)-1]})
}

// TooOldJDK returns a JDK that vtdiag must refuse, or skips the test.
func TooOldJDK(t testing.TB) JDK {
	t.Helper()
	jdks := listedJDKs(t)
	if len(jdks) == 0 || jdks[0].Release >= firstWithVirtualThreads {
		Skip(t, "VTDIAG_JDKS lists no JDK before 21")
	}
	return jdks[0]
}

func listedJDKs(t testing.TB) (jdks []JDK) {
	t.Helper()
	for _, home := range filepath.SplitList(os.Getenv("VTDIAG_JDKS")) {
		text, err := os.ReadFile(filepath.Join(home, "release"))
		check(t, err)
		jdks = append(jdks, JDK{home, atoi(t, string(regexp.MustCompile(`JAVA_VERSION="(\d+)`).FindSubmatch(text)[1]))})
	}
	slices.SortFunc(jdks, func(a, b JDK) int { return a.Release - b.Release })
	return jdks
}

// Classes returns a folder with the compiled program of testdata/java. On a
// machine that is too slow to compile, it is java-RELEASE in VTDIAG_PREBUILT.
func (j JDK) Classes(t testing.TB) string {
	t.Helper()
	if path, ok := prebuilt(t, fmt.Sprint("java-", j.Release)); ok {
		return filepath.Dir(path)
	}
	return j.compile(t, []string{"java/*.java"}, "--enable-preview", "--release", strconv.Itoa(j.Release))
}

// compile returns a folder with the classes of the sources in testdata that match the patterns.
func (j JDK) compile(t testing.TB, patterns []string, flags ...string) string {
	t.Helper()
	var sources []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(filepath.Join(moduleRoot(t), "internal", "testtarget", "testdata", pattern))
		check(t, err)
		sources = append(sources, matches...)
	}
	hash := sha256.New()
	for _, source := range sources {
		text, err := os.ReadFile(source)
		check(t, err)
		hash.Write(text)
	}
	classes, err := inCache(fmt.Sprintf("%s %q %x", j.Home, flags, hash.Sum(nil)), func(dir string) (string, error) {
		classes, done := filepath.Join(dir, "classes"), filepath.Join(dir, "done")
		if _, err := os.Stat(done); err == nil {
			return classes, nil
		}
		args := slices.Concat([]string{"-J-XX:TieredStopAtLevel=1", "-d", classes}, flags, sources)
		if err := runQuietly(exec.Command(j.Tool("javac"), args...)); err != nil {
			return "", err
		}
		return classes, os.WriteFile(done, nil, 0o600)
	})
	check(t, err)
	return classes
}

// Argv returns the command line that runs a scenario. The options for the JVM come
// last, and so override the defaults, which are chosen to start quickly.
func (j JDK) Argv(t testing.TB, options []string, scenario ...string) []string {
	t.Helper()
	return slices.Concat([]string{
		j.Tool("java"), "--enable-preview", "--enable-native-access=ALL-UNNAMED",
		"--add-opens=java.base/java.lang=ALL-UNNAMED", openContainers,
		"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", j.Classes(t),
	}, options, []string{"Target"}, scenario)
}

// Start runs a scenario of testdata/java, and returns once it is ready.
func (j JDK) Start(t testing.TB, options []string, scenario ...string) *Process {
	t.Helper()
	return startJVM(t, j.Argv(t, options, scenario...))
}

func startJVM(t testing.TB, argv []string) *Process {
	t.Helper()
	p := Start(t, argv[0], argv[1:]...)
	// A JVM that is killed would leave its files in /tmp.
	t.Cleanup(func() {
		if p.cmd.ProcessState == nil && p.stdin.Close() == nil {
			p.Wait(t)
		}
	})
	return p
}
