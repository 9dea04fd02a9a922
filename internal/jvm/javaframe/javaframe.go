// Package javaframe says whose code a frame of a JVM's stack runs, where only its name is known.
package javaframe

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
)

var jdkPackages = []string{"java.", "javax.", "jdk.", "sun.", "com.sun."}

// libraryPackages are those of common drivers, clients and frameworks. They are needed
// only for a file that does not show the main class.
var libraryPackages = strings.Fields(`
	ch.qos.logback. com.amazonaws. com.datastax. com.fasterxml. com.github.benmanes.caffeine. com.google.common.
	com.ibm.db2. com.microsoft.sqlserver. com.mongodb. com.mysql. com.rabbitmq. com.zaxxer.hikari. io.agroal. io.grpc.
	io.helidon. io.lettuce. io.micrometer. io.micronaut. io.netty. io.opentelemetry. io.quarkus. io.undertow. io.vertx.
	jakarta. kotlin. kotlinx. okhttp3. okio. oracle. org.apache. org.eclipse.jetty. org.glassfish. org.gradle. org.h2.
	org.hibernate. org.jboss. org.jooq. org.junit. org.mariadb. org.postgresql. org.slf4j. org.springframework.
	org.sqlite. org.testng. reactor. redis.clients. scala. software.amazon.awssdk. worker.org.gradle.`)

func hasAnyPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// IsJDK reports whether a class or a function is named like the JDK's.
func IsJDK(name string) bool { return hasAnyPrefix(name, jdkPackages) }

// Kind returns the kind of a frame when the main class is unknown. All that is neither
// the JDK's nor a common library's then counts as the application's.
func Kind(function string) events.FrameKind {
	switch {
	case IsJDK(function):
		return events.RuntimeFrame
	case hasAnyPrefix(function, libraryPackages):
		return events.LibraryFrame
	default:
		return events.AppFrame
	}
}

// IsBesideMain reports whether a class is in the package of the main class, or below, or has no package.
func IsBesideMain(class, main string) bool {
	// The modules of com.example.shop.web.Main are mostly all of com.example.shop.
	const depth = 3
	parts := strings.Split(main, ".")
	return !strings.Contains(class, ".") ||
		strings.HasPrefix(class, strings.Join(parts[:min(len(parts)-1, depth)], ".")+".")
}

// A Classifier gives kinds to the frames of one thread dump. The zero value goes by [Kind].
type Classifier struct{ mainClass string }

// Learn takes the main class from a function on the main thread's stack, if it is the first
// main method that is not a launcher's. That thread comes first in a dump.
func (c *Classifier) Learn(function string) {
	class, isMain := strings.CutSuffix(function, ".main")
	if isMain && c.mainClass == "" && Kind(function) == events.AppFrame {
		c.mainClass = class
	}
}

// Kind returns the kind of a frame.
func (c *Classifier) Kind(function string) events.FrameKind {
	class := function[:max(strings.LastIndexByte(function, '.'), 0)]
	switch {
	case c.mainClass == "" || IsJDK(function):
		return Kind(function)
	case IsBesideMain(class, c.mainClass):
		return events.AppFrame
	default:
		return events.LibraryFrame
	}
}
