package pace

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestABudgetHoldsItsShareUpToItsLongestPeriod(t *testing.T) {
	const cost, length = 10 * time.Millisecond, 100 * time.Second
	for budget, want := range map[Budget]int{
		{Share: 0.01}: 100,
		{Share: 0.01, MaxPeriod: 250 * time.Millisecond}: 400,
	} {
		synctest.Test(t, func(t *testing.T) {
			runs := 0
			for start := time.Now(); time.Since(start) < length; time.Sleep(time.Millisecond) {
				budget.Run(func() {
					runs++
					time.Sleep(cost)
				})
			}
			if runs != want {
				t.Errorf("%+v allowed %d runs, want %d", budget, runs, want)
			}
		})
	}
}
