package java

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

const (
	orUpgrade = ", or upgrade to JDK 24 or later, where monitors do not pin."

	classLoadingRemedy = "Loading a class pins its task: load these classes at start-up, on a platform thread."
	computeRemedy      = "ConcurrentHashMap holds a monitor while the function given to compute, computeIfAbsent, " +
		"computeIfPresent or merge runs: do not wait in it, but store a CompletableFuture and wait outside" + orUpgrade
)

// remedy returns what to do about the pin of a wait, or "" if its reason says all that is known.
func remedy(pin *dump.Pin, stack events.Stack) string {
	holder := pin.Holder
	switch {
	case pin.Reason == events.Native && slices.ContainsFunc(stack, loadsClass):
		return classLoadingRemedy
	case holder.Function == "":
		return ""
	case loadsClass(holder):
		return classLoadingRemedy
	case isApp(holder):
		return "Replace the synchronized in " + holder.Function + " by a ReentrantLock" + orUpgrade
	case slices.ContainsFunc(stack[slices.Index(stack, holder):], loadsClass):
		return classLoadingRemedy // the monitor is that of a jar, or of the loader's own tables
	case strings.HasPrefix(holder.Function, "java.util.concurrent.ConcurrentHashMap."):
		return computeRemedy
	case holder.Kind == events.LibraryFrame:
		return "The synchronized is in the library " + packageOf(holder) + ": move to a release of it " +
			"that is made for virtual threads, or call it on platform threads" + orUpgrade
	default:
		return "The synchronized is in the JDK's " + holder.Function + ": use a class that does not " +
			"synchronize, or call this one on platform threads" + orUpgrade
	}
}

func loadsClass(f events.Frame) bool {
	return strings.HasSuffix(f.Function, ".loadClass") || strings.HasSuffix(f.Function, ".loadClassOrNull")
}

// packageOf returns "org.h2.jdbc" for "org.h2.jdbc.Statement.execute", and the class if it has no package.
func packageOf(f events.Frame) string {
	name := f.Function
	for range 2 {
		if i := strings.LastIndexByte(name, '.'); i > 0 {
			name = name[:i]
		}
	}
	return name
}
