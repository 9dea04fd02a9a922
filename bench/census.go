package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
)

// The functions in which the tasks of the crowd scenario wait.
const (
	parkedFunction = "main.park"
	pinnedFunction = "main.pin"
)

// A census counts the crowd's tasks in a dump. A task counts only if its stack
// shows where it waits, so that no dump can be fast by leaving things out.
type census struct {
	parked, pinned int
}

// readJSON counts the tasks of a vtdiag dump. It decodes one at a time, since a
// million take hundreds of megabytes.
func (c *census) readJSON(r io.Reader) error {
	dec := json.NewDecoder(r)
	if _, err := dec.Token(); err != nil {
		return err
	}
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return err
		}
		if key == "tasks" {
			err = c.readTasks(dec)
		} else {
			err = dec.Decode(new(json.RawMessage))
		}
		if err != nil {
			return err
		}
	}
	_, err := dec.Token()
	return err
}

func (c *census) readTasks(dec *json.Decoder) error {
	type frame struct{ Function string }
	if _, err := dec.Token(); err != nil {
		return err
	}
	for dec.More() {
		var task struct {
			Pin   *struct{}
			Stack []frame
		}
		if err := dec.Decode(&task); err != nil {
			return err
		}
		switch {
		case task.Pin == nil && slices.Contains(task.Stack, frame{parkedFunction}):
			c.parked++
		case task.Pin != nil && slices.Contains(task.Stack, frame{pinnedFunction}):
			c.pinned++
		}
	}
	_, err := dec.Token()
	return err
}

// readTraceback counts the tasks of a dump in the runtime's own format.
func (c *census) readTraceback(r io.Reader) error {
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		function, _, _ := bytes.Cut(lines.Bytes(), []byte("("))
		switch string(function) {
		case parkedFunction:
			c.parked++
		case pinnedFunction:
			c.pinned++
		}
	}
	return lines.Err()
}

func eachLine(count func()) func(io.Reader) error {
	return func(r io.Reader) error {
		lines := bufio.NewScanner(r)
		for lines.Scan() {
			count()
		}
		return lines.Err()
	}
}

// multiply returns a reader of a traceback that writes its waiting goroutines
// over and over, each with a new id, until it has written size bytes.
func multiply(w io.Writer, size int) func(io.Reader) error {
	return func(r io.Reader) error {
		text, err := io.ReadAll(r)
		goroutines := bytes.Split(bytes.TrimSpace(text), []byte("\n\n"))[1:]
		for id := 1; size > 0 && err == nil; id++ {
			_, rest, _ := bytes.Cut(goroutines[id%len(goroutines)], []byte(" ["))
			var n int
			n, err = fmt.Fprintf(w, "goroutine %d [%s\n\n", id, rest)
			size -= n
		}
		return err
	}
}
