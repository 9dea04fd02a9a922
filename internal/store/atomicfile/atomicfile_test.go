//go:build unix

package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func text(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

// wantFiles compares all the files of dir with want, which has each one's content by its name.
func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	got := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		check(t, err)
		got[entry.Name()] = string(content)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "out")
	check(t, os.WriteFile(name, []byte("old"), 0o644))

	errHalfway := errors.New("halfway")
	err := Write(name, func(w io.Writer) error {
		wantFiles(t, dir, map[string]string{"out": "old"}) // A kill before the first write leaves nothing.
		check(t, text("half")(w))
		return errHalfway
	})
	if !errors.Is(err, errHalfway) {
		t.Errorf("got %v, want the writer's error", err)
	}
	wantFiles(t, dir, map[string]string{"out": "old"})

	check(t, Write(name, text("new")))
	wantFiles(t, dir, map[string]string{"out": "new"})
	info, err := os.Stat(name)
	check(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("the mode is %v, want 0600", info.Mode())
	}
}

func TestALinkIsFollowed(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "file"), []byte("old"), 0o600))
	check(t, os.Symlink("file", filepath.Join(dir, "link")))
	check(t, Write(filepath.Join(dir, "link"), text("new")))
	wantFiles(t, dir, map[string]string{"file": "new", "link": "new"})
}

func TestAnUnwritablePlaceIsRefusedBeforeAnyWork(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{dir, filepath.Join(dir, "missing", "out")} {
		err := Write(name, func(io.Writer) error {
			t.Errorf("%s: write was called", name)
			return nil
		})
		if err == nil || !strings.HasPrefix(err.Error(), "cannot write "+name+": ") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAbandonRemovesTheTemporaryFile(t *testing.T) {
	dir := t.TempDir()
	err := Write(filepath.Join(dir, "out"), func(w io.Writer) error {
		check(t, text("half")(w))
		Abandon()
		wantFiles(t, dir, map[string]string{})
		return nil
	})
	if err == nil {
		t.Error("an abandoned write succeeded")
	}
}
