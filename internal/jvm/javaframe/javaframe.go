// Package javaframe says whose code a frame of a JVM's stack runs, where only its name is known.
package javaframe

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
)

var jdkPackages = []string{"java.", "javax.", "jdk.", "sun.", "com.sun."}

// Kind returns the kind of a frame in a thread dump or a flight recording. Neither says where a
// class came from, so all that is not the JDK's counts as the application's.
func Kind(function string) events.FrameKind {
	if slices.ContainsFunc(jdkPackages, func(prefix string) bool { return strings.HasPrefix(function, prefix) }) {
		return events.RuntimeFrame
	}
	return events.AppFrame
}
