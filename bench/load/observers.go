package main

import (
	"io"
	"log"
	"net/http"

	"github.com/felixge/fgprof"

	"github.com/vtdiag/vtdiag/agent"
)

// Each of these pages runs an observer inside the process until its client
// hangs up, as /debug/pprof/trace does.
func init() {
	http.HandleFunc("/observe/agent", func(_ http.ResponseWriter, r *http.Request) {
		a := agent.Agent{TracePinned: agent.TraceFull, Output: io.Discard}
		if err := a.Run(r.Context()); err != nil {
			log.Fatal(err)
		}
	})
	http.HandleFunc("/observe/fgprof", func(_ http.ResponseWriter, r *http.Request) {
		stop := fgprof.Start(io.Discard, fgprof.FormatPprof)
		<-r.Context().Done()
		if err := stop(); err != nil {
			log.Fatal(err)
		}
	})
}
