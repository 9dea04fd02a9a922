package proc

import "errors"

// Code for every platform tests for these errors.
var (
	// ErrExited means that the process has ended.
	ErrExited = errors.New("the process has exited")
	// ErrReplaced means that the process has called exec, and runs another program.
	ErrReplaced = errors.New("the process has started another program; try again")
)
