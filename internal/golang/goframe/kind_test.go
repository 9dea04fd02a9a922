package goframe

import (
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/events"
)

const app, library, standard = events.AppFrame, events.LibraryFrame, events.RuntimeFrame

func TestKindsGoByTheMainModule(t *testing.T) {
	c := NewClassifier(&debug.BuildInfo{
		Main: debug.Module{Path: "example.com/shop.v2"},
		Deps: []*debug.Module{{Path: "example.com/shop.v2/client"}, {Path: "example.com"}},
	})
	for function, want := range map[string]events.FrameKind{
		"main.main":                                   app,
		"example.com/shop%2ev2.Open":                  app,
		"example.com/shop%2ev2_test.TestOpen":         app,
		"example.com/shop.v2/store.(*DB).Load":        app,
		"example.com/shop.v2/store.Get[other.io/a.T]": app,
		"example.com/shop.v2/client.Dial":             library,
		"example.com/shop.v2/client/pool.Get":         library,
		"example.com/shop.v20/store.Load":             library,
		"go.uber.org/zap.Sync":                        library,
		"":                                            library,
		"net/http.(*conn).serve":                      standard,
		"panic":                                       standard,
		"golang.org/x/sys/unix.Flock":                 standard,
		"main._Cfunc_query":                           standard,
		"_cgoexp_0123_callback":                       standard,
	} {
		if got := c.Kind(events.Frame{Function: function, File: "/mod/example.com/shop.v2@v2.0.0/a.go"}); got != want {
			t.Errorf("%q is %s, want %s", function, got, want)
		}
	}
}

func TestWithoutAMainModuleKindsGoByTheFile(t *testing.T) {
	for _, info := range []*debug.BuildInfo{nil, {Path: "command-line-arguments"}} {
		for _, want := range []events.Frame{
			{Function: "myapp/db.lock", File: "/src/myapp/db/lock.go", Kind: app},
			{Function: "example.com/shop/db.lock", File: "example.com/shop/db/lock.go", Kind: app},
			{Function: "example.com/shop/db.lock", File: "/home/ann@vendor.example/shop/db/lock.go", Kind: app},
			{Function: "main.main", File: "/go/pkg/mod/example.com/shop@v1.0.0/main.go", Kind: app},
			{Function: "go.uber.org/zap.Sync", File: "/go/pkg/mod/go.uber.org/zap@v1.27.0/logger.go", Kind: library},
			{Function: "go.uber.org/zap.Sync", File: "go.uber.org/zap@v1.27.0/logger.go", Kind: library},
			{Function: "go.uber.org/zap.Sync", File: "/src/vendor/go.uber.org/zap/logger.go", Kind: library},
			{Function: "os.Open", File: "/go/pkg/mod/golang.org/toolchain@v0.0.1/src/os/file.go", Kind: standard},
		} {
			if got := NewClassifier(info).Kind(events.Frame{Function: want.Function, File: want.File}); got != want.Kind {
				t.Errorf("%s is %s, want %s", want.File, got, want.Kind)
			}
		}
	}
}

func TestCgosClosureIsGlue(t *testing.T) {
	for functions, want := range map[string]string{
		"main._Cfunc_query main.query.func1 main.query": "main.query",
		"main._C2func_query main.run.func1 main.spawn":  "main.run.func1",
	} {
		var stack events.Stack
		for function := range strings.FieldsSeq(functions) {
			stack = append(stack, events.Frame{Function: function, File: "a.go"})
		}
		Classifier{}.Classify(stack)
		if got := stack.Site(events.Frame{}).Function; got != want {
			t.Errorf("the site of %q is %q, want %q", functions, got, want)
		}
	}
}

func TestEveryStandardPackageIsKnown(t *testing.T) {
	if !slices.IsSorted(standardRoots) {
		t.Error("standardRoots is out of order")
	}
	list, err := exec.CommandContext(t.Context(), "go", "list", "std").Output()
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.FieldsSeq(string(list)) {
		if !IsStandard(path + ".F") {
			t.Errorf("%s is not known as standard", path)
		}
	}
}
