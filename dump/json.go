package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"strconv"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// writeBufferSize keeps the system calls few for a dump of a million tasks.
const writeBufferSize = 64 << 10

// MarshalJSON returns what [Dump.WriteJSON] writes, so that [json.Marshal] keeps the unmounted tasks.
func (d Dump) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	err := d.WriteJSON(&out)
	return out.Bytes(), err
}

// A header is a Dump without its methods, which package json encodes by its fields.
type header Dump

// WriteJSON writes d as one JSON object with a line for each listed task. It
// streams, so it needs little memory however many tasks there are.
func (d *Dump) WriteJSON(w io.Writer) error {
	head := header(*d)
	head.Version = cmp.Or(head.Version, Version)
	head.Tasks = nil
	encoded, err := encodeFields(head)
	if err != nil {
		return err
	}
	out := taskWriter{w: bufio.NewWriterSize(w, writeBufferSize), separator: "\n"}
	_, _ = out.w.WriteString("{" + string(encoded) + `,"tasks":[`) // A bufio.Writer keeps its error.
	for _, task := range d.Tasks {
		if err := out.write(groupOfOne(task)); err != nil {
			return err
		}
	}
	for _, group := range d.Unmounted {
		if err := out.write(group); err != nil {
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

// write writes each task of g, and encodes what they have in common only once.
func (t *taskWriter) write(g Group) error {
	common, wait, err := encodeCommon(&g)
	if err != nil {
		return err
	}
	for i, id := range g.IDs {
		entry := append(t.w.AvailableBuffer(), t.separator...)
		entry = append(entry, `{"id":`...)
		entry = append(strconv.AppendUint(entry, id, 10), ',')
		if i < len(g.Identities) {
			own, err := encodeFields(g.Identities[i])
			if err != nil {
				return err
			}
			if len(own) > 0 {
				entry = append(append(entry, own...), ',')
			}
		}
		_, _ = t.w.Write(entry)
		_, _ = t.w.Write(common)
		if wait != nil {
			t.writeWait(wait, g.address(i))
		}
		if err := t.w.WriteByte('}'); err != nil {
			return err
		}
		t.separator = ",\n"
	}
	return nil
}

// encodeCommon returns the fields that the tasks of g share. If each has an object of its own, those
// of their wait are returned apart, and lack the object.
func encodeCommon(g *Group) (common, wait []byte, err error) {
	task := g.Task
	if g.Objects != nil && task.Wait != nil {
		shared := *task.Wait
		shared.Object, task.Wait = "", nil
		if wait, err = encodeFields(shared); err != nil {
			return nil, nil, err
		}
	}
	common, err = encodeFields(task)
	return common, wait, err
}

// writeWait writes the field "wait", from its encoded fields and the address of its object.
func (t *taskWriter) writeWait(fields []byte, address uint64) {
	text := append(append(t.w.AvailableBuffer(), `,"wait":{`...), fields...)
	if address != 0 {
		text = append(appendAddress(append(text, `,"object":"`...), address), '"')
	}
	_, _ = t.w.Write(append(text, '}'))
}

// encodeFields returns the JSON of a struct without its braces.
func encodeFields[T header | Task | Identity | Wait](value T) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return printable.JSON(encoded[1 : len(encoded)-1]), nil
}
