package tracer

import (
	"bytes"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// A JSONEncoder writes what package json would for an event, at a tenth of the
// cost: it encodes only once what many events share. The zero value is ready.
type JSONEncoder struct {
	strings map[string][]byte
	tails   map[tailKey]tail
	// clock and zone are the text before and after the fraction, for times within second.
	second      time.Time
	clock, zone []byte
}

// A tail is the part of an event after its duration.
type tail struct {
	labels  map[string]string
	encoded []byte
}

type tailKey struct {
	atLeast                   bool
	blockedOn, detail, remedy string
	site, holder, creator     events.Frame
	stack                     *events.Frame
	depth                     int
}

const maxEncoded = 10_000

// Append appends e as a line.
func (j *JSONEncoder) Append(b []byte, e *events.Event) []byte {
	if j.strings == nil || len(j.strings)+len(j.tails) > maxEncoded {
		j.strings, j.tails = map[string][]byte{}, map[tailKey]tail{}
	}
	field := func(name string) {
		if b[len(b)-1] != '{' {
			b = append(b, ',')
		}
		b = append(b, name...)
	}
	text := func(name, value string) {
		if value != "" {
			field(name)
			b = append(b, j.quote(value)...)
		}
	}
	number := func(name string, value uint64) {
		if value != 0 {
			field(name)
			b = strconv.AppendUint(b, value, 10)
		}
	}
	b = append(b, '{')
	text(`"kind":`, string(e.Kind))
	b = append(j.appendTime(append(b, `,"time":"`...), e.Time), '"')
	number(`"pid":`, uint64(e.PID))
	b = append(b, `,"task":{`...)
	number(`"id":`, e.Task.ID)
	text(`"name":`, e.Task.Name)
	number(`"scope":`, e.Task.Scope)
	number(`"parent":`, e.Task.Parent)
	number(`"age_ns":`, uint64(e.Task.Age))
	if b = append(b, '}'); e.Carrier != (events.Carrier{}) {
		b = strconv.AppendInt(append(b, `,"carrier":{"tid":`...), int64(e.Carrier.TID), 10)
		if e.Carrier.Custom {
			b = append(b, `,"custom":true`...)
		}
		b = append(b, '}')
	}
	text(`"reason":`, string(e.Reason))
	text(`"outcome":`, string(e.Outcome))
	b = strconv.AppendBool(append(b, `,"ongoing":`...), e.Ongoing)
	b = strconv.AppendInt(append(b, `,"duration_ns":`...), int64(e.Duration), 10)
	return append(append(b, j.tail(e)...), '\n')
}

// appendTime appends t as [time.RFC3339Nano] has it.
func (j *JSONEncoder) appendTime(b []byte, t time.Time) []byte {
	if j.clock == nil || t.Unix() != j.second.Unix() || t.Location() != j.second.Location() {
		j.second, j.clock, j.zone = t, t.AppendFormat(nil, "2006-01-02T15:04:05"), t.AppendFormat(nil, "Z07:00")
	}
	if b = append(b, j.clock...); t.Nanosecond() != 0 {
		// The leading 1 keeps the zeros after it, and gives its place to the point.
		point := len(b)
		b = bytes.TrimRight(strconv.AppendInt(b, int64(time.Second)+int64(t.Nanosecond()), 10), "0")
		b[point] = '.'
	}
	return append(b, j.zone...)
}

func (j *JSONEncoder) quote(text string) []byte {
	quoted := j.strings[text]
	if quoted == nil {
		quoted, _ = json.Marshal(text) // a string always can be
		quoted = printable.JSON(quoted)
		j.strings[text] = quoted
	}
	return quoted
}

func (j *JSONEncoder) tail(e *events.Event) []byte {
	const head = `{"kind":"","time":"0001-01-01T00:00:00Z","task":{},"ongoing":false,"duration_ns":0`
	key := tailKey{
		atLeast: e.AtLeast, blockedOn: e.BlockedOn, detail: e.Detail, remedy: e.Remedy,
		site: e.Site, holder: e.Holder, creator: e.CreatedBy, depth: len(e.Stack),
	}
	if len(e.Stack) > 0 {
		key.stack = &e.Stack[0]
	} else if key == (tailKey{}) && len(e.Labels) == 0 {
		return []byte{'}'}
	}
	t, ok := j.tails[key]
	if !ok || !maps.Equal(t.labels, e.Labels) {
		encoded, _ := json.Marshal(events.Event{ // it has nothing that cannot be
			AtLeast: e.AtLeast, BlockedOn: e.BlockedOn, Detail: e.Detail, Site: e.Site, Holder: e.Holder, Remedy: e.Remedy,
			Labels: e.Labels, Stack: e.Stack, CreatedBy: e.CreatedBy,
		})
		t = tail{e.Labels, printable.JSON(encoded[len(head):])}
		j.tails[key] = t
	}
	return t.encoded
}
