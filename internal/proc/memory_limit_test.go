//go:build linux

package proc

import (
	"os"
	"testing"
)

func TestTheMemoryLimitWithTheLeastRoomIsChosen(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  memoryLimit
	}{
		"version 1": {map[string]string{
			"/a/b/memory.limit_in_bytes": "1000\n", "/a/b/memory.usage_in_bytes": "900\n",
			"/a/b/memory.stat":         "inactive_file 1\nactive_file 2\ntotal_inactive_file 100\ntotal_active_file 200\n",
			"/a/memory.limit_in_bytes": "9223372036854771712\n",
		}, memoryLimit{used: 600, max: 1000}},
		"version 2": {map[string]string{
			"/a/b/memory.max": "1000\n", "/a/b/memory.current": "900\n",
			"/a/b/memory.stat": "anon 500\nfile 400\ninactive_file 100\nactive_file 200\n",
			"/a/memory.max":    "max\n",
		}, memoryLimit{used: 600, max: 1000}},
		"a fuller cgroup above": {map[string]string{
			"/a/b/memory.max": "1000\n", "/a/b/memory.current": "100\n",
			"/a/memory.max": "5000\n", "/a/memory.current": "4900\n",
		}, memoryLimit{used: 4900, max: 5000}},
		"version 1, no limit": {files: map[string]string{"/a/memory.limit_in_bytes": "9223372036854710272\n"}},
		"version 2, no limit": {files: map[string]string{"/a/memory.max": "max\n", "/a/memory.current": "7\n"}},
		"no controller":       {},
	} {
		got := nearestMemoryLimit([]string{"/a/b", "/a"}, func(file string) string { return c.files[file] })
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestMemoryCountsWhatTheProcessHasTouched(t *testing.T) {
	p, err := Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	status, err := p.proc.NewStatus()
	if err != nil {
		t.Fatal(err)
	}
	used, limit := p.Memory()
	if used < status.RssAnon/2 || limit == 0 && used > 4*status.VmRSS {
		t.Errorf("got %d of %d, while %d bytes are resident", used, limit, status.VmRSS)
	}
}
