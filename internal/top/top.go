// Package top shows a process's findings, carriers, threads, pins and waits on a terminal, while they change.
//
// It is a Bubble Tea program. A monitor watches the process (monitor.go), and about once a second gives
// a snapshot (snapshot.go). The model keeps the latest, with the state of the screen (model.go, live.go).
// Keys change the model (keys.go), and the view draws it (view.go) as gauges and a table, or in a pager.
// Whatever can wait for a process runs as a job on a goroutine of its own, so the keys always work.
package top

import (
	"cmp"
	"context"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	framesPerSecond = 20
	// joinTimeout is how long Run waits for its jobs. One that reads a process which
	// hangs on a file system cannot be cancelled, and must not keep the user from quitting.
	joinTimeout = 3 * time.Second
)

// Options say what to show, and how.
type Options struct {
	// PID is the process to watch. Zero lets the user choose from a list.
	PID int
	// Watching gives the threshold, the application's code, and the pins to ignore.
	Watching watch.Options
	Color    bool
}

// An Ending tells of a process that has exited, or now runs a program that cannot be read.
type Ending struct {
	PID int
	// Findings are those that held last.
	Findings []dump.Finding
}

// Run takes over the terminal until the user quits, ctx is done or the process
// ends. Only the last gives an Ending. It saves dumps in the working directory.
func Run(ctx context.Context, opts Options) (*Ending, error) {
	return run(ctx, opts, tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond))
}

func run(ctx context.Context, opts Options, terminal ...tea.ProgramOption) (*Ending, error) {
	ctx, cancel := context.WithCancel(ctx)
	var program *tea.Program
	var jobs sync.WaitGroup
	// Jobs are not Bubble Tea's commands, because it never waits for those.
	m := newModel(ctx, opts, func(work job) {
		jobs.Go(func() { program.Send(work()) })
	})
	program = tea.NewProgram(m, terminal...)
	stopQuitting := context.AfterFunc(ctx, program.Quit)
	_, err := program.Run()
	stopQuitting()
	cancel()

	joining, stopJoining := context.WithTimeout(context.WithoutCancel(ctx), joinTimeout)
	defer stopJoining()
	pace.Join(joining, &jobs)
	return m.ending, cmp.Or(m.err, err)
}
