// Package top shows a process's findings, carriers, threads and pins on a
// terminal, while they change.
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
	// grace is how long a JVM is given to end its flight recording, once the
	// terminal is restored. That of one that hangs ends with its lease.
	grace = 3 * time.Second
)

// Options say what to show, and how.
type Options struct {
	// PID is the process to watch. Zero lets the user choose from a list.
	PID int
	// Watching gives the threshold, and the pins to ignore.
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
	ctx, cancel := context.WithCancel(ctx)
	m := newModel(ctx, opts)
	program := tea.NewProgram(m, tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond))
	stop := context.AfterFunc(ctx, program.Quit)
	_, err := program.Run()
	stop()
	cancel()
	m.jobs.wait()
	return m.ending, cmp.Or(m.err, err)
}

// jobs counts the commands that have something to clean up.
type jobs struct{ running sync.WaitGroup }

func (j *jobs) add(cmd tea.Cmd) tea.Cmd {
	j.running.Add(1)
	return func() tea.Msg {
		defer j.running.Done()
		return cmd()
	}
}

func (j *jobs) wait() {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	pace.Join(ctx, &j.running)
}
