package goframe

import (
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/vtdiag/vtdiag/events"
)

// A Classifier says whose code a frame runs. The runtime, the standard library and generated glue are
// the runtime's. Package main and the main module are the application's. The rest are libraries.
//
// The zero value is for a program whose main module is unknown, as in a traceback. It goes by where
// the compiler found the source: a file in the module cache or a vendor folder is a library's, and
// any other is the application's. That is wrong only for a dependency that was replaced by a local
// folder, and for a main module that was itself built from the cache, by "go install path@version".
type Classifier struct {
	// kindByModule has the main module and its dependencies, by their paths.
	kindByModule map[string]events.FrameKind
}

// NewClassifier returns the classifier for a program with this build information, which may be nil.
func NewClassifier(info *debug.BuildInfo) Classifier {
	if info == nil || info.Main.Path == "" || info.Main.Path == "command-line-arguments" {
		return Classifier{}
	}
	kinds := map[string]events.FrameKind{}
	for _, dependency := range info.Deps {
		kinds[dependency.Path] = events.LibraryFrame
	}
	kinds[info.Main.Path] = events.AppFrame
	return Classifier{kindByModule: kinds}
}

// OwnClassifier returns the classifier for the calling program.
func OwnClassifier() Classifier { return ownClassifier() }

var ownClassifier = sync.OnceValue(func() Classifier {
	info, _ := debug.ReadBuildInfo()
	return NewClassifier(info)
})

// Classify sets the kind of each frame of a stack, and then applies [Unescape], after which the
// end of a package's path can no longer be told for sure.
func (c Classifier) Classify(stack events.Stack) {
	for i := range stack {
		if IsCgoClosure(stack, i) {
			stack[i].Kind = events.RuntimeFrame
		} else {
			stack[i].Kind = c.Kind(stack[i])
		}
	}
	for i := range stack {
		stack[i].Function = Unescape(stack[i].Function)
	}
}

// Unescape returns "gopkg.in/yaml.v3.Unmarshal" for the linker's "gopkg.in/yaml%2ev3.Unmarshal".
func Unescape(function string) string {
	if unescaped, err := url.PathUnescape(function); err == nil {
		return unescaped
	}
	return function
}

// Kind returns the kind of a frame that stands alone, such as a go statement.
func (c Classifier) Kind(f events.Frame) events.FrameKind {
	if IsStandard(f.Function) {
		return events.RuntimeFrame
	}
	switch pkg := Package(f.Function); {
	case pkg == "main":
		return events.AppFrame
	case c.kindByModule != nil:
		return c.kindOfPackage(pkg)
	case hasVersion(f.File), strings.Contains(f.File, "/vendor/"):
		return events.LibraryFrame
	default:
		return events.AppFrame
	}
}

// hasVersion reports whether a file is in a folder such as "zap@v1.27.0", as the module cache and -trimpath name them.
func hasVersion(file string) bool {
	i := strings.LastIndex(file, "@v") + len("@v")
	return i >= len("@v") && i < len(file) && '0' <= file[i] && file[i] <= '9'
}

// kindOfPackage goes by the longest module path that pkg begins with, since one module may lie within another.
func (c Classifier) kindOfPackage(pkg string) events.FrameKind {
	path := strings.TrimSuffix(pkg, "_test") // an external test belongs to the package that it tests
	for {
		if kind, ok := c.kindByModule[path]; ok {
			return kind
		}
		slash := strings.LastIndexByte(path, '/')
		if slash < 0 {
			return events.LibraryFrame
		}
		path = path[:slash]
	}
}

// Package returns "gopkg.in/yaml.v3" for "gopkg.in/yaml%2ev3.(*parser).parse". The linker escapes
// the dots in the last element of a package's path, so the first dot after the last slash ends it.
func Package(function string) string {
	name, _, _ := strings.Cut(function, "[") // type arguments have paths of their own
	lastElement := strings.LastIndexByte(name, '/') + 1
	if dot := strings.IndexByte(name[lastElement:], '.'); dot >= 0 {
		name = name[:lastElement+dot]
	}
	return Unescape(name)
}

// IsStandard reports whether a function is in the runtime, the standard library or glue. Glue is what
// only passes a call on: cgo's stubs, the system calls of golang.org/x/sys, and vtdiag's package task.
func IsStandard(function string) bool {
	if _, isStub := CFunction(function); isStub {
		return true
	}
	if slices.ContainsFunc(gluePrefixes, func(prefix string) bool { return strings.HasPrefix(function, prefix) }) {
		return true
	}
	root, _, hasSlash := strings.Cut(function, "/")
	if !hasSlash {
		root, _, _ = strings.Cut(root, ".")
	}
	_, found := slices.BinarySearch(standardRoots, root)
	return found
}

var gluePrefixes = []string{"_cgoexp_", "golang.org/x/sys/", "github.com/vtdiag/vtdiag/agent/task."}

// standardRoots holds, in order, the first path elements of the standard
// library. A missing dot does not identify them: "myapp/db" has none either.
// Tracebacks call runtime.gopanic "panic".
var standardRoots = strings.Fields(`
	archive arena bufio bytes cmp compress container context crypto database
	debug embed encoding errors expvar flag fmt go hash html image index
	internal io iter log maps math mime net os panic path plugin reflect regexp
	runtime simd slices sort strconv strings structs sync syscall testing text
	time unicode unique unsafe uuid vendor weak`)
