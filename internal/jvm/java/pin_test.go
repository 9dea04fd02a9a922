package java

import (
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/events"
)

func TestWaitsAreClassifiedWithTheirHolderAndRemedy(t *testing.T) {
	jdk := func(name string, monitors int) events.Frame {
		return events.Frame{Function: "java." + name, Kind: events.RuntimeFrame, Monitors: monitors}
	}
	app := func(name string, monitors int) events.Frame {
		return events.Frame{Function: name, Kind: events.AppFrame, Monitors: monitors}
	}
	park := events.Frame{Function: "jdk.internal.misc.Unsafe.park", File: NativeMethod, Kind: events.RuntimeFrame}
	forName := events.Frame{Function: "java.lang.Class.forName0", File: NativeMethod, Kind: events.RuntimeFrame}
	driver := events.Frame{Function: "org.db.Link.query", Kind: events.LibraryFrame, Monitors: 1}
	nap, run := app("App.nap", 0), app("App.run", 0)
	compute, load := jdk("util.concurrent.ConcurrentHashMap.compute", 1), jdk("lang.ClassLoader.loadClass", 1)
	saved := events.Stack{park, run}
	old := Wait{MonitorsPin: true}

	for name, c := range map[string]struct {
		stack                events.Stack
		wait                 Wait
		reason               events.Reason
		site, holder, remedy string
	}{
		"own": {
			events.Stack{park, nap, app("App.get", 1)}, old,
			events.Monitor, "App.get", "App.get", "synchronized in App.get",
		},
		"own over library": {
			events.Stack{park, driver, app("App.get", 1)}, old,
			events.Monitor, "App.get", "App.get", "ReentrantLock",
		},
		"library": {
			events.Stack{park, driver, run}, old,
			events.Monitor, "App.run", driver.Function, "library org.db:",
		},
		"compute": {
			events.Stack{park, nap, compute, run}, old,
			events.Monitor, "App.nap", compute.Function, "computeIfAbsent",
		},
		"other JDK": {
			events.Stack{park, jdk("util.Hashtable.get", 1), run}, old,
			events.Monitor, "App.run", "java.util.Hashtable.get", "JDK's java.util.Hashtable",
		},
		"loading": {
			events.Stack{park, load, run}, old,
			events.Monitor, "App.run", load.Function, "Loading a class",
		},
		"loading on 24": {
			events.Stack{park, load, run}, Wait{UnderNativeCall: true},
			events.Native, "App.run", "", "Loading a class",
		},
		"under native": {
			events.Stack{park, app("App.get", 1), forName, run}, old,
			events.Native, "App.get", "", "",
		},
		"enters": {
			events.Stack{nap, app("App.get", 1)}, Wait{Kind: EntersMonitor, MonitorsPin: true},
			events.Monitor, "App.nap", "App.nap", "in App.nap",
		},
		"initializer": {
			events.Stack{park, app("A.<clinit>", 1), forName}, old,
			events.ClassInit, "A.<clinit>", "", "",
		},
		"awaits class": {
			events.Stack{run}, Wait{Kind: AwaitsClass},
			events.ClassInit, "App.run", "", "",
		},
		"no monitor": {
			events.Stack{park, run}, old,
			events.Native, "App.run", "", "",
		},
		"saved": {
			saved, Wait{MonitorsPin: true, MonitorsUnknown: true},
			events.Monitor, "App.run", "", "",
		},
		"saved upcall": {
			saved, Wait{MonitorsPin: true, MonitorsUnknown: true, UnderNativeCall: true},
			events.Native, "App.run", "", "",
		},
	} {
		pin := WaitPin(c.stack, c.wait)
		if pin.Reason != c.reason || pin.Site.Function != c.site || pin.Holder.Function != c.holder ||
			!strings.Contains(pin.Remedy, c.remedy) || (pin.Remedy == "") != (c.remedy == "") ||
			pin.Behind != (name == "enters" || name == "awaits class") {
			t.Errorf("%s: got %+v", name, pin)
		}
	}
}

func TestOnlyTheJDKsOwnNativeMethodsAreSystemCalls(t *testing.T) {
	read := events.Stack{{Function: "java.io.FileInputStream.readBytes", File: NativeMethod, Kind: events.RuntimeFrame}}
	own := events.Stack{{Function: "org.db.Link.step", File: NativeMethod, Kind: events.LibraryFrame}}
	got := [...]events.Reason{
		NativePin(read, false).Reason, NativePin(read, true).Reason,
		NativePin(own, false).Reason, NativePin(nil, false).Reason,
	}
	if want := [...]events.Reason{events.Syscall, events.Native, events.Native, events.Native}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
