package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// describeMachine names the hardware and software that the figures depend on.
func describeMachine() (string, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, err := fs.CPUInfo()
	if err != nil {
		return "", err
	}
	var kernel unix.Utsname
	var system unix.Sysinfo_t
	if err := errors.Join(unix.Uname(&kernel), unix.Sysinfo(&system)); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s, %d cores, %.0f GiB, Linux %s %s, %s",
		cpus[0].ModelName, runtime.NumCPU(), float64(system.Totalram)*float64(system.Unit)/(1<<30),
		unix.ByteSliceToString(kernel.Release[:]), runtime.GOARCH, runtime.Version()), nil
}
