//go:build linux && (amd64 || arm64)

package target

import (
	"errors"
	"fmt"

	"github.com/vtdiag/vtdiag/internal/golang"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/jvm"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// With calls use with the program of process pid. An error names the process.
func With(pid int, use func(Program) error) error {
	k, err := proc.Open(pid)
	if err != nil {
		return processError(pid, err)
	}
	defer k.Close()
	p, err := open(k)
	if err == nil {
		err = use(p)
	}
	return processError(pid, err)
}

// open recognises the program of k. It can be used until k is closed.
func open(k *proc.Process) (Program, error) {
	p, err := golang.Open(k)
	if err == nil {
		return p, nil
	} else if !errors.Is(err, gobinary.ErrNotGo) {
		return nil, err
	}
	java, err := jvm.Open(k)
	if errors.Is(err, jvm.ErrNotJVM) {
		return nil, fmt.Errorf("%s is %w; vtdiag ps lists the processes that vtdiag can read",
			k.Executable(), ErrUnknownRuntime)
	} else if err != nil {
		return nil, err
	}
	return java, nil
}
