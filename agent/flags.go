package agent

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/vtdiag/vtdiag/internal/target/focus"
	"github.com/vtdiag/vtdiag/internal/watch"
)

// A TraceMode says how much to print about each site of a pin.
type TraceMode string

// The modes of tracing.
const (
	TraceOff   TraceMode = "off"
	TraceShort TraceMode = "short" // one line
	TraceFull  TraceMode = "full"  // and the stack
)

const modeVariable = "VTDIAG_TRACE_PINNED"

// check returns an error that lists the modes, unless m is one.
func (m TraceMode) check() error {
	if m != TraceOff && m != TraceShort && m != TraceFull {
		return fmt.Errorf("%q is no trace mode: use off, short or full", string(m))
	}
	return nil
}

func (a *Agent) mode() (TraceMode, error) {
	if a.TracePinned != "" {
		return a.TracePinned, a.TracePinned.check()
	}
	mode := cmp.Or(TraceMode(os.Getenv(modeVariable)), TraceOff)
	if err := mode.check(); err != nil {
		return "", fmt.Errorf("%s: %w", modeVariable, err)
	}
	return mode, nil
}

// RegisterFlags adds -trace-pinned, -pin-threshold, -pin-ignore, -pin-app,
// -pin-recording and -pin-evidence to flags. Those that are given override a's fields.
func (a *Agent) RegisterFlags(flags *flag.FlagSet) {
	flags.Func("trace-pinned",
		"print tasks that block while holding a thread: `off|short|full` (default $"+modeVariable+", or off)",
		func(text string) error {
			a.TracePinned = TraceMode(text)
			return a.TracePinned.check()
		})
	flags.Func("pin-threshold", "report a pin once it is this `old` (default 20ms)", func(text string) (err error) {
		a.Threshold, err = watch.ParseThreshold(text)
		return err
	})
	flags.StringVar(&a.Recording.File, "pin-recording", a.Recording.File,
		"record pins and the other events of tasks in this JFR `file`")
	flags.StringVar(&a.Evidence, "pin-evidence", a.Evidence,
		"save a dump and the recent events in this `folder` when a finding appears")
	// The first use of a flag overrides the field, and later ones add to it.
	var ignore *regexp.Regexp
	flags.Func("pin-ignore", "leave out pins whose blocker or stack matches `regexp`; may be repeated",
		func(pattern string) (err error) {
			ignore, err = focus.Either(ignore, pattern)
			a.Ignore = ignore
			return err
		})
	var app []string
	flags.Func("pin-app", "count functions that begin with `prefix` as the application's; may be repeated",
		func(prefix string) error {
			app = append(app, prefix)
			a.App = app
			return checkApp(app)
		})
}

// checkApp refuses an empty prefix, which would make every library the application.
func checkApp(prefixes []string) error {
	if slices.Contains(prefixes, "") {
		return errors.New("a prefix of the application is empty; give one such as example.com/billing")
	}
	return nil
}
