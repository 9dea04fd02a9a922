package target

import (
	"context"
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// lookInterval is the time from the end of the first look to the start of the second.
const lookInterval = time.Second

// Why opens process pid, and returns what [DumpOptions.Examine] does.
func (o DumpOptions) Why(ctx context.Context, pid int, progress func(step string)) (d *dump.Dump, err error) {
	err = With(pid, func(program Program) error {
		d, err = o.Examine(ctx, program, progress)
		return err
	})
	return d, err
}

// Examine looks at every task of a program twice, a second apart, and diagnoses what has stood still.
// It looks for the holders of locks and pools only if one of those is a suspect.
//
// The dump has every task, whatever o.All says. progress, unless it is nil, is told of each step as it begins.
func (o DumpOptions) Examine(ctx context.Context, program Program, progress func(step string)) (*dump.Dump, error) {
	if progress == nil {
		progress = func(string) {}
	}
	look, err := lookTwice(ctx, program, progress)
	if err != nil {
		return nil, err
	}
	err = findHolders(ctx, program, look, progress)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		// What the two looks have shown is still worth having, above all of a process that has now died.
		look.Notes = append(look.Notes, fmt.Sprintf("The search for holders did not finish: %v.", err))
	}
	o.All = true
	o.Apply(look.Dump)
	return look.Dump, nil
}

// findHolders adds the holders of locks and pools to a look, if one of those is a suspect.
// Before any of them is blamed, a third look confirms that nothing has moved meanwhile.
func findHolders(ctx context.Context, program Program, look *snapshot.Look, progress func(step string)) error {
	if !diagnose.HasSuspect(look.Dump) {
		return nil
	}
	progress("Finding who holds what")
	err := program.Explain(ctx, look.Dump)
	if err != nil || look.Stopped || !diagnose.BlamesHolder(look.Dump) {
		return err
	}
	progress("Confirming the holders")
	third, err := program.Look(ctx)
	if err == nil {
		snapshot.Confirm(look, third)
	}
	return err
}

// lookTwice returns the second of two looks, compared with the first.
func lookTwice(ctx context.Context, program Program, progress func(step string)) (*snapshot.Look, error) {
	progress("Reading every task")
	first, err := program.Look(ctx)
	if err != nil {
		return nil, err
	}
	wasStopped := isStopped(first.Process.PID)
	progress("Waiting to see what moves")
	measured, err := measureCPU(ctx, program, first.Dump, lookInterval)
	if err != nil {
		return nil, err
	}
	progress("Reading every task again")
	second, err := program.Look(ctx)
	if err != nil {
		return nil, err
	}
	second.Stopped = wasStopped && isStopped(first.Process.PID)
	if !second.Stopped {
		second.CPU, second.Notes = measured.cpu, append(second.Notes, measured.notes...)
		snapshot.Compare(first, second, lookInterval)
	}
	return second, nil
}
