package testtarget

import (
	"go/version"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const oldestSupported = "go1.21"

// A Toolchain is an installed Go. The zero value is the go command on PATH.
type Toolchain struct {
	Root    string // GOROOT
	Version string // such as "go1.24.3"
}

// Toolchains returns the supported toolchains: the host's, and then those of
// other versions in VTDIAG_GOROOTS, a colon-separated list of GOROOTs. If there
// are no others, a skipped subtest says so.
func Toolchains(t *testing.T) []Toolchain {
	t.Helper()
	host := Toolchain{Version: runtime.Version()}
	others := slices.DeleteFunc(listedToolchains(t), func(tc Toolchain) bool {
		return tc.tooOld() || tc.Version == host.Version
	})
	if len(others) == 0 {
		t.Run("other Go versions", func(t *testing.T) { Skip(t, "VTDIAG_GOROOTS lists no other supported Go") })
	}
	return append([]Toolchain{host}, others...)
}

// TooOldToolchain returns a toolchain whose programs vtdiag must refuse, or
// skips the test.
func TooOldToolchain(t testing.TB) Toolchain {
	t.Helper()
	listed := listedToolchains(t)
	i := slices.IndexFunc(listed, Toolchain.tooOld)
	if i < 0 {
		Skip(t, "VTDIAG_GOROOTS lists no Go older than "+oldestSupported)
	}
	return listed[i]
}

func listedToolchains(t testing.TB) []Toolchain {
	t.Helper()
	var listed []Toolchain
	for _, root := range filepath.SplitList(os.Getenv("VTDIAG_GOROOTS")) {
		text, err := os.ReadFile(filepath.Join(root, "VERSION"))
		if err != nil {
			t.Fatalf("VTDIAG_GOROOTS: %v", err)
		}
		name, _, _ := strings.Cut(string(text), "\n")
		listed = append(listed, Toolchain{Root: root, Version: name})
	}
	return listed
}

func (tc Toolchain) tooOld() bool { return version.Compare(tc.Version, oldestSupported) < 0 }

func (tc Toolchain) goCommand() string {
	if tc.Root == "" {
		return "go"
	}
	return filepath.Join(tc.Root, "bin", "go")
}

func (tc Toolchain) label() string {
	if tc.Root == "" {
		return "host"
	}
	return tc.Version
}
