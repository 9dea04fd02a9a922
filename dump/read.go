package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
	"github.com/vtdiag/vtdiag/internal/store/jsonstream"
	"github.com/vtdiag/vtdiag/internal/store/oldframe"
)

// maxReadSize bounds the memory of a dump that is read. The others are about what its parts take, in bytes.
const (
	maxReadSize = 1 << 30

	idSize    = 8
	frameSize = 64
	entrySize = 128 // of a scope, or of an entry in a map
	taskSize  = 512
)

// ReadJSON reads what [Dump.WriteJSON] of this or any earlier version wrote. It
// groups the tasks as it goes, so its memory follows the distinct stacks. With an
// error it returns what came before the fault.
//
// Findings and frames that were stored without a severity or a kind get one.
func ReadJSON(r io.Reader) (*Dump, error) {
	in := jsonReader{
		dump: new(Dump), dec: jsonstream.NewDecoder(r),
		stacks: map[digest]events.Stack{}, names: map[string]string{}, groups: map[groupKey]int{},
	}
	err := in.dec.Place(in.dec.Fields(in.readField))
	if err == nil && in.dump.Version == 0 {
		err = errors.New("it has no version, so it is no dump of vtdiag's")
	}
	for i := range in.dump.Findings {
		finding := &in.dump.Findings[i]
		finding.Severity = cmp.Or(finding.Severity, severityOfOld[finding.Kind], Warning)
	}
	if pressure := in.dump.Pressure; pressure != nil {
		for i := range pressure.Sites {
			setFrameKinds(&pressure.Sites[i].Pin)
		}
	}
	return in.dump, err
}

// UnmarshalJSON sets d to what [ReadJSON] returns, so that [encoding/json.Unmarshal] puts
// the unmounted tasks back in their groups.
func (d *Dump) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	read, err := ReadJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	*d = *read
	return nil
}

// severityOfOld is for the findings that were stored before findings had a severity. The
// other kinds of that time are warnings. A new kind needs no entry.
var severityOfOld = map[FindingKind]Severity{
	CarrierStarvation: Critical,
	LimiterDeadlock:   Critical,
	GCPause:           Critical,
	PinHotspot:        Info,
	LongPin:           Info,
	ForeignThreads:    Info,
}

func setFrameKinds(pin *Pin) {
	oldframe.SetKind(&pin.Site)
	oldframe.SetKind(&pin.Holder)
}

type jsonReader struct {
	dump   *Dump
	dec    *jsonstream.Decoder
	stacks map[digest]events.Stack
	names  map[string]string
	groups map[groupKey]int // indexes of dump.Unmounted
	size   int              // about what all that takes in memory
}

// A digest stands for the text of a stack, which is larger than the stack.
type digest [2]uint64

var digestSeeds = [...]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// A groupKey is what the unmounted tasks of one group have in common.
type groupKey struct {
	kind                           TaskKind
	state, note, labels, container string
	wait                           waitKey
	stack, parent                  stackRef
	creator                        events.Frame
}

// A waitKey is a [Wait] that can be compared. It is zero for a task without one.
type waitKey struct {
	kind                          WaitKind
	object, detail, peer, holders string
	age                           time.Duration
	exists, unchanged, advancing  bool
	leak                          Leak
}

func (in *jsonReader) readField(name string) error {
	d := in.dump
	switch name {
	case "version":
		return in.readVersion()
	case "time":
		return jsonstream.Decode(in.dec, &d.Time)
	case "process":
		return jsonstream.Decode(in.dec, &d.Process)
	case "summary":
		return jsonstream.Decode(in.dec, &d.Summary)
	case "findings":
		return jsonstream.Decode(in.dec, &d.Findings)
	case "notes":
		return jsonstream.Decode(in.dec, &d.Notes)
	case "pressure":
		return jsonstream.Decode(in.dec, &d.Pressure)
	case "pause":
		return jsonstream.Decode(in.dec, &d.Pause)
	case "interval_ns":
		return jsonstream.Decode(in.dec, &d.Interval)
	case "series":
		return jsonstream.Decode(in.dec, &d.Series)
	case "from_runtime":
		return jsonstream.Decode(in.dec, &d.FromRuntime)
	case "stopped":
		return jsonstream.Decode(in.dec, &d.Stopped)
	case "cpu":
		return jsonstream.Decode(in.dec, &d.CPU)
	case "pools":
		return jsonstream.Decode(in.dec, &d.Pools)
	case "leak_search":
		return jsonstream.Decode(in.dec, &d.LeakSearch)
	case "limiter_stalled":
		return jsonstream.Decode(in.dec, &d.LimiterStalled)
	case "tasks":
		var entry taskEntry
		return in.dec.Items(func() error { return in.readTask(&entry) })
	default:
		return in.dec.Skip()
	}
}

func (in *jsonReader) readVersion() error {
	if err := jsonstream.Decode(in.dec, &in.dump.Version); err != nil {
		return err
	}
	if in.dump.Version > Version {
		return fmt.Errorf("it has version %d of the format, and this vtdiag reads up to %d; upgrade vtdiag",
			in.dump.Version, Version)
	}
	return nil
}

// A taskEntry is a task whose stacks are kept as text, and decoded only if they are new.
type taskEntry struct {
	Task
	Stack       jsonstream.Raw `json:"stack"`
	ParentStack jsonstream.Raw `json:"parent_stack"`
	Wait        *waitEntry     `json:"wait"`
}

// A waitEntry is a wait whose holders are kept as text likewise.
type waitEntry struct {
	Wait
	Holders jsonstream.Raw `json:"holders"`
}

func (w *waitEntry) key() waitKey {
	if w == nil {
		return waitKey{}
	}
	return waitKey{
		kind: w.Kind, object: w.Object, detail: w.Detail, peer: w.Peer, holders: string(w.Holders), age: w.Age,
		exists: true, unchanged: w.Unchanged, advancing: w.Advancing, leak: w.Leak,
	}
}

// takeAddress removes the object from a wait whose group keeps that in [Group.Objects], and returns it.
// Rules look for the objects of locks, pools and peers in a group's common task, so those stay.
func (w *waitEntry) takeAddress() uint64 {
	if w == nil || w.Kind.IsForHeld() || w.Peer != "" || len(w.Holders) > 0 {
		return 0
	}
	address := parseAddress(w.Object)
	if address != 0 {
		w.Object = ""
	}
	return address
}

// readTask adds the next task to the dump. It reuses the buffers of entry.
func (in *jsonReader) readTask(entry *taskEntry) error {
	start := in.dec.Offset()
	*entry = taskEntry{Stack: entry.Stack[:0], ParentStack: entry.ParentStack[:0]}
	if err := jsonstream.Decode(in.dec, entry); err != nil {
		return err
	}
	in.size += 2*idSize + len(entry.Name) + entrySize*len(entry.Scopes)
	if in.size > maxReadSize {
		return errors.New("its tasks take more than the limit of 1 GiB; cut out a part")
	}
	task := &entry.Task
	stack, errOwn := in.stack(entry.Stack)
	parentStack, errParent := in.stack(entry.ParentStack)
	if err := cmp.Or(errOwn, errParent); err != nil {
		return err
	}
	task.Stack, task.ParentStack = stack, parentStack
	var address uint64
	if !task.Mounted {
		address = entry.Wait.takeAddress()
	}
	key := groupKey{
		kind: task.Kind, state: task.State, note: task.StackNote, labels: tasktext.Labels(task.Labels),
		container: task.Container, wait: entry.Wait.key(), creator: task.CreatedBy,
		stack: refOf(task.Stack), parent: refOf(task.ParentStack),
	}
	if i, ok := in.groups[key]; ok && !task.Mounted {
		in.dump.Unmounted[i].add(task, address)
		return nil
	}

	in.size += taskSize + int(in.dec.Offset()-start) - len(entry.Stack) - len(entry.ParentStack)
	if err := in.finishTask(entry); err != nil {
		return err
	}
	if task.Mounted {
		in.dump.Tasks = append(in.dump.Tasks, *task)
		return nil
	}
	group := emptyGroup(*task)
	group.add(task, address)
	in.groups[key] = len(in.dump.Unmounted)
	in.dump.Unmounted = append(in.dump.Unmounted, group)
	return nil
}

// finishTask decodes what is needed only of a task that is the first of its group.
func (in *jsonReader) finishTask(entry *taskEntry) error {
	task := &entry.Task
	oldframe.SetKind(&task.CreatedBy)
	if task.Pin != nil {
		setFrameKinds(task.Pin)
	}
	if entry.Wait == nil {
		return nil
	}
	task.Wait = &entry.Wait.Wait
	if len(entry.Wait.Holders) > 0 && jsonstream.Parse(entry.Wait.Holders, &task.Wait.Holders) != nil {
		return errors.New("a task ends here whose holders do not fit the format")
	}
	in.size += entrySize + len(entry.Wait.Holders) + entrySize*cap(task.Wait.Holders)
	return nil
}

// stack returns the stack with the given text. Equal texts give one stack.
func (in *jsonReader) stack(text jsonstream.Raw) (events.Stack, error) {
	key := digest{maphash.Bytes(digestSeeds[0], text), maphash.Bytes(digestSeeds[1], text)}
	if stack, ok := in.stacks[key]; ok || len(text) == 0 {
		return stack, nil
	}
	var stack events.Stack
	if jsonstream.Parse(text, &stack) != nil {
		return nil, errors.New("a task ends here whose stack does not fit the format")
	}
	for i := range stack {
		frame := &stack[i]
		frame.Function, frame.File = in.internName(frame.Function), in.internName(frame.File)
	}
	oldframe.SetKinds(stack)
	in.stacks[key] = stack
	in.size += entrySize + frameSize*cap(stack)
	return stack, nil
}

func (in *jsonReader) internName(name string) string {
	if known, ok := in.names[name]; ok {
		return known
	}
	in.names[name] = name
	in.size += len(name)
	return name
}
