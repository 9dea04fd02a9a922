package threaddump

import (
	"cmp"
	"io"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/store/jsonstream"
)

// ReadJSON adds to all the threads of Thread.dump_to_file -format=json. It holds
// one thread in memory at a time.
func (all *All) ReadJSON(r io.Reader) error {
	dec := jsonstream.NewDecoder(r)
	return dec.Place(dec.Fields(func(name string) error {
		if name != "threadDump" {
			return dec.Skip()
		}
		return all.readDump(dec)
	}))
}

func (all *All) readDump(dec *jsonstream.Decoder) error {
	return dec.Fields(func(name string) error {
		switch name {
		case "processId":
			return jsonstream.Decode(dec, (*number)(&all.PID))
		case "time":
			var text string
			err := jsonstream.Decode(dec, &text)
			all.Time, _ = time.Parse(time.RFC3339Nano, text)
			return err
		case "runtimeVersion":
			return jsonstream.Decode(dec, &all.Version)
		case "threadContainers":
			return dec.Items(func() error { return all.readContainer(dec) })
		default:
			return dec.Skip()
		}
	})
}

type jsonThread struct {
	TID         number `json:"tid"`
	Carrier     number `json:"carrier"`
	Name        string `json:"name"`
	State       string `json:"state"`
	Virtual     bool   `json:"virtual"`
	BlockedOn   string `json:"blockedOn"`
	WaitingOn   string `json:"waitingOn"`
	ParkBlocker struct {
		Object string `json:"object"`
		// Owner is new in JDK 26.
		Owner number `json:"owner"`
	} `json:"parkBlocker"`
	Monitors []struct {
		Depth int `json:"depth"`
		// Locks has null for a lock that the compiler has eliminated.
		Locks []string `json:"locks"`
	} `json:"monitorsOwned"`
	Stack jsonstream.Raw `json:"stack"`
}

func (t *jsonThread) thread(trace *Trace) Thread {
	waits := cmp.Or(t.BlockedOn, t.WaitingOn, t.ParkBlocker.Object)
	thread := Thread{
		ID: uint64(t.TID), Name: t.Name, State: t.State, Virtual: t.Virtual, Carrier: uint64(t.Carrier),
		Waits: waits, Trace: trace, awaited: awaited{object: identified(waits)},
	}
	if waits == t.ParkBlocker.Object {
		thread.awaited.owner = uint64(t.ParkBlocker.Owner)
	}
	for _, frame := range t.Monitors {
		for _, lock := range frame.Locks {
			if lock != "" {
				thread.held = append(thread.held, hold{identified(lock), frame.Depth})
			}
		}
	}
	return thread
}

func (all *All) readContainer(dec *jsonstream.Decoder) error {
	var scope java.Scope // A container is a scope if it has an owner.
	var t jsonThread
	err := dec.Fields(func(name string) error {
		switch name {
		case "owner":
			return jsonstream.Decode(dec, (*number)(&scope.Owner))
		case "threads":
			return dec.Items(func() error {
				t = jsonThread{Stack: t.Stack[:0]}
				if err := jsonstream.Decode(dec, &t); err != nil {
					return err
				}
				if scope.Owner != 0 {
					scope.Members = append(scope.Members, uint64(t.TID))
				}
				if t.Name == "main" {
					for _, frame := range splitJSON(string(t.Stack)) {
						all.traces.learn([]byte(frame), false)
					}
				}
				all.add(t.thread(all.traces.get(t.Stack, splitJSON)))
				return all.check()
			})
		default:
			return dec.Skip()
		}
	})
	if scope.Owner != 0 {
		all.scopes = append(all.scopes, &scope)
	}
	return err
}

func splitJSON(text string) (frames []string) {
	_ = jsonstream.Parse(jsonstream.Raw(text), &frames) // Anything but a list of strings gives an empty stack.
	return frames
}

// A number is an id, which the JDK writes as a string or as a number.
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
