//go:build stress && linux

package stress

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"
)

var (
	dumps = flag.Int("dumps", 10_000, "how many dumps to take of a churning Go process, and of churning JVMs")
	kills = flag.Int("kills", 200, "how often to kill vtdiag")
	soak  = flag.Duration("soak", 20*time.Minute, "how long to keep vtdiag serve busy")
	seed  = flag.Uint64("seed", 1, "chooses the order and the moments of the kills")
)

// TestMain runs the tests as the first process of a new pid namespace, so that
// serve -all sees only what they start, and nothing outlives them.
func TestMain(m *testing.M) {
	if os.Getpid() == 1 {
		os.Exit(m.Run())
	}
	argv := []string{"unshare", "-pf", "--mount-proc", "--kill-child"}
	if os.Geteuid() != 0 {
		argv = append(argv, "-r")
	}
	path, err := exec.LookPath(argv[0])
	if err == nil {
		err = syscall.Exec(path, slices.Concat(argv, os.Args), os.Environ())
	}
	fmt.Fprintln(os.Stderr, "cannot enter a pid namespace:", err)
	os.Exit(1)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
