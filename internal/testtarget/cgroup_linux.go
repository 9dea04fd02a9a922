package testtarget

import (
	"os"
	"path/filepath"
	"testing"
)

// NewCPUCgroup makes a cgroup with a quota of a twentieth of a CPU, which even a busy machine lets
// a process exceed, and within it one with no quota of its own. It skips the test if it cannot.
func NewCPUCgroup(t testing.TB) (outer, inner string) {
	t.Helper()
	root, file, quota := "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "5000"
	if _, err := os.Stat(filepath.Join(root, file)); err != nil {
		root, file, quota = "/sys/fs/cgroup", "cpu.max", "5000 100000"
	}
	outer, err := os.MkdirTemp(root, "vtdiag-test-") //nolint:usetesting // a cgroup, and no place for files
	if err != nil {
		t.Skip("this machine gives no cgroup:", err)
	}
	t.Cleanup(func() { check(t, os.Remove(outer)) })
	if _, err := os.Stat(filepath.Join(outer, file)); err != nil {
		t.Skip("a new cgroup has no CPU controller:", err)
	}
	check(t, os.WriteFile(filepath.Join(outer, file), []byte(quota), 0))
	inner = filepath.Join(outer, "inner")
	check(t, os.Mkdir(inner, 0o755))
	t.Cleanup(func() { check(t, os.Remove(inner)) })
	return outer, inner
}
