//go:build !(linux && (amd64 || arm64))

package target

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"

	"github.com/vtdiag/vtdiag/internal/pin"
)

var errPlatform = fmt.Errorf("%w: reading a process needs Linux on amd64 or arm64, and this is %s/%s",
	errors.ErrUnsupported, runtime.GOOS, runtime.GOARCH)

// With fails on this platform.
func With(pid int, _ func(Program) error) error { return processError(pid, errPlatform) }

// A Survey finds nothing on this platform.
type Survey struct{}

// Take fails on this platform.
func (*Survey) Take() (Census, error) { return Census{}, errPlatform }

// Watch fails on this platform.
func Watch(_ context.Context, pid int, _ pin.Options) error { return processError(pid, errPlatform) }

// Run fails on this platform.
func Run(context.Context, *exec.Cmd, pin.Options) (int, error) { return 0, errPlatform }

// Monitor fails on this platform.
func Monitor(_ context.Context, pid int, _ pin.Options) error { return processError(pid, errPlatform) }

// Discover fails on this platform.
func Discover(context.Context, *regexp.Regexp, func(int), func(int), func(string)) error {
	return errPlatform
}

// Container knows of none on this platform.
func Container(int) (id, pod string) { return "", "" }
