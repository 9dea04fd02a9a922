package agent

import (
	"io/fs"

	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/target"
)

// The errors of [Dump], [DumpAll], [Why] and [Agent.Run] match these, by [errors.Is], if they are the cause.
var (
	// ErrExited means that there is no such process, or that it ended while it was read.
	ErrExited = proc.ErrExited
	// ErrNotPermitted means that the caller may not read the process's memory. It is [fs.ErrPermission].
	ErrNotPermitted = fs.ErrPermission
	// ErrUnknownRuntime means that the process is neither a Go program nor a JVM.
	ErrUnknownRuntime = target.ErrUnknownRuntime
)
