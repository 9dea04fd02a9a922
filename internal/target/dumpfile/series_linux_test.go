package dumpfile_test

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/target/dumpfile"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// compareFiles returns the series of some files, which are named a, b, c and so on.
func compareFiles(files ...string) (*dump.Dump, error) {
	var series dumpfile.Series
	for i, text := range files {
		if err := series.Read(string(rune('a'+i)), strings.NewReader(text)); err != nil {
			return nil, err
		}
	}
	return series.Dump()
}

// seriesReport returns the report on some files, and checks that their JSON gives the same.
func seriesReport(t *testing.T, files ...string) string {
	t.Helper()
	d, err := compareFiles(files...)
	if err != nil {
		t.Fatal(err)
	}
	var report, stored, again bytes.Buffer
	_, _ = d.WriteReport(&report, dump.TextOptions{}), d.WriteJSON(&stored)
	if d, err = compareFiles(stored.String()); err != nil {
		t.Fatal(err)
	}
	_ = d.WriteReport(&again, dump.TextOptions{})
	if again.String() != report.String() {
		t.Errorf("the report is\n%s\nand that of its JSON\n%s", &report, &again)
	}
	return report.String()
}

func TestSeveralTracebacksAreLooks(t *testing.T) {
	t.Parallel()
	binary := testtarget.Build(t, testtarget.Options{})
	p := testtarget.Start(t, binary, "relay")
	var busy, still []string
	for range 3 {
		p.Step(t)
		busy = append(busy, p.Traceback(t))
	}
	for range 3 {
		still = append(still, p.Traceback(t))
	}
	other := testtarget.Start(t, binary, "hang-none").Traceback(t)

	aged := func(text string, minutes int) string {
		waits := regexp.MustCompile(`\[(sync\.Mutex\.Lock|chan receive)\]`)
		return waits.ReplaceAllString(text, fmt.Sprintf("[$1, %d minutes]", minutes))
	}
	const (
		recovered = "http: panic serving\ngoroutine 9000 [running]:\nmain.handle()\n\t/src/main.go:1 +0x1\n\n"
		stuck     = "warning stuck-lock: 20 tasks wait"
		growth    = "info task-growth: Tasks in main.leftBehind"
	)
	crash := "SIGQUIT: quit\n\n" + still[2]
	cut := still[2][:strings.LastIndex(still[2], "\ncreated by")-30]

	for name, c := range map[string]struct{ files, want, unwanted []string }{
		"still": {still, []string{stuck, "The same 20 tasks", "in 3 dumps", "back at a busy lock"}, []string{growth}},
		"busy": {
			busy, []string{growth, "40 → 80 → 120", "of the 40 in the first dump, 40 are", "waiters come and go"},
			[]string{"stuck-lock"},
		},
		"one file":       {[]string{strings.Join(still, "\n")}, []string{stuck, "in 3 dumps"}, []string{"-nth"}},
		"hung meanwhile": {[]string{busy[1], still[0], still[1]}, []string{"info stuck-lock", "hung since"}, []string{stuck}},
		"old waits":      {[]string{aged(still[0], 5), aged(still[1], 6)}, []string{"critical stuck-lock"}, nil},
		"newest first":   {[]string{aged(busy[2], 2), aged(busy[1], 1)}, []string{"in reverse", "80 → 120"}, nil},
		"a hang that has ended": {
			[]string{aged(busy[0], 5), busy[1]}, []string{"By itself, a has a critical stuck-lock"}, nil,
		},
		"panics between": {
			[]string{still[0] + "\n" + recovered + still[1] + "\n" + recovered},
			[]string{stuck, "Of the 4 dumps in a, 2 from number 1 to 3"}, nil,
		},
		"only panics":     {[]string{recovered + recovered}, []string{"once", "has 2 dumps"}, nil},
		"a crash at last": {[]string{still[0], crash}, []string{stuck, "in 2 dumps"}, nil},
		"two crashes":     {[]string{crash + "\n" + crash}, []string{"once", "has 2 dumps"}, []string{stuck}},
		"too many": {
			[]string{strings.Repeat(still[0]+"\n", 12)}, []string{"in 10 dumps", "from number 3 to 12"}, nil,
		},
	} {
		report := seriesReport(t, c.files...)
		for _, phrase := range c.want {
			if !strings.Contains(report, phrase) {
				t.Errorf("%s: the report lacks %q:\n%s", name, phrase, report)
			}
		}
		for _, phrase := range c.unwanted {
			if strings.Contains(report, phrase) {
				t.Errorf("%s: the report has %q:\n%s", name, phrase, report)
			}
		}
	}

	for want, files := range map[string][]string{
		"the process ended with the first": {crash, crash},
		"started in different places":      {still[0], strings.ReplaceAll(other, "created by main.", "created by other.")},
		"only lone traces":                 {still[0], recovered},
		"a part of it is missing":          {still[0], cut},
		"more than 10 dumps":               {strings.Repeat(still[0]+"\n", 10), still[1]},
	} {
		if _, err := compareFiles(files...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAThreadsCPUTimeTellsRunsApart(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/java/jdk17-print.txt")
	if err != nil {
		t.Fatal(err)
	}
	earlier, later := string(text), strings.ReplaceAll(string(text), " cpu=", " cpu=9000")
	if report := seriesReport(t, earlier, later); !strings.Contains(report, "critical deadlock") {
		t.Errorf("got\n%s", report)
	}
	if _, err := compareFiles(later, earlier); err == nil || !strings.Contains(err.Error(), "less CPU time") {
		t.Errorf("got %v", err)
	}
}
