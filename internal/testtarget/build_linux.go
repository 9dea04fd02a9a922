package testtarget

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// Options say how to build the target. The zero value is the host's default
// build, with cgo.
type Options struct {
	Toolchain Toolchain
	Flags     []string // for the go command, such as "-race"
	NoCgo     bool
	// Agent links package agent, and adds its flags, -events FILE and -sandbox.
	Agent bool
}

// Build returns the path of the target's executable. Other tests share the
// file, so a test that wants to change or delete it makes a copy.
func Build(t testing.TB, opts Options) string {
	t.Helper()
	name := fmt.Sprintf("target %s %s cgo=%t agent=%t", opts.Toolchain.label(), opts.Flags, !opts.NoCgo, opts.Agent)
	if path, ok := prebuilt(t, name); ok {
		return path
	}
	key := fmt.Sprintf("%q %q %t %t", opts.Toolchain.Root, opts.Flags, opts.NoCgo, opts.Agent)
	return build(t, "target", key, GoCommand(t, opts, "build"))
}

// CLI returns the path of the vtdiag command, built without cgo as it ships.
func CLI(t testing.TB) string {
	t.Helper()
	return Command(t, "cmd/vtdiag")
}

// Command returns the path of a build of one of the module's main packages.
func Command(t testing.TB, dir string) string {
	t.Helper()
	if path, ok := prebuilt(t, filepath.Base(dir)); ok {
		return path
	}
	cmd := GoCommand(t, Options{NoCgo: true}, "build", "./"+dir)
	cmd.Dir = moduleRoot(t)
	return build(t, filepath.Base(dir), dir, cmd)
}

// prebuilt finds a program in VTDIAG_PREBUILT, on a machine that is too slow to
// build. It skips the test if that folder lacks it.
func prebuilt(t testing.TB, name string) (path string, ok bool) {
	t.Helper()
	dir := os.Getenv("VTDIAG_PREBUILT")
	if _, err := os.Stat(filepath.Join(dir, name)); dir != "" && err != nil {
		Skip(t, "not built for this machine: "+name)
	}
	return filepath.Join(dir, name, strings.Fields(name)[0]), dir != ""
}

// GoCommand returns "go VERB FLAGS ARGS", to be run in the target's folder.
func GoCommand(t testing.TB, opts Options, verb string, args ...string) *exec.Cmd {
	t.Helper()
	prebuilt(t, "go")
	cmd := exec.Command(opts.Toolchain.goCommand(), slices.Concat([]string{verb}, opts.Flags, args)...)
	cmd.Dir = filepath.Join(moduleRoot(t), "internal", "testtarget", "testdata", "target")
	cmd.Env = append(cmd.Environ(), "GOWORK=off", "GOFLAGS=-buildvcs=false", "CGO_ENABLED=0")
	if opts.Agent {
		cmd.Args = slices.Insert(cmd.Args, 2, "-tags=agent")
		cmd.Env = append(cmd.Env, "GOWORK="+filepath.Join(cmd.Dir, "agent.work"))
	}
	if opts.Toolchain.Root != "" {
		cmd.Env = append(cmd.Env, "GOROOT="+opts.Toolchain.Root, "GOTOOLCHAIN=local")
	}
	if !opts.NoCgo {
		// A packaged toolchain may default to its packager's compiler.
		compiler := cmp.Or(os.Getenv("CC"), "cc")
		if _, err := exec.LookPath(strings.Fields(compiler)[0]); err != nil {
			Skip(t, "cgo needs a C compiler: "+err.Error())
		}
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1", "CC="+compiler)
	}
	return cmd
}

var builds = struct {
	sync.Mutex
	byKey map[string]func() (string, error)
}{byKey: map[string]func() (string, error){}}

// build runs a "go build" command at most once for each key in this process.
func build(t testing.TB, name, key string, cmd *exec.Cmd) string {
	t.Helper()
	builds.Lock()
	result, ok := builds.byKey[key]
	if !ok {
		result = sync.OnceValues(func() (string, error) { return buildInCache(name, key, cmd) })
		builds.byKey[key] = result
	}
	builds.Unlock()

	path, err := result()
	if err != nil {
		t.Fatalf("building %s: %v", name, err)
	}
	return path
}

// buildInCache builds to a path that is the same in every run, because the go
// command does not link again when its output is up to date.
func buildInCache(name, key string, cmd *exec.Cmd) (string, error) {
	return inCache(cmd.Dir+key, func(dir string) (string, error) {
		path := filepath.Join(dir, name)
		cmd.Args = slices.Insert(cmd.Args, 2, "-o", path)
		return path, runQuietly(cmd)
	})
}

// inCache calls build with the folder for key, which no one else uses meanwhile.
func inCache(key string, build func(dir string) (string, error)) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "vtdiag", "testtarget", fmt.Sprintf("%.8x", sha256.Sum256([]byte(key))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// The tests of other packages build the same thing at the same time.
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}

	return build(dir)
}

func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}

func moduleRoot(t testing.TB) string {
	t.Helper()
	root, err := findModuleRoot()
	if err != nil {
		t.Fatalf("finding the module's folder: %v", err)
	}
	return root
}

var findModuleRoot = sync.OnceValues(func() (string, error) {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/vtdiag/vtdiag").Output()
	if err != nil {
		return "", err
	}
	root := strings.TrimSpace(string(output))
	return root, dependOnSources(root)
})

// dependOnSources lists every folder under root. "go test" reuses a result
// until a file that the test process itself looked at changes, and would
// otherwise miss edits to the programs that are built here.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
}
