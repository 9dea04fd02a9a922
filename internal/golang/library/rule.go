package library

import (
	"math"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A Wait is what a goroutine waits for in a library. It has a pool, a socket, a peer or a dial.
type Wait struct {
	Kind   dump.WaitKind
	Detail string
	// Pool is the address of a pool, or the number of a limiter.
	Pool uint64
	// Socket is the descriptor of the connection to a server. Peer names the server if there is none yet.
	Socket *int
	Peer   string
	// Dial, if set, is the address of a request for a connection, which another goroutine serves.
	// The wait is then that one's: see [Reader.Dial].
	Dial uint64
}

// A Rule recognises the wait of a goroutine that is parked in one function of a library.
// It has a Pool, or IsIdle, or else is for [Reader.Wait].
type Rule struct {
	Function string
	// Pool is set if the goroutine waits for the function's receiver, which is a pool of this kind.
	Pool *PoolKind
	// IsIdle says that the goroutine serves a connection for others, who are the ones that wait for an answer.
	IsIdle bool

	// parkedIn is the wait that the runtime sees, and depth how many calls may lie above the function's.
	parkedIn dump.WaitKind
	depth    int
	read     func(r *Reader, s *Stack) (Wait, bool)
}

const anyDepth = math.MaxInt

var rules = slices.Concat(httpRules(), grpcRules, []*Rule{sqlRule, weightedRule, limiterRule})

// RuleFor returns the rule for a goroutine with this stack and wait, or nil.
func RuleFor(stack events.Stack, parkedIn dump.WaitKind) *Rule {
	for _, rule := range rules {
		if rule.parkedIn != parkedIn {
			continue
		}
		if i := indexOf(stack, rule.Function); i >= 0 && i <= rule.depth {
			return rule
		}
	}
	return nil
}

func indexOf(stack events.Stack, function string) int {
	return slices.IndexFunc(stack, func(f events.Frame) bool { return f.Function == function })
}

// Wait reads the wait of a goroutine to which a rule applies.
func (r *Reader) Wait(rule *Rule, s *Stack) (Wait, bool) { return rule.read(r, s) }
