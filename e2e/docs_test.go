//go:build linux

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

var (
	optionalPart = regexp.MustCompile(`\[[^\[\]]*\]`)
	shellWord    = regexp.MustCompile(`'[^']*'|"[^"]*"|[^\s\[\]]+`)
	pidExample   = regexp.MustCompile(`^(PID|\d+)$`)
)

// variants returns the command lines that a synopsis stands for: without its
// optional parts and with all of them, each with every choice of a|b.
func variants(synopsis string) (all [][]string) {
	synopsis = flagsOf.ReplaceAllString(synopsis, "")
	for _, text := range []string{optionalPart.ReplaceAllString(synopsis, ""), synopsis} {
		for choice, more := 0, true; more; choice++ {
			more = false
			var args []string
			for _, word := range shellWord.FindAllString(text, -1) {
				if unquoted := strings.Trim(word, `'"`); unquoted != word {
					args = append(args, unquoted)
				} else if word != "…" {
					choices := strings.Split(word, "|")
					args, more = append(args, choices[choice%len(choices)]), more || choice+1 < len(choices)
				}
			}
			if !slices.ContainsFunc(all, func(other []string) bool { return slices.Equal(other, args) }) {
				all = append(all, args)
			}
		}
	}
	return all
}

// flagValues has what to put for a placeholder after a flag, or for one flag's.
var flagValues = map[string]string{
	"D": "300ms", "N": "1", "REGEXP": "target", "KIND,…": "pinned,end",
	"PROFILE": "pins.html", "profile -o FILE": "wall.pb.gz", "dump -o FILE": "dump.out", "why -o FILE": "why.out",
}

// A rehearsal is where the manual's commands are tried.
type rehearsal struct {
	target *testtarget.Process // process 1 of its namespace
	help   map[string]flagSet
	inputs map[string]string // for each command that reads a file, what it reads
}

func newRehearsal(t *testing.T) rehearsal {
	t.Helper()
	p := testtarget.StartUnder(t, isolated(t, testtarget.Build(t, testtarget.Options{}), "pinned", "3"))
	recording := filepath.Join(t.TempDir(), "pins.jfr")
	run(t, vtdiag(t, "record", pid(p), "-duration", "500ms", "-o", recording)).output(t)
	inputs := map[string]string{"dump": dumpText(t, p, "-format", "json"), "print": readFile(t, recording)}
	inputs["why"] = inputs["dump"]
	return rehearsal{p, readHelp(t), inputs}
}

// fill replaces the placeholders in args, and makes in dir the files that they name.
func (r rehearsal) fill(t *testing.T, dir string, args []string) []string {
	t.Helper()
	write := func(name, content string) {
		if !filepath.IsLocal(name) {
			t.Fatalf("%s is outside the folder in which the command runs", name)
		}
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	name, filled := args[0], slices.Clone(args)
	for i := 1; i < len(args); i++ {
		switch word := strings.TrimSuffix(args[i], "..."); {
		case word == "--" && args[i+1] == "go":
			write("go.mod", "module example.com/p\n")
			write("p_test.go", `package p; import ("testing"; "time"); func Test(*testing.T) { time.Sleep(time.Second) }`)
			return filled
		case word == "--": // What follows is the reader's own program, which a gate must get to watch.
			return append(filled[:i+1], "sh", "-c", `sleep 1 | "$0" idle`, testtarget.Build(t, testtarget.Options{}))
		case r.help[name][strings.TrimLeft(word, "-")] && word[0] == '-' && i+1 < len(args):
			i++
			// An absolute path must not lead out of dir.
			filled[i] = cmp.Or(flagValues[name+" "+word+" "+args[i]], flagValues[args[i]], strings.ReplaceAll(args[i], "/", "_"))
			switch word {
			case "-web-config":
				write(filled[i], "{}\n")
			case "-accept":
				write(filled[i], "syscall main.load\n")
			}
		case pidExample.MatchString(word):
			filled[i] = "1"
		case name == "why" && filepath.Ext(word) == ".txt": // One of several tracebacks to compare.
			write(word, "goroutine 1 [sleep]:\nmain.main()\n\t/src/main.go:4 +0x1\n\n"+
				"goroutine 2 [chan receive]:\nmain.work()\n\t/src/main.go:9 +0x1\ncreated by main.main\n\t/src/main.go:3 +0x1\n")
		case word[0] != '-' && r.inputs[name] != "":
			filled[i] = filepath.Base(word)
			write(filled[i], r.inputs[name])
		}
	}
	// Of a flag that is given twice, both values are checked and the last counts.
	if r.help[name]["duration"] && name != "run" {
		filled = append(filled, "-duration", "300ms")
	}
	if r.help[name]["listen"] {
		filled = append(filled, "-listen", "127.0.0.1:0")
	}
	return filled
}

func (r rehearsal) try(t *testing.T, args []string) {
	t.Helper()
	dir := t.TempDir()
	args = r.fill(t, dir, args)
	t.Logf("as vtdiag %q", args)
	cmd := beside(t, r.target, slices.Concat([]string{"env", "-C", dir, testtarget.CLI(t)}, args)...)
	cmd.Stdin = strings.NewReader(r.inputs[args[0]])
	b := inBackground(t, cmd)
	if args[0] == "serve" {
		b.await(t, "vtdiag: ") // It prints its address, or an error.
		// nsenter passes on no signal.
		for _, child := range testtarget.Children(t, cmd.Process.Pid) {
			_ = syscall.Kill(child, syscall.SIGTERM) // It has already ended if it failed.
		}
	}
	b.wait(t)
}

func TestDocsCommandsRun(t *testing.T) {
	t.Parallel()
	r := newRehearsal(t)
	tried := map[string]bool{}
	for _, shown := range shownCommands(readManual(t)) {
		for _, args := range variants(shown.args) {
			line := strings.Join(args, " ")
			if !tried[line] && args[0] != "top" { // Top needs a terminal.
				tried[line] = true
				t.Run(strings.ReplaceAll(shown.String()+" "+line, "/", "_"), func(t *testing.T) {
					t.Parallel()
					r.try(t, args)
				})
			}
		}
	}
	if len(tried) < len(r.help) {
		t.Errorf("found only these commands: %v", tried)
	}
}
