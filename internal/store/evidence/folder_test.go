package evidence

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyTheOldestEvidenceIsDeleted(t *testing.T) {
	dir := t.TempDir()
	names := []string{"notes.json"}
	for i := range maxFiles {
		names = append(names, fmt.Sprintf("%s1999-%03d.json", prefix, i))
	}
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	empty := func(io.Writer) error { return nil }
	if _, err := (&Folder{path: dir}).save("1-long-pin", empty, empty); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(dir); len(left) != maxFiles+1 || left[0].Name() != names[0] || left[1].Name() != names[3] {
		t.Errorf("%d files are left, from %v", len(left), left[:2])
	}
}
