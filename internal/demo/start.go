// Package demo is a small service with the faults that vtdiag finds.
package demo

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Start runs this program again with args, which must lead it to [Misbehave],
// and waits until its faults have set in. stop ends it.
func Start(args ...string) (pid int, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, nil, err
	}
	var stderr strings.Builder
	cmd := exec.Command(self, args...)
	cmd.Stderr = &stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return 0, nil, err
	}
	if err := cmd.Start(); err != nil {
		return 0, nil, err
	}
	stop = func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	}
	if !bufio.NewScanner(stdout).Scan() {
		stop()
		return 0, nil, fmt.Errorf("the demo service did not start: %s", strings.TrimSpace(stderr.String()))
	}
	return cmd.Process.Pid, stop, nil
}
