//go:build unix

package demo

import "sync"

const balanceRequests = 100

type account struct {
	mu    sync.Mutex
	cents int
}

// startDeadlock starts two transfers in opposite directions, and then requests that wait behind them.
func startDeadlock() {
	savings, checking := new(account), new(account)
	var approved sync.WaitGroup
	approved.Add(2)
	// Each transfer waits here for the other, so that what is a matter of luck in production happens every time.
	approve := func() {
		approved.Done()
		approved.Wait()
	}
	go transfer(savings, checking, 500, approve)
	go transfer(checking, savings, 200, approve)
	approved.Wait()
	for range balanceRequests {
		go savings.balance()
	}
}

// transfer locks the accounts in the order of its arguments, which is the fault.
func transfer(from, to *account, cents int, approve func()) {
	from.mu.Lock()
	defer from.mu.Unlock()
	approve()
	to.mu.Lock()
	defer to.mu.Unlock()
	from.cents -= cents
	to.cents += cents
}

func (a *account) balance() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.cents
}
