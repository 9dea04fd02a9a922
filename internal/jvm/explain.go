//go:build linux

package jvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// Explain works in four steps:
//
//  1. The waits of the dump become questions, one for each object and kind of wait, with a few of its waiters.
//  2. A second census finds those waiters again, and gathers clues to holders that no object names (search.go).
//  3. Each question is answered in one attempt: the waiters must still wait as the dump says, and lead to the
//     object, which leads to its holders (holders.go, pools.go). That is repeated for a moment. A holder counts
//     only if it is in every answer. A lock that changes hands meanwhile is advancing, whatever the marks said.
//  4. The answers go into the dump (answers.go). A join becomes a group of its own, since it has a holder of its own.

const (
	// maxQuestions bounds the locks and pools that are examined, and again the joins.
	maxQuestions = 1024
	// Each question is answered up to maxRounds times, a pause apart. After watchTime, twice is enough.
	maxRounds, roundPause, watchTime = 8, 25 * time.Millisecond, 500 * time.Millisecond
)

// A topic is what the waits that have the same holders have in common.
type topic struct {
	kind   dump.WaitKind
	object string
	// joiner is set in place of the object for a join.
	joiner uint64
}

// A question asks who holds what some tasks wait for.
type question struct {
	topic
	detail  string
	waiting int
	// waiters are a few of those tasks.
	waiters []waiter

	// answer is what all answers so far agree on.
	answer
	answers     int
	isAdvancing bool
	// wasCutShort says that tasks which were not searched may be holders.
	wasCutShort bool
	// shareFault names a field that the search for those lacked.
	shareFault error
}

type waiter struct {
	id    uint64
	stack events.Stack
}

// An answer is one reading of a lock or a pool.
type answer struct {
	holders []dump.Holder
	// owner differs between two answers only if a lock has changed hands.
	owner hotspot.Owner
	// endedOwner is the id of a thread that has ended, and still holds the lock.
	endedOwner uint64
	pool       *dump.Pool

	// These say why there is no answer. A holder is unknown if it was caught while it mounted or unmounted.
	fault                     error
	hasLostWaiters, isUnknown bool
}

// Explain adds to d, the dump of the latest look, the holders of what its tasks wait for, and the pools.
func (p *Process) Explain(ctx context.Context, d *dump.Dump) error {
	questions := questionsOf(d)
	if len(questions) == 0 {
		return nil
	}
	r, failures := p.newReader(false), p.kernel.TrackFailures()
	s := newSearch(d, questions)
	err := s.run(ctx, r)
	if err == nil {
		err = r.answerAll(ctx, questions, s)
	}
	if errors.Is(err, errPaused) {
		d.Notes = append(d.Notes, "The holders of locks could not be read, since "+err.Error()+".")
		return nil
	}
	if err := p.explain(cmp.Or(err, failures.Err())); err != nil {
		return err
	}
	addAnswers(d, questions)
	return nil
}

// topicOf returns the topic of a task's wait, which may be nil, if that can have holders.
func topicOf(w *dump.Wait, task uint64) (t topic, ok bool) {
	switch {
	case w == nil:
		return topic{}, false
	case w.Kind == dump.WaitJoin:
		return topic{kind: w.Kind, joiner: task}, w.Detail == java.ThreadJoin || w.Detail == java.FutureJoin
	default:
		return topic{kind: w.Kind, object: w.Object}, w.Object != "" && cause{kind: w.Kind}.groupsByObject()
	}
}

// questionsOf returns the questions that d raises, those with the most waiters first. It notes if there are too many.
func questionsOf(d *dump.Dump) []*question {
	byTopic := map[topic]*question{}
	var joins []*question
	groups := slices.Clone(d.Groups())
	// A task that has waited throughout is the most likely to be found again. Among many joins, the rare ones matter.
	slices.SortStableFunc(groups, func(a, b dump.Group) int {
		return cmp.Or(cmp.Compare(rankOf(a.Task.Wait), rankOf(b.Task.Wait)), cmp.Compare(len(a.IDs), len(b.IDs)))
	})
	for _, g := range groups {
		for _, id := range g.IDs {
			t, ok := topicOf(g.Task.Wait, id)
			if !ok || (t.joiner != 0 && len(joins) == maxQuestions) {
				break
			}
			q := cmp.Or(byTopic[t], &question{topic: t, detail: g.Task.Wait.Detail})
			if t.joiner != 0 {
				joins = append(joins, q)
			} else {
				byTopic[t] = q
			}
			q.waiting++
			if len(q.waiters) < maxWitnesses {
				q.waiters = append(q.waiters, waiter{id, g.Task.Stack})
			}
		}
	}
	questions := slices.SortedFunc(maps.Values(byTopic), func(a, b *question) int {
		return cmp.Or(cmp.Compare(b.waiting, a.waiting), cmp.Compare(a.waiters[0].id, b.waiters[0].id))
	})
	if len(questions) > maxQuestions {
		d.Notes = append(d.Notes, fmt.Sprintf("Tasks wait for %s locks. Only the %s with the most waiters were examined.",
			printable.Number(len(questions)), printable.Number(maxQuestions)))
		questions = questions[:maxQuestions]
	}
	return append(questions, joins...)
}

func rankOf(w *dump.Wait) int {
	if w != nil && w.Unchanged {
		return 0
	}
	return 1
}

// answerAll answers each question several times.
func (r *reader) answerAll(ctx context.Context, questions []*question, s *search) error {
	start := time.Now()
	for round := 0; round < maxRounds && (round < 2 || time.Since(start) < watchTime); round++ {
		if round > 0 && !pace.Sleep(ctx, roundPause) {
			return context.Cause(ctx)
		}
		for _, q := range questions {
			var a answer
			err := r.steadily(ctx, func() {
				a = r.answer(q, s)
				if fault := r.TakeFault(); fault != nil {
					a = answer{fault: fault}
				}
			})
			if err != nil {
				return err
			}
			q.take(a)
		}
	}
	return s.findShareHolders(ctx, r, questions)
}

// take keeps of the answers so far what a new one confirms.
func (q *question) take(a answer) {
	if a.fault != nil || a.hasLostWaiters || a.isUnknown {
		q.fault, q.isAdvancing = cmp.Or(a.fault, q.fault), q.isAdvancing || a.hasLostWaiters
		return
	}
	if q.answers > 0 {
		q.isAdvancing = q.isAdvancing || a.owner != q.owner
		a.holders = slices.DeleteFunc(a.holders, func(h dump.Holder) bool { return !hasHolder(q.holders, h.Task) })
	}
	q.answer = a
	q.answers++
}

func hasHolder(holders []dump.Holder, task uint64) bool {
	return slices.ContainsFunc(holders, func(h dump.Holder) bool { return h.Task == task })
}
