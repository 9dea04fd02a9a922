package threaddump

import (
	"encoding/json"
	"io"
	"time"

	"github.com/vtdiag/vtdiag/internal/jsonstream"
)

// ReadJSON adds to all the threads of Thread.dump_to_file -format=json. It holds
// one thread in memory at a time.
func (all *All) ReadJSON(r io.Reader) error {
	dec := jsonstream.NewDecoder(r)
	return jsonstream.Place(dec, jsonstream.Fields(dec, func(string) error { return all.readDump(dec) }))
}

func (all *All) readDump(dec *json.Decoder) error {
	return jsonstream.Fields(dec, func(name string) error {
		switch name {
		case "processId":
			return dec.Decode((*number)(&all.PID))
		case "time":
			var text string
			err := dec.Decode(&text)
			all.Time, _ = time.Parse(time.RFC3339Nano, text)
			return err
		case "runtimeVersion":
			return dec.Decode(&all.Version)
		case "threadContainers":
			return jsonstream.Items(dec, func() error { return all.readContainer(dec) })
		default:
			return jsonstream.Skip(dec)
		}
	})
}

type jsonThread struct {
	TID, Carrier         number
	Name, State          string
	Virtual              bool
	BlockedOn, WaitingOn string
	ParkBlocker          struct{ Object string }
	Stack                json.RawMessage
}

func (all *All) readContainer(dec *json.Decoder) error {
	var c container
	var t jsonThread
	err := jsonstream.Fields(dec, func(name string) error {
		switch name {
		case "container":
			return dec.Decode(&c.name)
		case "parent":
			return dec.Decode(&c.parent)
		case "owner":
			return dec.Decode((*number)(&c.owner))
		case "threads":
			return jsonstream.Items(dec, func() error {
				t = jsonThread{Stack: t.Stack[:0]}
				if err := dec.Decode(&t); err != nil {
					return err
				}
				if c.owner != 0 {
					c.members = append(c.members, uint64(t.TID))
				}
				all.add(Thread{
					ID: uint64(t.TID), Name: t.Name, State: t.State, Virtual: t.Virtual, Carrier: uint64(t.Carrier),
					Waits: t.BlockedOn + t.WaitingOn + t.ParkBlocker.Object, Trace: all.traces.get(t.Stack, splitJSON),
				})
				if all.Check == nil {
					return nil
				}
				return all.Check()
			})
		default:
			return jsonstream.Skip(dec)
		}
	})
	if c.owner != 0 {
		all.scopes = append(all.scopes, c)
	}
	return err
}

func splitJSON(text string) (frames []string) {
	_ = json.Unmarshal([]byte(text), &frames) // what is no list of strings is no stack
	return frames
}

// A number is an id, which the JDK writes as a string.
type number uint64

func (n *number) UnmarshalJSON(text []byte) error {
	*n = 0
	for _, c := range text {
		if '0' <= c && c <= '9' {
			*n = *n*10 + number(c-'0')
		}
	}
	return nil
}
