package events

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestSite(t *testing.T) {
	for _, c := range []struct{ stack, creator, want string }{
		{"syscall.Syscall internal/poll.(*FD).Read main.load main.main", "", "main.load"},
		{"golang.org/x/sys/unix.Flock myapp/db.lock", "", "myapp/db.lock"},
		{"net/http.(*conn).serve go.uber.org/zap.Sync", "", "go.uber.org/zap.Sync"},
		{"main._Cfunc_query main.query.func1 main.query", "", "main.query"},
		{"main._C2func_query main.run.func1 main.spawn", "", "main.run.func1"},
		{"syscall.Syscall6 os/exec.(*Cmd).Wait", "main.start", "main.start"},
		{"syscall.Syscall net.cgoLookup", "net.doBlocking", "net.cgoLookup"},
		{"", "main.start", "main.start"},
	} {
		var stack Stack
		for function := range strings.FieldsSeq(c.stack) {
			stack = append(stack, Frame{Function: function, File: "a.go"})
		}
		if got := stack.Site(Frame{Function: c.creator, File: "a.go"}).Function; got != c.want {
			t.Errorf("site of %q is %q, want %q", c.stack, got, c.want)
		}
	}
}

func TestAJavaPackageIsNotTakenForOneOfGo(t *testing.T) {
	stack := Stack{{Function: "java.lang.Thread.sleep"}, {Function: "io.netty.Pool.take", File: "Pool.java"}, {Function: "App.main"}}
	if got := stack.Site(Frame{}); got != stack[1] {
		t.Errorf("the site is %v", got)
	}
}

func TestEveryStandardPackageIsLibrary(t *testing.T) {
	if !slices.IsSorted(standardRoots) {
		t.Error("standardRoots is out of order")
	}
	list, err := exec.Command("go", "list", "std").Output()
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.FieldsSeq(string(list)) {
		if !(Frame{Function: path + ".F", File: "a.go"}).InLibrary() {
			t.Errorf("%s is not known as standard", path)
		}
	}
}
