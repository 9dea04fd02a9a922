package wall

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// A Format writes a profile.
type Format func(*Profile, io.Writer) error

// FormatOf returns the format that a file's name asks for.
func FormatOf(name string) (Format, error) {
	for suffix, format := range map[string]Format{
		".pb.gz": (*Profile).WritePprof, ".html": (*Profile).writeFlameGraph, ".folded": (*Profile).writeFolded,
	} {
		if strings.HasSuffix(name, suffix) {
			return format, nil
		}
	}
	return nil, fmt.Errorf("%q does not end in .pb.gz, .html or .folded", name)
}

// WithoutIdle returns p without the time in which carriers had nothing to do.
func (p *Profile) WithoutIdle() *Profile {
	busy := *p
	busy.Samples = slices.DeleteFunc(slices.Clone(p.Samples), func(s *Sample) bool { return s.State == Idle })
	return &busy
}

// frames returns the stack to show, innermost first. A flame graph has no labels,
// so there the task's name and the state are frames too. A task that a library started
// comes under its parent.
func (s *Sample) frames(flameGraph bool) events.Stack {
	var stack events.Stack
	add := func(name string) { stack = append(stack, events.Frame{Function: name}) }
	if s.Call != "" {
		add(s.Call)
	}
	stack = append(stack, s.Stack...)
	switch {
	case s.Cut && len(s.Stack) > 0:
		add("[truncated]")
	case s.Cut:
		add("[no stack]")
	}
	if len(s.ParentStack) > 0 {
		add("[go]")
		stack = append(stack, s.ParentStack...)
	}
	if name := s.Labels["task"]; name != "" && flameGraph {
		add("[task " + name + "]")
	}
	if flameGraph || len(s.Stack) == 0 {
		add("[" + string(s.State) + "]")
	}
	return stack
}

// WritePprof writes p in pprof's format, with the label "state" and the tasks' own.
func (p *Profile) WritePprof(w io.Writer) error { return p.pprof(false).Write(w) }

func (p *Profile) pprof(flameGraph bool) *profile.Profile {
	// A mapping that claims to be symbolized keeps pprof from looking for the binary.
	mapping := &profile.Mapping{
		ID: 1, File: printable.String(p.Process.Executable),
		HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
	}
	unit := &profile.ValueType{Type: "wall", Unit: "nanoseconds"}
	out := &profile.Profile{
		SampleType: []*profile.ValueType{unit}, PeriodType: unit, Period: 1, Mapping: []*profile.Mapping{mapping},
		TimeNanos: p.Start.UnixNano(), DurationNanos: p.Duration.Nanoseconds(), Comments: p.Notes,
	}
	locations, functions := map[events.Frame]*profile.Location{}, map[events.Frame]*profile.Function{}
	locate := func(f events.Frame) *profile.Location {
		if locations[f] != nil {
			return locations[f]
		}
		key := events.Frame{Function: f.Function, File: f.File}
		if functions[key] == nil {
			functions[key] = &profile.Function{
				ID: uint64(len(functions) + 1), Name: printable.String(f.Function), Filename: printable.String(f.File),
			}
			out.Function = append(out.Function, functions[key])
		}
		line := profile.Line{Function: functions[key], Line: int64(f.Line)}
		locations[f] = &profile.Location{ID: uint64(len(locations) + 1), Mapping: mapping, Line: []profile.Line{line}}
		out.Location = append(out.Location, locations[f])
		return locations[f]
	}
	for _, s := range p.Samples {
		sample := &profile.Sample{
			Value: []int64{s.Time.Nanoseconds()},
			Label: map[string][]string{"state": {string(s.State)}},
		}
		for key, value := range s.Labels {
			if key == "state" {
				key = "label.state"
			}
			sample.Label[printable.String(key)] = []string{printable.String(value)}
		}
		for _, f := range s.frames(flameGraph) {
			sample.Location = append(sample.Location, locate(f))
		}
		out.Sample = append(out.Sample, sample)
	}
	return out.Compact()
}

// writeFolded writes a line for each stack: its functions from the outermost, and microseconds.
func (p *Profile) writeFolded(w io.Writer) error {
	times := map[string]int64{}
	for _, s := range p.Samples {
		var names []string
		for _, f := range slices.Backward(s.frames(true)) {
			names = append(names, strings.ReplaceAll(printable.String(f.Function), ";", ","))
		}
		times[strings.Join(names, ";")] += s.Time.Microseconds()
	}
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(times)) {
		if times[stack] > 0 {
			fmt.Fprintln(out, stack, times[stack])
		}
	}
	return out.Flush()
}
