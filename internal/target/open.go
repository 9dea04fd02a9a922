//go:build linux && (amd64 || arm64)

package target

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/vtdiag/vtdiag/internal/gobinary"
	"github.com/vtdiag/vtdiag/internal/goproc"
	"github.com/vtdiag/vtdiag/internal/hotspot"
	"github.com/vtdiag/vtdiag/internal/kernel"
)

// With calls use with the program of process pid. An error names the process.
func With(pid int, use func(Program) error) error {
	k, err := kernel.Open(pid)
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
func open(k *kernel.Process) (Program, error) {
	p, err := goproc.Open(k)
	if err == nil {
		return p, nil
	} else if !errors.Is(err, gobinary.ErrNotGo) {
		return nil, err
	}
	jvm, err := hotspot.Open(k)
	if errors.Is(err, hotspot.ErrNotJVM) {
		return nil, fmt.Errorf("%s is %w; vtdiag ps lists the processes that vtdiag can read", k.Executable(), errUnknown)
	} else if err != nil {
		return nil, err
	}
	return jvm, nil
}

var errUnknown = errors.New("not a Go program or a JVM")

// List returns the other processes that can be read, in order of pid, and the
// number of those that permissions hide.
func List() (found []Listing, denied int, err error) {
	pids, err := kernel.List()
	for _, pid := range pids {
		k, err := kernel.Open(pid)
		if err == nil && !k.Forked && pid != os.Getpid() {
			var p Program
			if p, err = open(k); err == nil {
				threads, _ := k.Threads()
				found = append(found, Listing{p.Info(), k.Command(), threads})
			}
		}
		if k != nil {
			k.Close()
		}
		if errors.Is(err, fs.ErrPermission) {
			denied++
		}
	}
	return found, denied, err
}
