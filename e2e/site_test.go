//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

const (
	bankDriver  = "example.com/driver/v5."
	bankBilling = "example.com/billing.v2"
)

// startBank starts testdata/bank, and waits until its 29 calls of the driver have blocked.
func startBank(t *testing.T, opts testtarget.Options, crowd string) *testtarget.Process {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bank")
	opts.NoCgo = true
	build := testtarget.GoCommand(t, opts, "build", "-trimpath", "-ldflags=-s -w", "-o", path)
	build.Dir = filepath.Join("testdata", "bank")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	p := startBinary(t, path, crowd)
	p.Settle(t, 0)
	return p
}

// sitesAndVias counts the pins of d by "site via function".
func sitesAndVias(d *dump.Dump) map[string]int {
	counts := map[string]int{}
	for _, task := range d.Tasks {
		if task.Pin != nil {
			counts[strings.TrimSuffix(task.Pin.Site.Function+" via "+task.Pin.Via, " via ")]++
		}
	}
	return counts
}

// bankSites returns the right answer for testdata/bank.
func bankSites() map[string]int {
	return map[string]int{
		"main.refund via " + bankDriver + "Exec":        12,
		"main.checkout via " + bankBilling + ".Charge":  11,
		"main.export via " + bankDriver + "ExecContext": 3,
		"main.backup via " + bankDriver + "ExecContext": 2,
		bankDriver + "read":                             1, // Its parent has left the driver.
	}
}

// dumpAsJSON is for any source of a dump, which need not name its carriers.
func dumpAsJSON(t *testing.T, args ...string) *dump.Dump {
	t.Helper()
	text := run(t, vtdiag(t, append([]string{"dump", "-format", "json"}, args...)...)).output(t)
	d, err := dump.ReadJSON(strings.NewReader(text))
	check(t, err)
	return d
}

func findingSites(d *dump.Dump) (sites []string) {
	for _, f := range d.Findings {
		sites = append(sites, f.Site)
	}
	return sites
}

func TestAppAndIgnoreServeAProcessAndItsSavedDump(t *testing.T) {
	t.Parallel()
	p, saved := startBank(t, testtarget.Options{}, "0"), filepath.Join(t.TempDir(), "dump.json")
	run(t, vtdiag(t, "dump", pid(p), "-format", "json", "-o", saved)).output(t)
	for _, source := range []string{pid(p), saved} {
		wantEqual(t, "findings", findingSites(dumpAsJSON(t, source)), []string{"main.refund", "main.checkout"})

		d := dumpAsJSON(t, source, "-app", bankBilling, "-app", "example.org/none")
		wantEqual(t, "findings with -app", findingSites(d), []string{"main.refund", bankBilling + ".Charge"})
		wantPhrases(t, "the message", d.Findings[1].Message, "in billing.v2.Charge (billing.go:7) via driver.Exec ")

		d = dumpAsJSON(t, source, "-ignore", `main\.refund`, "-ignore", `(nothing){1,2}`)
		wantEqual(t, "findings with -ignore", findingSites(d), []string{"main.checkout"})
		wantEqual(t, "tasks with -ignore", len(d.Tasks), 29-12)
		wantPhrases(t, "the notes", strings.Join(d.Notes, " "), "-ignore leaves out 12 pinned tasks")
	}
}

func TestATracebackAndAProfileNameTheCallersOfADriver(t *testing.T) {
	t.Parallel()
	p, dir := startBank(t, testtarget.Options{}, "0"), t.TempDir()
	profile := vtdiag(t, "profile", pid(p), "-duration", "300ms", "-app", bankBilling, "-o", dir+"/wall.folded")
	wantPhrases(t, "the profile", run(t, profile).output(t),
		"main.refund via driver.Exec\n", "billing.v2.Charge via driver.Exec\n")

	check(t, syscall.Kill(p.PID, syscall.SIGQUIT))
	_, traceback := p.Wait(t)
	log := filepath.Join(dir, "crash.log")
	check(t, os.WriteFile(log, []byte(traceback), 0o600))
	wantEqual(t, "sites", sitesAndVias(dumpAsJSON(t, log)), bankSites())
	wantPhrases(t, "the text", run(t, vtdiag(t, "dump", log)).output(t),
		"3 tasks pinned (syscall) in main.export (main.go:16) via driver.ExecContext\n", "> main.export ")
}

func TestAJVMAndItsThreadDumpsNameTheCallersOfADriver(t *testing.T) {
	t.Parallel()
	jdk, classes, dir := newestJDK(t), t.TempDir(), t.TempDir()
	run(t, command(t, jdk.Tool("javac"), "-d", classes, "-sourcepath", "testdata/jdbc",
		"testdata/jdbc/com/example/bank/Bank.java")).output(t)
	manifest := []string{"Main-Class: com.example.bank.Bank"}
	jar := testtarget.Jar(t, "bank.jar", manifest, testtarget.JarPart{Files: os.DirFS(classes)})
	fifo := filepath.Join(dir, "fifo")
	check(t, syscall.Mkfifo(fifo, 0o600))
	p := startBinary(t, jdk.Tool("java"), "-Dfifo="+fifo, "-Djdk.virtualThreadScheduler.parallelism=4", "-jar", jar)
	testtarget.Await(t, "both tasks to open the FIFO", func() bool {
		return strings.Count(dumpText(t, p), "blocked on openat "+fifo) == 2
	})

	printed, plain, json := filepath.Join(dir, "print"), filepath.Join(dir, "plain"), filepath.Join(dir, "json")
	jcmd := func(args ...string) string {
		return run(t, command(t, append([]string{jdk.Tool("jcmd"), pid(p)}, args...)...)).output(t)
	}
	check(t, os.WriteFile(printed, []byte(jcmd("Thread.print")), 0o600))
	jcmd("Thread.dump_to_file", plain)
	jcmd("Thread.dump_to_file", "-format=json", json)

	const refund = "com.example.bank.Bank.refund via org.pgish.Statement.execute"
	for _, source := range []string{pid(p), printed, plain, json} {
		wantEqual(t, "sites of "+source, sitesAndVias(dumpAsJSON(t, source)),
			map[string]int{refund: 1, "com.example.bank.Bank.checkout via com.acme.billing.Ledger.post": 1})
		wantEqual(t, "sites with -app of "+source, sitesAndVias(dumpAsJSON(t, source, "-app", "com.acme.")),
			map[string]int{refund: 1, "com.acme.billing.Ledger.post via org.pgish.Statement.execute": 1})
	}
}

func TestDumpOpensTheNewestEvidenceAndNeverWritesOverItsInput(t *testing.T) {
	t.Parallel()
	const older, newer = "vtdiag-evidence-20270101T000000Z-7-long-pin", "vtdiag-evidence-20270102T000000Z-9-long-pin"
	const content = `{"version":1,"process":{"runtime":"go","pid":9},"tasks":[]}`
	dir := t.TempDir()
	newest, link := filepath.Join(dir, newer+".json"), filepath.Join(t.TempDir(), "link")
	check(t, os.WriteFile(filepath.Join(dir, older+".json"), []byte(strings.ReplaceAll(content, "9", "7")), 0o600))
	check(t, os.WriteFile(newest, []byte(content), 0o600))
	check(t, os.Symlink(newest, link))
	d := dumpAsJSON(t, dir)
	wantEqual(t, "pid", d.Process.PID, 9)
	wantPhrases(t, "the notes", strings.Join(d.Notes, " "), newest)

	stdin, err := os.Open(newest)
	check(t, err)
	defer stdin.Close()
	for input, output := range map[string]string{newest: link, link: newest, dir: newest, "-": newest} {
		cmd := vtdiag(t, "dump", "-o", output, input)
		cmd.Stdin = stdin
		run(t, cmd).wantError(t, statusFailed, "is also the input")
		wantEqual(t, "the input", readFile(t, newest), content)
	}
}
