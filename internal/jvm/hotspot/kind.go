//go:build linux

package hotspot

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/javaframe"
)

// launchers are the packages of main classes that only start the application.
var launchers = []string{"org.springframework.boot.loader.", "io.quarkus.bootstrap.", "org.apache.catalina.startup."}

// An origin is the kind of place that a class was loaded from.
type origin int

const (
	// unknownOrigin is that of the boot loader's classes, and of many that are generated.
	unknownOrigin origin = iota
	// inImage is a module of the runtime image: the JDK's, or one that jlink has added.
	inImage
	inJar
	// inFolder includes a source file, and a folder in an archive, such as "app.jar/!BOOT-INF/classes/!/".
	inFolder
)

// kindOf says whose code a class is. A name like the JDK's is not enough to make it the runtime's, since
// libraries use "javax" and "com.sun" too. It is the application's if it has no package, if it
// is in the main class's package or below, or if it comes from a folder.
func (r *Reader) kindOf(c *Class) events.FrameKind {
	if c.kind != "" {
		return c.kind
	}
	kind, mark := events.LibraryFrame, r.Mark()
	switch from := r.originOf(c); {
	case javaframe.IsJDK(c.Name) && (from == unknownOrigin || from == inImage):
		kind = events.RuntimeFrame
	case !strings.Contains(c.Name, "."), from == inFolder, r.isBesideMain(c):
		kind = events.AppFrame
	}
	// What was read never changes, but the headers of those objects do, as when a thread locks
	// the class. That must not make the stack count as changed.
	r.loads = r.loads[:mark]
	if r.OK() {
		c.kind = kind
	}
	return kind
}

// isBesideMain reports whether c is in the package of the main class, or below.
func (r *Reader) isBesideMain(c *Class) bool {
	mirror := r.Static(r.BootClass("sun.launcher.LauncherHelper"), "appClass")
	if mirror.IsNull() {
		return false
	}
	main := r.classAt(uint64(mirror.Long(Field(r.uint32(r.classes.classOfMirror)))))
	if main == nil || slices.ContainsFunc(launchers, func(p string) bool { return strings.HasPrefix(main.Name, p) }) {
		return false
	}
	return javaframe.IsBesideMain(c.Name, main.Name)
}

// originOf reads the URL that a class's protection domain has for its code.
func (r *Reader) originOf(c *Class) origin {
	if c.isBoot {
		return unknownOrigin
	}
	mirror := r.mirror(c)
	i := slices.IndexFunc(protectionDomainFields, func(name string) bool {
		_, ok := r.findField(mirror.Class, name)
		return ok
	})
	if i < 0 {
		return unknownOrigin
	}
	url := mirror.Follow(protectionDomainFields[i], "codesource", "location")
	switch path := url.Follow("path").Text(); {
	case path == "":
		return unknownOrigin
	case url.Follow("protocol").Text() == "jrt":
		return inImage
	case strings.HasSuffix(strings.TrimRight(path, "!/"), ".jar"):
		return inJar
	default:
		return inFolder
	}
}
