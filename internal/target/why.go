package target

import (
	"context"
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// lookInterval is the time from the end of the first look to the start of the second.
	lookInterval = time.Second
	// leakTime bounds the search of the heap.
	leakTime = 10 * time.Second
)

// Why opens process pid, and returns what [DumpOptions.Examine] does.
func (o DumpOptions) Why(ctx context.Context, pid int, progress func(step string)) (d *dump.Dump, err error) {
	err = With(pid, func(program Program) error {
		d, err = o.Examine(ctx, program, progress)
		return err
	})
	return d, err
}

// Examine looks at every task of a program twice, a second apart, and diagnoses what has stood still.
// It looks for the holders of locks and pools only if one of those is a suspect, and likewise for leaks.
//
// The dump has every task, whatever o.All says. progress, unless it is nil, is told of each step as it begins.
func (o DumpOptions) Examine(ctx context.Context, program Program, progress func(step string)) (*dump.Dump, error) {
	if progress == nil {
		progress = func(string) {}
	}
	series := NewSeries(program)
	look, err := lookTwice(ctx, series, progress)
	if err != nil {
		return nil, err
	}
	// What the two looks have shown is worth having even if a search fails, above all of a process that has now died.
	if diagnose.HasSuspect(look.Dump) {
		if err := series.FindHolders(ctx, progress); err != nil {
			look.Notes = append(look.Notes, fmt.Sprintf("The search for holders did not finish: %v.", err))
		}
	}
	progress("Looking for leaks")
	if err := series.FindLeaks(ctx, leakTime); err != nil {
		look.Notes = append(look.Notes, fmt.Sprintf("The search for leaks did not finish: %v.", err))
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	o.All = true
	o.Apply(look.Dump)
	return look.Dump, nil
}

// lookTwice returns the second of two looks, compared with the first.
func lookTwice(ctx context.Context, series *Series, progress func(step string)) (*snapshot.Look, error) {
	progress("Reading every task")
	if _, err := series.Look(ctx, 0); err != nil {
		return nil, err
	}
	progress("Waiting to see what moves")
	end := time.Now().Add(lookInterval)
	if err := series.WatchCarriers(ctx, lookInterval); err != nil {
		return nil, err
	}
	if !pace.Sleep(ctx, time.Until(end)) {
		return nil, context.Cause(ctx)
	}
	progress("Reading every task again")
	return series.Look(ctx, lookInterval)
}
