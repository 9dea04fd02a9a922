package server

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/target/profiler"
)

const (
	maxProfiles = 16
	maxSeconds  = 600
)

// profileHandler returns the handler of t's profiles, which is called as /debug/pprof/profile is.
func (s *server) profileHandler(t *watched) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), "10"))
		if err != nil || seconds < 1 || seconds > maxSeconds {
			http.Error(w, fmt.Sprintf("use seconds from 1 to %d", maxSeconds), http.StatusBadRequest)
			return
		}
		defer s.profiles.Add(-1)
		if s.profiles.Add(1) > maxProfiles {
			http.Error(w, "too many profiles are being taken; try again", http.StatusTooManyRequests)
			return
		}
		duration := time.Duration(seconds) * time.Second
		// The read deadline is lifted because reaching it would cancel the request.
		// Neither call fails on a connection of net/http.
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Time{})
		_ = control.SetWriteDeadline(time.Now().Add(duration + writeTimeout))
		p, err := profiler.Take(r.Context(), t.pid, profiler.Options{Duration: duration, App: s.Watching.App})
		if err != nil {
			http.Error(w, printable.String(err.Error()), http.StatusServiceUnavailable)
			return
		}
		if !r.Form.Has("idle") {
			p = p.WithoutIdle()
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="wall-%d.pb.gz"`, t.pid))
		_ = p.WritePprof(w) // It fails only if the client has gone.
	})
}
