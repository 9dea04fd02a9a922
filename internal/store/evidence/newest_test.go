package evidence

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNewestIsTheLatestDumpWhetherCompressedOrNot(t *testing.T) {
	dir := t.TempDir()
	if _, err := Newest(dir); err == nil || !strings.Contains(err.Error(), "no evidence") {
		t.Errorf("an empty folder gave %v", err)
	}
	for _, want := range []string{
		prefix + "20260101T000000Z-9-long-pin.json",
		prefix + "20260101T000001.250Z-7-thread-growth.json.gz",
		prefix + "20260101T000002Z-8-long-pin.json",
	} {
		for _, name := range []string{want, prefix + "20270101T000000Z-9-long-pin.jfr", "zoo.json"} {
			if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := Newest(dir); err != nil || got != filepath.Join(dir, want) {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
	}
}
