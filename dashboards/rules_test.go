package dashboards_test

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestRulesPassPromtool(t *testing.T) {
	promtool(t, nil, "check", "rules", "--lint-fatal", "alerts.yml")
	promtool(t, nil, "test", "rules", "alerts_test.yml")
}

func TestEveryAlertHasTestsAndARunbook(t *testing.T) {
	rules, tests := readFile(t, "alerts.yml"), readFile(t, "alerts_test.yml")
	runbooks := readFile(t, "../docs/alerts.md")
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(rules, -1)
	if len(alerts) == 0 {
		t.Fatal("no alerts found")
	}
	for _, alert := range alerts {
		name := alert[1]
		if !regexp.MustCompile(`alertname: ` + name + `\s+eval_time: \w+\s+exp_alerts:\s+- `).MatchString(tests) {
			t.Errorf("no test in which %s fires", name)
		}
		if !regexp.MustCompile(`alertname: ` + name + `, eval_time: \w+, exp_alerts: \[\]`).MatchString(tests) {
			t.Errorf("no test in which %s stays quiet", name)
		}
		if !strings.Contains(runbooks, "\n## "+name+"\n") ||
			!strings.Contains(rules, "docs/alerts.md#"+strings.ToLower(name)+"\n") {
			t.Errorf("%s has no runbook, or no link to it", name)
		}
	}
}

// promtool fails the test if the tool has anything to object to.
func promtool(t *testing.T, stdin io.Reader, args ...string) {
	t.Helper()
	cmd := exec.Command(program(t, "promtool"), args...)
	cmd.Stdin = stdin
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %v\n%s", cmd, err, output)
	}
}

func program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		testtarget.Skip(t, name+" is not installed; .ci/install installs it")
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}
