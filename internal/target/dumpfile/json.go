package dumpfile

import (
	"bytes"
	"errors"
	"io"

	"github.com/vtdiag/vtdiag/dump"
)

// A jsonReader reads one format of JSON. With an error it may return what came before the fault.
type jsonReader func(io.Reader) (*dump.Dump, error)

// jsonFormat returns the reader for a file that begins as a dump in JSON does, or nil.
func jsonFormat(start []byte) jsonReader {
	// Tools such as jq may have changed the spacing, and sorted the fields.
	fields, isObject := bytes.CutPrefix(bytes.TrimSpace(start), []byte("{"))
	if !isObject {
		return nil
	}
	name, _, _ := bytes.Cut(fields, []byte(":"))
	// The records of a log may begin alike, but are short, and have no tasks.
	first, _, ended := bytes.Cut(fields, []byte("\n"))
	isRecord := ended && bytes.HasSuffix(trimEnd(first), []byte("}")) && !bytes.Contains(first, []byte(`"tasks":`))
	switch string(bytes.TrimSpace(name)) {
	case `"threadDump"`:
		return readJavaJSON
	case `"threads"`:
		// Spring Boot writes a thread's name first or, from version 4, its fields in the order of their names.
		if bytes.Contains(fields, []byte(`"threadName"`)) || bytes.Contains(fields, []byte(`"blockedCount"`)) {
			return readActuatorJSON
		}
	case `"version"`, `"findings"`, `"process"`, `"summary"`, `"notes"`, `"tasks"`:
		if !isRecord {
			return readOwnJSON
		}
	}
	return nil
}

func (s *scanner) readJSON(read jsonReader, r io.Reader) error {
	line := max(s.number, 1)
	d, err := read(r)
	if d != nil && (err == nil || len(d.Tasks)+len(d.Unmounted) > 0) {
		if err != nil {
			d.Notes = append(d.Notes, cutNote)
		}
		s.found(d, line)
	}
	return err
}

func readOwnJSON(r io.Reader) (*dump.Dump, error) {
	d, err := dump.ReadJSON(r)
	if err == nil && d.Process.Runtime == "" {
		return nil, errors.New("it names no process, so it is no dump of vtdiag's")
	}
	if d.Unmounted == nil && d.Summary.Tasks != d.Summary.Mounted {
		d.Notes = append(d.Notes, "The dump was taken without -all, so the file has only the mounted tasks.")
	}
	return d, err
}
