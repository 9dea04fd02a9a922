package threaddump

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/store/jsonstream"
)

// A threadInfo is java.lang.management.ThreadInfo, as Spring's Actuator writes it.
type threadInfo struct {
	ID       uint64 `json:"threadId"`
	Name     string `json:"threadName"`
	State    string `json:"threadState"`
	LockName string `json:"lockName"`
	// LockOwner is -1 if there is none.
	LockOwner     int64          `json:"lockOwnerId"`
	Monitors      []lockInfo     `json:"lockedMonitors"`
	Synchronizers []lockInfo     `json:"lockedSynchronizers"`
	Stack         []stackElement `json:"stackTrace"`
}

type lockInfo struct {
	Class string `json:"className"`
	Hash  int32  `json:"identityHashCode"`
	Depth int    `json:"lockedStackDepth"`
}

func (l lockInfo) object() object { return identified(fmt.Sprintf("%s@%x", l.Class, uint32(l.Hash))) }

type stackElement struct {
	Class    string `json:"className"`
	Method   string `json:"methodName"`
	File     string `json:"fileName"`
	Line     int    `json:"lineNumber"`
	IsNative bool   `json:"nativeMethod"`
}

// text returns the frame as Java prints it.
func (e stackElement) text() []byte {
	position := cmp.Or(e.File, "Unknown Source")
	if e.IsNative {
		position = java.NativeMethod
	} else if e.Line > 0 {
		position += ":" + strconv.Itoa(e.Line)
	}
	return []byte(e.Class + "." + e.Method + "(" + position + ")")
}

// ReadActuator returns the threads in the JSON of Spring Boot's /actuator/threaddump.
// With an error it returns those that came before the fault.
func (all *All) ReadActuator(r io.Reader) (*dump.Dump, error) {
	dec := jsonstream.NewDecoder(r)
	err := dec.Fields(func(name string) error {
		if name != "threads" {
			return dec.Skip()
		}
		return dec.Items(func() error {
			var info threadInfo
			if err := jsonstream.Decode(dec, &info); err != nil {
				return err
			}
			all.addPlatform(all.threadOf(&info))
			return all.check()
		})
	})
	d := newDump("", imitationNote)
	all.Complete(d)
	snapshot.Finish(d)
	return d, dec.Place(err)
}

func (all *All) threadOf(info *threadInfo) *Thread {
	var frames frameText
	for _, element := range info.Stack {
		text := element.text()
		all.traces.learn(text, false)
		frames.add(text)
	}
	t := &Thread{ID: info.ID, Name: info.Name, State: info.State, Trace: all.traces.get(frames.text, splitLines)}
	t.awaited = awaited{object: identified(info.LockName), owner: uint64(max(info.LockOwner, 0))}
	for _, monitor := range info.Monitors {
		t.held = append(t.held, hold{monitor.object(), monitor.Depth})
	}
	for _, synchronizer := range info.Synchronizers {
		t.held = append(t.held, hold{synchronizer.object(), noFrame})
	}
	return t
}
