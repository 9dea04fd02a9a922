package conventions

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/vtdiag/vtdiag/"

// layers lists the packages from the bottom up. A package may import those of lower layers, and
// those of its own entry. An entry stands for its subfolders too, unless a longer entry names them.
var layers = [][]string{
	{ // These need nothing of the product, so that even its public data may use them.
		"internal/render/printable", "internal/store/atomicfile", "internal/store/jsonstream",
		"internal/watch/pace", "internal/golang/taskmark", "internal/events",
	},
	{"events"},
	{"internal/render/tasktext", "internal/golang/goframe", "internal/jvm/javaframe", "internal/proc"},
	{"internal/store/oldframe"},
	{"dump"},
	{"internal/snapshot", "internal/watch/poll", "internal/watch/sites", "internal/jvm/java"},
	{"internal/jvm/jfrchunk"},
	{"events/jfr", "agent/task", "internal/diagnose", "internal/wall"},
	{"internal/golang", "internal/jvm"}, // the readers
	{"internal/target"},
	{"internal/watch"},
	{"internal/store", "internal/render", "internal/target/profiler", "internal/server/httpdump"},
	{"agent", "exporters"},
	{"internal/server", "internal/top", "internal/demo"},
	{"cmd", "examples"},
}

// mayKnowARuntime lists the folders that may import a reader. Above them no code knows a runtime.
var mayKnowARuntime = []string{
	"internal/golang", "internal/jvm", "internal/target", "internal/store/oldframe", "events/jfr", "agent/task",
}

// onlyForTests lists the folders that are no part of the product.
var onlyForTests = []string{"conventions", "dashboards", "e2e", "stress", "internal/testtarget"}

func isWithin(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return path == folder || strings.HasPrefix(path, folder+"/")
	})
}

// place returns the entry of layers that covers a package, and its height. The entry is "" if none does.
func place(path string) (entry string, height int) {
	for i, layer := range layers {
		for _, folder := range layer {
			if isWithin(path, folder) && len(folder) > len(entry) {
				entry, height = folder, i
			}
		}
	}
	return entry, height
}

// objection says why one package must not import another, or returns "".
func objection(importer, imported string) string {
	from, above := place(importer)
	to, below := place(imported)
	switch {
	case from == "" || to == "":
		return "one of them has no layer"
	case from != to && below >= above:
		return "imports point down the layers"
	case isWithin(imported, "internal/golang", "internal/jvm") && !isWithin(importer, mayKnowARuntime...):
		return "only a reader knows its runtime"
	case isWithin(importer, "internal/golang", "internal/jvm") && imported == "internal/diagnose":
		return "readers give facts, and never findings"
	default:
		return ""
	}
}

// goList runs go list at the root of the module, and returns the lines that it prints.
func goList(t *testing.T, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-C", ".."}, args...)...)
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestWhichImportsAreObjectedTo(t *testing.T) {
	for _, c := range []struct {
		importer, imported string
		isAllowed          bool
	}{
		{"internal/watch", "internal/diagnose", true},
		{"internal/jvm", "internal/jvm/hotspot", true},
		{"internal/jvm", "internal/golang", false},
		{"internal/jvm", "internal/diagnose", false},
		{"internal/diagnose", "internal/watch", false},
		{"internal/top", "internal/jvm", false},
		{"dump", "internal/golang/goframe", false},
		{"cmd/vtdiag", "internal/testtarget", false},
	} {
		if why := objection(c.importer, c.imported); (why == "") != c.isAllowed {
			t.Errorf("%+v: got %q", c, why)
		}
	}
}

func TestImportsPointOneWay(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		if isWithin(importer, onlyForTests...) {
			continue
		}
		for _, path := range paths[1:] {
			imported, isOurs := strings.CutPrefix(path, module)
			if why := objection(importer, imported); isOurs && why != "" {
				t.Errorf("%s imports %s, but %s", importer, imported, why)
			}
		}
	}
}

func TestTheAgentLinksNoneOfTheCommandsLibraries(t *testing.T) {
	allowed := []string{
		"golang.org/x", "github.com/google/renameio",
		"github.com/ianlancetaylor/demangle", "github.com/prometheus/procfs",
	}
	for _, path := range goList(t, "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./agent") {
		if !strings.HasPrefix(path, module) && !isWithin(path, allowed...) {
			t.Errorf("package agent links %s", path)
		}
	}
}
