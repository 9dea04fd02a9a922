//go:build stress && linux

package stress

import (
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A footprint has an entry for each thread of a JVM, and for each file in its /tmp,
// which is also its current folder. It is free of ids, so that two JVMs can be compared.
type footprint []string

// footprint is empty for a Go target, which starts threads as it likes.
func (p target) footprint(t *testing.T) footprint {
	t.Helper()
	if !p.isJVM() {
		return nil
	}
	var f footprint
	threads, err := procfs.AllThreads(p.PID)
	check(t, err)
	for _, thread := range threads {
		if name, err := thread.Comm(); err == nil { // Otherwise the thread has just ended.
			f = append(f, "thread "+name)
		}
	}
	check(t, fs.WalkDir(os.DirFS(p.tmp), ".", func(path string, _ fs.DirEntry, err error) error {
		f = append(f, "file "+strings.ReplaceAll(path, strconv.Itoa(p.PID), "PID"))
		return err
	}))
	return f
}

// without returns what f has more of than old.
func (f footprint) without(old footprint) footprint {
	added := slices.Clone(f)
	for _, entry := range old {
		if i := slices.Index(added, entry); i >= 0 {
			added = slices.Delete(added, i, i+1)
		}
	}
	return added
}

func (p target) wantNothingNew(t *testing.T, before footprint, after string) {
	t.Helper()
	if added := p.footprint(t).without(before); len(added) > 0 {
		t.Fatalf("after %s the JVM has %q", after, added)
	}
}

// This is the control: the JDK's own tool attaches, which leaves a thread and a socket.
func TestAFootprintShowsAnAttach(t *testing.T) {
	jdk := testtarget.LTSJDKs(t)[0]
	p := startJVM(t, jdk, "idle")
	before := p.footprint(t)
	argv := withTmp(p.tmp, []string{jdk.Tool("jcmd"), strconv.Itoa(p.PID), "VM.version"})
	if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("jcmd: %v\n%s", err, output)
	}
	added := p.footprint(t).without(before)
	if !slices.Contains(added, "thread Attach Listener") || !slices.Contains(added, "file .java_pidPID") {
		t.Errorf("an attach added %q, want the listener's thread and socket", added)
	}
	p.wantQuietEnd(t)
}
