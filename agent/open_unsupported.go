//go:build !(linux && amd64)

package agent

import (
	"errors"
	"fmt"
	"runtime"
)

var errPlatform = fmt.Errorf("%w: reading a process needs Linux on amd64, and this is %s/%s",
	errors.ErrUnsupported, runtime.GOOS, runtime.GOARCH)

func open(int) (source, error)      { return nil, errPlatform }
func listProcesses() ([]int, error) { return nil, errPlatform }
func commandOf(int) []string        { return nil }
