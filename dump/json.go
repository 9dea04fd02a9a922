package dump

import (
	"bufio"
	"encoding/json"
	"io"
	"strconv"

	"github.com/vtdiag/vtdiag/internal/printable"
)

// WriteJSON writes d as one JSON object with a line for each listed task. It
// streams, so it needs little memory however many tasks there are.
func (d *Dump) WriteJSON(w io.Writer) error {
	head := *d
	head.Tasks = nil
	encoded, err := json.Marshal(head)
	if err != nil {
		return err
	}
	encoded = printable.JSON(encoded)

	out := taskWriter{w: bufio.NewWriterSize(w, 64<<10), separator: "\n"}
	_, _ = out.w.Write(encoded[:len(encoded)-len("}")]) // a bufio.Writer keeps its error
	_, _ = out.w.WriteString(`,"tasks":[`)
	for _, task := range d.Tasks {
		if err := out.write(task, task.ID); err != nil {
			return err
		}
	}
	for _, group := range d.Unmounted {
		if err := out.write(group.Task, group.IDs...); err != nil {
			return err
		}
	}
	_, _ = out.w.WriteString("\n]}\n")
	return out.w.Flush()
}

// A taskWriter writes the elements of the "tasks" array.
type taskWriter struct {
	w         *bufio.Writer
	separator string
}

// write writes task once for each id, and encodes it only once.
func (t *taskWriter) write(task Task, ids ...uint64) error {
	task.ID = 0
	encoded, err := json.Marshal(task)
	if err != nil {
		return err
	}
	fields := printable.JSON(encoded)[len("{"):]
	for _, id := range ids {
		entry := append(append(t.w.AvailableBuffer(), t.separator...), `{"id":`...)
		_, _ = t.w.Write(append(strconv.AppendUint(entry, id, 10), ','))
		if _, err := t.w.Write(fields); err != nil {
			return err
		}
		t.separator = ",\n"
	}
	return nil
}
