package goprofile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// maxBinarySize keeps the decoder's memory near a gigabyte, even for a file of empty messages.
// The profile of a million goroutines with a thousand stacks takes well under a MiB.
const maxBinarySize = 12 << 20

// IsBinary reports whether start is the beginning of a profile in pprof's format, without its compression.
//
// The format has no magic number. But the runtime and pprof both begin with a ValueType, which
// is a message of two small numbers.
func IsBinary(start []byte) bool {
	const (
		sampleTypeTag, periodTypeTag, timeTag = 0x0a, 0x5a, 0x48
		nameTag, unitTag                      = 0x08, 0x10
		timeSize                              = 10
	)
	if len(start) > timeSize && start[0] == timeTag {
		start = start[timeSize:]
	}
	return len(start) > 5 && (start[0] == sampleTypeTag || start[0] == periodTypeTag) &&
		start[1] == 4 && start[2] == nameTag && start[4] == unitTag
}

// ReadBinary reads a profile for which [IsBinary] is true.
func ReadBinary(r io.Reader, check SizeCheck) (*dump.Dump, error) {
	p, err := decode(r)
	if err != nil {
		return nil, err
	}
	name := p.SampleType[len(p.SampleType)-1].Type
	if len(p.SampleType) != 1 || (name != allName && name != leaksName) {
		return nil, fmt.Errorf("it is a profile of %.40q, which go tool pprof reads; "+
			"vtdiag reads those of /debug/pprof/goroutine and /debug/pprof/goroutineleak", name)
	}
	b := builder{isOfLeaks: name == leaksName, check: check}
	for _, sample := range p.Sample {
		if err := b.addSample(sample); err != nil {
			return nil, err
		}
	}
	d := b.dump()
	if p.TimeNanos > 0 {
		d.Time = time.Unix(0, p.TimeNanos).UTC()
	}
	return d, nil
}

// decode returns a profile that is valid, and has a type of sample.
func decode(r io.Reader) (*profile.Profile, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBinarySize+1))
	if err != nil {
		return nil, fmt.Errorf("the profile is cut off or damaged (%w); take it again", err)
	}
	if len(data) > maxBinarySize {
		return nil, errors.New("the profile expands to more than 12 MiB; take one with debug=1")
	}
	p, err := profile.ParseUncompressed(data)
	if err == nil {
		err = p.CheckValid()
	}
	if err == nil && len(p.SampleType) == 0 {
		err = errors.New("it does not say what it counts")
	}
	if err != nil {
		return nil, fmt.Errorf("the profile is cut off or damaged (%.100w); take it again", err)
	}
	return p, nil
}

func (b *builder) addSample(sample *profile.Sample) error {
	if sample.Value[0] < 0 {
		return errors.New("the profile is the difference of two, as with seconds=N; take one without that")
	}
	if sample.Value[0] == 0 {
		return nil
	}
	var stack events.Stack
	for _, location := range sample.Location {
		for _, line := range location.Line { // These are the inlined calls, the innermost first.
			if err := b.grow(frameSize + len(line.Function.Name)); err != nil {
				return err
			}
			stack = append(stack, events.Frame{
				Function: withoutTypeArguments(line.Function.Name), File: line.Function.Filename, Line: int(line.Line),
			})
		}
	}
	var labels map[string]string
	if len(sample.Label) > 0 {
		labels = map[string]string{}
	}
	for key, values := range sample.Label {
		labels[key] = values[0]
		b.bytes += labelSize + len(key) + len(values[0])
	}
	count, state := sample.Value[0], b.stateOf(stack)
	if err := cmp.Or(b.admit(count), b.admitState(count, state)); err != nil {
		return err
	}
	b.add(count, state, stack, labels)
	return nil
}

// stateOf returns the state for a stack that has the runtime's frames.
func (b *builder) stateOf(stack events.Stack) string {
	switch state := inferState(stack); {
	case state != "":
		return state
	case b.isOfLeaks, len(stack) > 0 && stack[0].Function == "runtime.gopark":
		return "waiting"
	default:
		return "runnable" // A profile stops those that run, so they look the same.
	}
}

// withoutTypeArguments returns "main.Map[...]" for "main.Map[go.shape.int]", as a traceback has it.
func withoutTypeArguments(function string) string {
	open, end := strings.IndexByte(function, '['), strings.LastIndexByte(function, ']')
	if open < 0 || end < open {
		return function
	}
	return function[:open] + "[...]" + function[end+1:]
}
