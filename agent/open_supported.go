//go:build linux && amd64

package agent

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/vtdiag/vtdiag/internal/gobinary"
	"github.com/vtdiag/vtdiag/internal/goproc"
	"github.com/vtdiag/vtdiag/internal/kernel"
)

func open(pid int) (source, error) {
	k, err := kernel.Open(pid)
	if err != nil {
		return nil, err
	}
	p, err := goproc.Open(k)
	if err == nil {
		return p, nil
	}
	defer k.Close()
	if errors.Is(err, gobinary.ErrNotGo) {
		return nil, fmt.Errorf("%s is %w; vtdiag ps lists the processes that vtdiag can read", k.Executable(), err)
	}
	return nil, err
}

func listProcesses() ([]int, error) {
	pids, err := kernel.List()
	return slices.DeleteFunc(pids, func(pid int) bool { return pid == os.Getpid() }), err
}

func commandOf(pid int) []string { return kernel.Command(pid) }
