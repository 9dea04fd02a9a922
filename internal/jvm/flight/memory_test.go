//go:build linux

package flight

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheTightestCgroupCountsWithoutItsCache(t *testing.T) {
	controller := memoryV2
	controller.root = t.TempDir()
	for file, text := range map[string]string{
		"pod/memory.max":         "1000\n",
		"pod/memory.current":     "900\n",
		"pod/memory.stat":        "shmem 300\ninactive_file 20\nactive_file 30\n",
		"pod/app/memory.max":     "max\n",
		"pod/app/memory.current": "500\n",
	} {
		file = filepath.Join(controller.root, file)
		check(t, os.MkdirAll(filepath.Dir(file), 0o700))
		check(t, os.WriteFile(file, []byte(text), 0o600))
	}
	if got := controller.free("/pod/app"); got != 150 {
		t.Errorf("got %d bytes, want 150", got)
	}
}
