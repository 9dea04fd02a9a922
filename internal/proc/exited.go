package proc

import "errors"

// ErrExited means that the process has ended.
var ErrExited = errors.New("the process has exited")
