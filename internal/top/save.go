package top

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/store/atomicfile"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/target/focus"
)

// saveDump takes a dump of process pid, and returns the name of its new file.
func saveDump(ctx context.Context, pid int, app focus.App) (string, error) {
	d, err := target.DumpOptions{App: app}.Dump(ctx, pid)
	if err != nil {
		return "", err
	}
	return writeNew(d)
}

// writeNew writes d to a file in the working directory, and replaces none.
func writeNew(d *dump.Dump) (string, error) {
	name, err := reserve(fmt.Sprintf("vtdiag-%d-%s", d.Process.PID, d.Time.Local().Format("20060102-150405")))
	if err != nil {
		return "", err
	}
	if err := atomicfile.Write(name, d.WriteJSON); err != nil {
		_ = os.Remove(name)
		return "", err
	}
	return name, nil
}

// reserve creates an empty file with the first free name of stem.json, stem-2.json and so on.
func reserve(stem string) (string, error) {
	name := stem + ".json"
	for next := 2; ; next++ {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			return name, file.Close()
		}
		if !errors.Is(err, fs.ErrExist) {
			return "", fmt.Errorf("the working directory takes no new file: %w", errors.Unwrap(err))
		}
		name = fmt.Sprintf("%s-%d.json", stem, next)
	}
}
