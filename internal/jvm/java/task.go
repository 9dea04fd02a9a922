package java

import "github.com/vtdiag/vtdiag/events"

// The states of a mounted task.
const (
	Running = "running"
	Pinned  = "pinned"
)

// FirstWithoutMonitorPins is the release of the JDK in which synchronized stopped pinning.
const FirstWithoutMonitorPins = 24

// MonitorsPin reports whether synchronized keeps a virtual thread from unmounting in a release of the JDK.
func MonitorsPin(release int) bool { return release < FirstWithoutMonitorPins }

// ParksOnThread reports whether the innermost frame parks the platform thread that it runs on.
func ParksOnThread(stack events.Stack) bool {
	return len(stack) > 0 && stack[0].Function == "jdk.internal.misc.Unsafe.park"
}
