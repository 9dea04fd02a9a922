//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A terminal is a tmux server of its own, whose one window runs a command.
type terminal struct {
	t *testing.T
	// dir is the command's working directory, and own has the terminal's files.
	dir, own string
}

// inTerminal has the command leave its pid, and compares the terminal's modes before and after.
const inTerminal = `own=$1; shift; before=$(stty -g)
sh -c 'echo $$ >"$0/pid"; exec "$@"' "$own" "$@"; status=$?
[ "$(stty -g)" = "$before" ] && echo "modes kept, status $status"; exec cat`

func openTerminal(t *testing.T, argv ...string) terminal {
	t.Helper()
	need(t, "tmux", "-V")
	term := terminal{t, t.TempDir(), t.TempDir()}
	t.Cleanup(func() { _ = term.client("kill-server").Run() })
	session := []string{"new-session", "-d", "-x", "80", "-y", "24", "-c", term.dir}
	term.tmux(slices.Concat(session, []string{"sh", "-c", inTerminal, "sh", term.own}, argv)...)
	return term
}

func openTop(t *testing.T, p *testtarget.Process) terminal {
	t.Helper()
	return openTerminal(t, "env", "-u", "NO_COLOR", testtarget.CLI(t), "top", pid(p))
}

// client has no context, since a test's own is done before its cleanup. The
// socket's path is relative, since it must be short.
func (term terminal) client(args ...string) *exec.Cmd {
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", "socket"}, args...)...)
	cmd.Dir = term.own
	return cmd
}

func (term terminal) tmux(args ...string) string {
	term.t.Helper()
	return run(term.t, term.client(args...)).output(term.t)
}

func (term terminal) press(keys ...string) {
	term.t.Helper()
	term.tmux(append([]string{"send-keys"}, keys...)...)
}

// await returns the first screen that matches all the patterns.
func (term terminal) await(patterns ...string) string {
	term.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		screen := term.tmux("capture-pane", "-p")
		missing := slices.IndexFunc(patterns, func(p string) bool {
			return !regexp.MustCompile("(?m)" + p).MatchString(screen)
		})
		if missing < 0 {
			return screen
		}
		if time.Now().After(deadline) {
			term.t.Fatalf("the screen lacks %q:\n%s", patterns[missing], screen)
		}
	}
}

func (term terminal) hasEmphasis() bool {
	term.t.Helper()
	return strings.Contains(term.tmux("capture-pane", "-p", "-e"), "\x1b[")
}

func (term terminal) wantRestored(status int) (screen string) {
	term.t.Helper()
	screen = term.await(fmt.Sprintf("^modes kept, status %d$", status))
	flags := term.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}")
	wantEqual(term.t, "alternate screen and cursor", flags, "0 1\n")
	return screen
}

func TestTopShowsTasksSitesAndStacks(t *testing.T) {
	t.Parallel()
	term := openTop(t, testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "mixed"))
	term.await(`3 cgo .* 1 locked .* 2 syscall .* 1 running`, `limit of 10,000`, `\[Tasks 7\]`, `^ +\d+ +running`)
	wantEqual(t, "emphasis", term.hasEmphasis(), true)

	term.press("/", "emptypipe", "Enter")
	term.await(`\[Tasks 2 of 7\]`, `^> .* syscall .*readEmptyPipe`)
	term.press("Enter")
	term.await(`^Blocked on: read pipe`, `^  > main\.readEmptyPipe +sites\.go:\d+`)
	term.press("Enter", "Tab", "Right")
	term.await(`\[Sites 3\]`, `PINS↓.*\n> .* cgo .*\n.* syscall .*\n.* locked `)
	term.press("r")
	term.await(`PINS↑.*\n> .* locked `)

	term.tmux("resize-window", "-x", "40", "-y", "10")
	term.await(`\A(.{0,40}\n){9}.*q quit\n\z`, `^> .* locked `)
	term.tmux("resize-window", "-x", "120", "-y", "40")
	term.await(`\Avtdiag top.{110}\n(.*\n){38}.*q quit\n\z`)
	term.press("q")
	term.wantRestored(0)
}

func TestTopPausesSavesAndOutlivesItsProcess(t *testing.T) {
	t.Parallel()
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "fifo-leak", t.TempDir())
	term := openTop(t, p)
	term.await(`^(critical|warning) pin-hotspot: \d+ tasks`)
	term.press("p")
	paused := term.await(`PAUSED`, `p go on`)
	// A second top, started later, is the clock: once it has shown two updates, the first has had one to hide.
	tasks := regexp.MustCompile(`\[Tasks [1-9]\d*\]`)
	control := openTop(t, p)
	for range 2 {
		before := tasks.FindString(control.await(tasks.String()))
		testtarget.Await(t, "an update", func() bool { return tasks.FindString(control.await()) != before })
	}
	wantEqual(t, "the paused screen", term.await(), paused)

	term.press("s")
	saved := regexp.MustCompile(`Saved (\S+)`).FindStringSubmatch(term.await(`^Saved \S+\.json`))
	name := filepath.Join(term.dir, saved[1])
	wantEqual(t, "the saved pid", decode(t, readFile(t, name)).Process.PID, p.PID)
	info, err := os.Stat(name)
	check(t, err)
	wantEqual(t, "mode", info.Mode(), 0o600)

	term.press("p")
	testtarget.Await(t, "the view to go on", func() bool {
		return tasks.FindString(term.await(`p pause`)) != tasks.FindString(paused)
	})
	p.Stop(t)
	wantPhrases(t, "the last screen", term.wantRestored(0), "process "+pid(p)+" has ended", "pin-hotspot")
}

func TestTopRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	p := start(t, "pinned", "1")
	term := openTop(t, p)
	term.await(`\[Tasks 1\]`)
	term.press("/", "C-c")
	term.wantRestored(0)

	term = openTop(t, p)
	term.await(`\[Tasks 1\]`)
	top, err := strconv.Atoi(strings.TrimSpace(readFile(t, filepath.Join(term.own, "pid"))))
	check(t, err)
	check(t, syscall.Kill(top, syscall.SIGTERM))
	term.wantRestored(0)

	p.Stop(t)
	wantPhrases(t, "the screen", openTop(t, p).wantRestored(statusFailed), "vtdiag: process "+pid(p))
}

func TestTopNeedsATerminal(t *testing.T) {
	run(t, vtdiag(t, "top", pid(start(t, "idle")))).wantError(t, statusFailed, "needs a terminal")
}

// The list has every process, so this runs in a pid namespace.
func TestTopListsProcessesAndKeepsTheirTextText(t *testing.T) {
	t.Parallel()
	p := testtarget.StartUnder(t, isolated(t, testtarget.Build(t, testtarget.Options{}), "hostile", t.TempDir()))
	term := openTerminal(t, beside(t, p, "env", "NO_COLOR=1", testtarget.CLI(t), "top").Args...)
	term.await(`Processes: 1\b`, `^> +1 +go `)
	term.press("Enter")
	term.await(`^info pin-hotspot: 10 tasks`, `\[Tasks 10\]`)
	wantEqual(t, "emphasis", term.hasEmphasis(), false)
	term.press("Enter")
	term.await(`\Avtdiag top.*\nTask: `, regexp.QuoteMeta(`evil\x1b[2J\x1b]0;title\a\r\nforged`))
	term.press("Enter", "Escape")
	term.await(`Processes: 1\b`)
	term.press("q")
	term.wantRestored(0)
}

func TestTopShowsAStarvedJVMEvenWhileItIsStopped(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "starved")
		term := openTop(t, p)
		term.await(`^critical carrier-starvation: `, ` 2 class-init`, `\[Tasks 2\]`)

		suspend(t, p)
		term.press("s")
		term.await(`^Saved vtdiag-`)
		term.press("Enter")
		term.await(`^Pinned: class-init`, `^Site: Target\.takeLock`)
		term.press("q")
		term.wantRestored(0)
	})
}
