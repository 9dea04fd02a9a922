package atomicfile

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// descriptorPath matches the name of an open descriptor, once the links in its folder are resolved.
// Its groups are the pid, which only Linux has there, and the descriptor's number.
var descriptorPath = regexp.MustCompile(`^(?:/dev|/proc/(\d+)(?:/task/\d+)?)/fd/(\d+)$`)

// A descriptor is an open file of some process.
type descriptor struct {
	number int
	isOurs bool
}

// IsStream reports whether name is something to write on, and never to replace or to empty:
// a device, a pipe, or an open descriptor such as /dev/stdout, whatever file is behind that.
func IsStream(name string) bool {
	if _, ok := descriptorOf(name); ok {
		return true
	}
	info, err := os.Stat(name)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// OpenStream opens a name for which [IsStream] holds. What is written comes after what is there.
// It waits until a FIFO has a reader.
func OpenStream(name string) (*os.File, error) {
	if d, ok := descriptorOf(name); ok && d.isOurs {
		// Opening it anew would give it an offset of its own, and fails for a socket.
		return duplicate(d.number, name)
	}
	return os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
}

// descriptorOf returns the descriptor that name leads to. It follows links one at a time,
// since a descriptor is itself a link, to the file behind it.
func descriptorOf(name string) (descriptor, bool) {
	const maxLinks = 40 // as in Linux
	for range maxLinks {
		folder, base := filepath.Split(name)
		folder, err := realFolder(folder)
		if err != nil {
			break
		}
		if match := descriptorPath.FindStringSubmatch(filepath.Join(folder, base)); match != nil {
			number, err := strconv.Atoi(match[2])
			self, _ := os.Readlink("/proc/self") // It differs from our pid if /proc is another namespace's.
			return descriptor{number, match[1] == "" || match[1] == self}, err == nil
		}
		name, err = os.Readlink(name)
		if err != nil {
			break
		}
		if !filepath.IsAbs(name) {
			name = folder + string(filepath.Separator) + name
		}
	}
	return descriptor{}, false
}

// realFolder returns the absolute path of a folder, without links.
func realFolder(folder string) (string, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(folder)
}
