//go:build linux

package hotspot

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
)

var (
	// jdkPackages belong to the JDK whoever loads them. sharedPackages are also used by libraries.
	jdkPackages    = []string{"java.", "jdk.", "sun."}
	sharedPackages = []string{"javax.", "com.sun."}
	// launchers have a main class that only starts the application.
	launchers = []string{"org.springframework.boot.loader.", "io.quarkus.bootstrap.", "org.apache.catalina.startup."}
)

func hasAnyPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// kindOf says whose code a class is. It is the application's if it has no package, if
// it is in the main class's package or below, or if it does not come from a jar.
func (r *Reader) kindOf(c *Class) events.FrameKind {
	if c.kind != "" {
		return c.kind
	}
	kind := events.LibraryFrame
	switch {
	case hasAnyPrefix(c.Name, jdkPackages), c.isBoot && hasAnyPrefix(c.Name, sharedPackages):
		kind = events.RuntimeFrame
	case !strings.Contains(c.Name, "."), r.isBesideMain(c), r.isOutsideJars(c):
		kind = events.AppFrame
	}
	if r.OK() {
		c.kind = kind
	}
	return kind
}

func (r *Reader) isBesideMain(c *Class) bool {
	// The modules of com.example.shop.web.Main are mostly all of com.example.shop.
	const depth = 3
	mirror := r.Static(r.BootClass("sun.launcher.LauncherHelper"), "appClass")
	if mirror.IsNull() {
		return false
	}
	main := r.classAt(uint64(mirror.Long(Field(r.uint32(r.classes.classOfMirror)))))
	if main == nil || hasAnyPrefix(main.Name, launchers) {
		return false
	}
	parts := strings.Split(main.Name, ".")
	return strings.HasPrefix(c.Name, strings.Join(parts[:min(len(parts)-1, depth)], ".")+".")
}

// isOutsideJars reports whether c was loaded from a folder or a source file. The folder
// may be in an archive, as Spring Boot's "app.jar/!BOOT-INF/classes/!/" is.
func (r *Reader) isOutsideJars(c *Class) bool {
	mirror := r.mirror(c)
	for _, name := range protectionDomainFields {
		if _, ok := r.findField(mirror.Class, name); ok {
			path := mirror.Follow(name, "codesource", "location", "path").Text()
			return path != "" && !strings.HasSuffix(strings.TrimRight(path, "!/"), ".jar")
		}
	}
	return false
}
