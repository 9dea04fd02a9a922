package diagnose_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The fixtures are made by TestRecordTwoLooks.
func TestEachFixtureOfTwoLooksGetsItsScenariosDiagnosis(t *testing.T) {
	const javaDeadlock = "critical deadlock Hangs.bothLocks, culprits 2, affected 100"
	for name, findings := range map[string][]string{
		"go-lock-order":     {"critical deadlock main.moveBox, culprits 2, affected 30"},
		"go-read-twice":     {"critical deadlock main.raisePrice, culprits elsewhere, culprits 1, affected 30"},
		"go-lock-forgotten": {"critical stuck-lock, affected 30"},
		"go-log-pipe":       {"critical stuck-lock main.logRequest, culprits 1, affected 30"},
		"go-chain":          {"critical stuck-lock main.park, culprits 1, affected 31"},
		"go-sql-nested":     {"critical pool-exhausted main.listOrders, culprits 4, affected 30"},
		"go-sql-timeouts":   {"warning pool-exhausted main.park, culprits 4, affected 30"},
		"go-none":           {"info stuck-lock main.park, culprits 1, affected 1", "info pool-exhausted, affected 298"},

		"jdk21-deadlock-locks": {javaDeadlock},
		"jdk25-deadlock-locks": {javaDeadlock},
		"jdk21-slow-cache":     {"critical carrier-starvation Incidents.fetchPrice, culprits 1, affected 20"},
		"jdk25-slow-cache":     {"critical stuck-lock Incidents.fetchPrice, culprits 1, affected 20"},
		"jdk21-busy-locks":     nil,
		"jdk25-busy-locks":     nil,
	} {
		if diff := cmp.Diff(findings, describe(readFixture(t, name+".why.json"))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
