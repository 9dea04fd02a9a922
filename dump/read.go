package dump

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
	"github.com/vtdiag/vtdiag/internal/store/jsonstream"
)

const maxReadSize = 1 << 30

// ReadJSON reads what [Dump.WriteJSON] of this or any earlier version wrote. It
// groups the tasks as it goes, so its memory follows the distinct stacks. With an
// error it returns what came before the fault.
func ReadJSON(r io.Reader) (*Dump, error) {
	in := jsonReader{dec: jsonstream.NewDecoder(r), stacks: map[digest]events.Stack{}, names: map[string]string{}, groups: map[groupKey]int{}}
	err := in.dec.Place(in.dec.Fields(in.field))
	if err == nil && in.Version == 0 {
		err = errors.New("it has no version, so it is no dump of vtdiag's")
	}
	return &in.Dump, err
}

type jsonReader struct {
	Dump
	dec    *jsonstream.Decoder
	stacks map[digest]events.Stack
	names  map[string]string
	groups map[groupKey]int // into Unmounted
	size   int              // about what all that takes in memory
}

// A digest stands for the text of a stack, which is larger than the stack.
type digest [2]uint64

var seeds = [...]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

type groupKey struct {
	state, note, labels, container string
	stack                          stackRef
	creator                        events.Frame
}

func (in *jsonReader) field(name string) error {
	switch name {
	case "version":
		if err := jsonstream.Decode(in.dec, &in.Version); err != nil || in.Version <= Version {
			return err
		}
		return fmt.Errorf("it has version %d of the format, and this vtdiag reads up to %d; upgrade vtdiag", in.Version, Version)
	case "time":
		return jsonstream.Decode(in.dec, &in.Time)
	case "process":
		return jsonstream.Decode(in.dec, &in.Process)
	case "summary":
		return jsonstream.Decode(in.dec, &in.Summary)
	case "findings":
		return jsonstream.Decode(in.dec, &in.Findings)
	case "notes":
		return jsonstream.Decode(in.dec, &in.Notes)
	case "pressure":
		return jsonstream.Decode(in.dec, &in.Pressure)
	case "pause":
		return jsonstream.Decode(in.dec, &in.Pause)
	case "tasks":
		var entry taskEntry
		return in.dec.Items(func() error { return in.task(&entry) })
	default:
		return in.dec.Skip()
	}
}

// A taskEntry is a task whose stack is decoded only if it is new.
type taskEntry struct {
	Task
	Stack jsonstream.Raw `json:"stack"`
}

func (in *jsonReader) task(entry *taskEntry) error {
	start := in.dec.Offset()
	*entry = taskEntry{Stack: entry.Stack[:0]}
	if err := jsonstream.Decode(in.dec, entry); err != nil {
		return err
	}
	const idSize, frameSize, taskSize, scopeSize = 8, 64, 512, 128
	if in.size += idSize + len(entry.Name) + scopeSize*len(entry.Scopes); in.size > maxReadSize {
		return errors.New("its tasks take more than the limit of 1 GiB; cut out a part")
	}
	task, text := entry.Task, digest{maphash.Bytes(seeds[0], entry.Stack), maphash.Bytes(seeds[1], entry.Stack)}
	if task.Stack = in.stacks[text]; task.Stack == nil && len(entry.Stack) > 0 {
		if jsonstream.Parse(entry.Stack, &task.Stack) != nil {
			return errors.New("a task ends here whose stack does not fit the format")
		}
		for i := range task.Stack {
			task.Stack[i].Function, task.Stack[i].File = in.intern(task.Stack[i].Function), in.intern(task.Stack[i].File)
		}
		in.stacks[text], in.size = task.Stack, in.size+scopeSize+frameSize*cap(task.Stack)
	}
	key := groupKey{task.State, task.StackNote, tasktext.Labels(task.Labels), task.Container, refOf(task.Stack), task.CreatedBy}
	i, ok := in.groups[key]
	if !ok || task.Mounted {
		in.size += taskSize + int(in.dec.Offset()-start) - len(entry.Stack)
	}
	if task.Mounted {
		in.Tasks = append(in.Tasks, task)
		return nil
	}
	if !ok {
		i, in.groups[key] = len(in.Unmounted), len(in.Unmounted)
		in.Unmounted = append(in.Unmounted, Group{Task: alone(task).Task})
	}
	if task.Name == "" && task.Scopes == nil && task.Awaits == nil {
		in.Unmounted[i].Add(task.ID, nil)
	} else {
		in.Unmounted[i].Add(task.ID, &task.Identity)
	}
	return nil
}

func (in *jsonReader) intern(name string) string {
	if _, ok := in.names[name]; !ok {
		in.names[name], in.size = name, in.size+len(name)
	}
	return in.names[name]
}
