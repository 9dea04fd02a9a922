package oldframe

import (
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/events"
)

// The sites are those that the release which wrote frames without kinds gave.
func TestStoredStacksKeepTheirSites(t *testing.T) {
	for _, c := range []struct{ file, stack, creator, want string }{
		{"a.go", "syscall.Syscall internal/poll.(*FD).Read main.load main.main", "", "main.load"},
		{"a.go", "golang.org/x/sys/unix.Flock myapp/db.lock", "", "myapp/db.lock"},
		{"/mod/zap@v1.27.0/a.go", "os.(*File).Sync go.uber.org/zap.Sync main.main", "main.start", "go.uber.org/zap.Sync"},
		{"a.go", "main._Cfunc_query main.query.func1 main.query", "", "main.query"},
		{"a.go", "syscall.Syscall6 os/exec.(*Cmd).Wait", "main.start", "main.start"},
		{"a.go", "syscall.Syscall net.cgoLookup", "net.doBlocking", "net.cgoLookup"},
		{"a.go", "", "main.start", "main.start"},
		{"Pool.java", "java.lang.Thread.sleep io.netty.Pool.take App.main", "", "io.netty.Pool.take"},
		{"", "sun.nio.ch.Net.poll io.netty.Pool.take App.main", "", "io.netty.Pool.take"},
	} {
		var stack events.Stack
		for function := range strings.FieldsSeq(c.stack) {
			stack = append(stack, events.Frame{Function: function, File: c.file})
		}
		creator := events.Frame{Function: c.creator, File: c.file}
		SetKinds(stack)
		SetKind(&creator)
		if got := stack.Site(creator); got.Function != c.want || got.Kind == "" {
			t.Errorf("the site of %q is %+v, want %q", c.stack, got, c.want)
		}
	}
}

func TestAStoredKindAndAnUnknownPlaceStay(t *testing.T) {
	for _, want := range []events.Frame{{Function: "org.db.Link.query", Kind: events.LibraryFrame}, {}} {
		got := want
		SetKind(&got)
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
