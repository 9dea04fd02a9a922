//go:build linux

package proc

import "strconv"

// FileName returns the kernel's name for the file behind a descriptor, such
// as a path or "pipe:[4711]". It returns "fd 7" if that has been closed.
func (p *Process) FileName(fd int) string {
	name, err := p.descriptor(fd)
	if err != nil {
		return "fd " + strconv.Itoa(fd)
	}
	return name
}
