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

// A tail is the encoded part of an event after its duration. The labels are kept
// beside it, since a map cannot be part of its key.
type tail struct {
	labels  map[string]string
	encoded []byte
}

type tailKey struct {
	atLeast                        bool
	blockedOn, detail, remedy, via string
	site, holder, creator          events.Frame
	stack                          *events.Frame
	depth                          int
}

// maxEncoded bounds the strings and tails that an encoder remembers.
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
	b = append(b, '}')
	if e.Carrier != (events.Carrier{}) {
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
		j.second = t
		j.clock = t.AppendFormat(nil, "2006-01-02T15:04:05")
		j.zone = t.AppendFormat(nil, "Z07:00")
	}
	b = append(b, j.clock...)
	if t.Nanosecond() != 0 {
		// Adding a second keeps the fraction's leading zeros. The point then replaces that 1.
		point := len(b)
		b = bytes.TrimRight(strconv.AppendInt(b, int64(time.Second)+int64(t.Nanosecond()), 10), "0")
		b[point] = '.'
	}
	return append(b, j.zone...)
}

func (j *JSONEncoder) quote(text string) []byte {
	quoted := j.strings[text]
	if quoted == nil {
		quoted, _ = json.Marshal(text) // A string can always be encoded.
		quoted = printable.JSON(quoted)
		j.strings[text] = quoted
	}
	return quoted
}

// tail has package json encode an event with only the later fields, and cuts off the empty head of that.
func (j *JSONEncoder) tail(e *events.Event) []byte {
	const head = `{"kind":"","time":"0001-01-01T00:00:00Z","task":{},"ongoing":false,"duration_ns":0`
	key := tailKey{
		atLeast: e.AtLeast, blockedOn: e.BlockedOn, detail: e.Detail, remedy: e.Remedy, via: e.Via,
		site: e.Site, holder: e.Holder, creator: e.CreatedBy, depth: len(e.Stack),
	}
	if len(e.Stack) > 0 {
		key.stack = &e.Stack[0]
	} else if key == (tailKey{}) && len(e.Labels) == 0 {
		return []byte{'}'}
	}
	t, ok := j.tails[key]
	if !ok || !maps.Equal(t.labels, e.Labels) {
		encoded, _ := json.Marshal(events.Event{ // An event can always be encoded.
			AtLeast: e.AtLeast, BlockedOn: e.BlockedOn, Detail: e.Detail,
			Site: e.Site, Via: e.Via, Holder: e.Holder, Remedy: e.Remedy,
			Labels: e.Labels, Stack: e.Stack, CreatedBy: e.CreatedBy,
		})
		t = tail{e.Labels, printable.JSON(encoded[len(head):])}
		j.tails[key] = t
	}
	return t.encoded
}
