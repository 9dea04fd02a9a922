package exporters

import (
	"net/http"
	"os"

	"github.com/vtdiag/vtdiag/internal/server/httpdump"
)

// DumpHandler returns a handler that serves the dump of this process. It takes
// the parameters all and format, which is text or json, and takes one dump at a time.
//
// A dump holds paths and labels. Like net/http/pprof, mount it only where just
// those who may see them can reach it.
func DumpHandler() http.Handler { return httpdump.NewQueue().Process(os.Getpid()).Dump() }

// WhyHandler is like [DumpHandler], but says why this process is stuck, as the command
// "vtdiag why" does. That takes a second. Its one parameter is format.
func WhyHandler() http.Handler { return httpdump.NewQueue().Process(os.Getpid()).Why() }
