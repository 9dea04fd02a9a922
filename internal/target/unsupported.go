//go:build !(linux && (amd64 || arm64))

package target

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
)

var errPlatform = fmt.Errorf("%w: reading a process needs Linux on amd64 or arm64, and this is %s/%s",
	errors.ErrUnsupported, runtime.GOOS, runtime.GOARCH)

// With fails on this platform.
func With(pid int, _ func(Program) error) error { return processError(pid, errPlatform) }

// A Survey finds nothing on this platform.
type Survey struct{}

// Take fails on this platform.
func (*Survey) Take() (Census, error) { return Census{}, errPlatform }

// CheckSome fails on this platform.
func CheckSome([]int) error { return errPlatform }

// Process fails on this platform.
func Process(pid int) Subject { return failing(processError(pid, errPlatform)) }

// Retried fails on this platform.
func Retried(pid int, _ Retry) Subject { return Process(pid) }

// Command fails on this platform.
func Command(*exec.Cmd, func(), *int) Subject { return failing(errPlatform) }

func failing(err error) Subject {
	return Subject{Visit: func(context.Context, Visitor) error { return err }}
}

// Discover fails on this platform.
func Discover(context.Context, *regexp.Regexp, func(int), func(int), func(string)) error {
	return errPlatform
}

// Container knows of none on this platform.
func Container(int) (id, pod string) { return "", "" }
