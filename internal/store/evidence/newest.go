package evidence

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Newest returns the path of the newest dump in a folder of evidence. It may be compressed.
func Newest(dir string) (path string, err error) {
	entries, err := os.ReadDir(dir) // in order of name, and so of time
	if err != nil {
		return "", fmt.Errorf("%w; evidence can be read only by the user who saved it", err)
	}
	for _, entry := range slices.Backward(entries) {
		name := entry.Name()
		isDump := strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".json")
		if isDump && strings.HasPrefix(name, prefix) && entry.Type().IsRegular() {
			return filepath.Join(dir, name), nil
		}
	}
	return "", fmt.Errorf("%s holds no evidence; give a file, or the folder of vtdiag serve -evidence", dir)
}
