package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by packaging/dist, through the linker.
var release string

// version names this build. The go command records the module's version, or
// "(devel)" if it was not told to look at version control.
func version() string {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	name := cmp.Or(release, recorded, "(devel)")
	return fmt.Sprintf("%s %s %s/%s", name, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
