// Package server watches processes, and serves their metrics, dumps and profiles.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/net/netutil"

	"github.com/vtdiag/vtdiag/internal/server/httpdump"
	"github.com/vtdiag/vtdiag/internal/store/evidence"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	readTimeout  = 10 * time.Second
	writeTimeout = 30 * time.Second // Handlers that need longer extend it.
	idleTimeout  = 5 * time.Minute
	// shutdownTime is how long requests and watches get to end.
	shutdownTime = 5 * time.Second
	maxScrapes   = 16
	// pollTurn lets ten processes be polled at the full rate. More take turns.
	pollTurn = 1500 * time.Microsecond
)

// Options say what to watch, and how to serve it.
type Options struct {
	// PIDs are the processes to watch. With none, the server watches every
	// process whose command line matches Match, or all if that is nil.
	PIDs  []int
	Match *regexp.Regexp
	// Watching says how to watch each process.
	Watching watch.Options
	// Note is told where the server listens, and what goes wrong.
	Note   func(string)
	Listen string
	// Evidence, if set, is a folder in which to save a dump and the recent events of each new finding.
	Evidence string
	// WebConfig is the path of an exporter-toolkit configuration, or empty.
	WebConfig string
}

type server struct {
	Options
	evidence *evidence.Folder
	dumps    httpdump.Queue
	denied   atomic.Int64 // processes that -all may not look at
	profiles atomic.Int64 // profiles that are being taken
	pool     watch.Pool
	// identifying lets one request at a time read the kernel's tables of sockets, which can be long.
	identifying sync.Mutex

	mu      sync.Mutex
	watched map[int]*watched
}

// Run serves until ctx is done, and then returns nil.
func Run(ctx context.Context, opts Options) error {
	config, err := readConfig(opts.WebConfig)
	if err == nil {
		err = web.Validate(opts.WebConfig)
	}
	if err != nil {
		return fmt.Errorf("web config %s: %s; exporter-toolkit's web-configuration.md has the format",
			opts.WebConfig, strings.Join(strings.Fields(err.Error()), " "))
	}
	if err := target.CheckSome(opts.PIDs); err != nil {
		return err
	}
	folder, err := evidence.Open(opts.Evidence, opts.Watching.App...)
	if err != nil {
		return err
	}
	s := &server{
		Options:  opts,
		evidence: folder,
		dumps:    httpdump.NewQueue(),
		pool:     watch.Pool{Turn: pollTurn},
		watched:  map[int]*watched{},
	}
	listener, err := net.Listen("tcp", opts.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with -listen", err)
	}
	scheme := "http"
	if config.TLSConfig.IsEnabled() {
		scheme = "https"
	}
	opts.Note(fmt.Sprintf("listening on %s://%s", scheme, listener.Addr()))
	return s.serve(ctx, listener)
}

func (s *server) serve(ctx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	logger := slog.New(slog.NewTextHandler(noteWriter(s.Note), &slog.HandlerOptions{Level: slog.LevelError}))
	places := maxConnections()
	listener = netutil.LimitListener(listener, places)
	httpServer := &http.Server{
		Handler:     s.routes(slog.NewLogLogger(logger.Handler(), slog.LevelError)),
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		ConnState:   newDoorman(places).track,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 2)
	webConfig := &web.FlagConfig{WebConfigFile: &s.WebConfig}
	go func() { failed <- web.Serve(listener, httpServer, webConfig, logger) }()
	var watches sync.WaitGroup
	start := func(pid int) { watches.Go(func() { s.watch(ctx, pid) }) }
	if len(s.PIDs) == 0 {
		watches.Go(func() { failed <- target.Discover(ctx, s.Match, start, s.setDenied, s.Note) })
	}
	for _, pid := range s.PIDs {
		start(pid)
	}

	var err error
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	cancel()
	shutdown, stop := context.WithTimeout(context.WithoutCancel(ctx), shutdownTime)
	defer stop()
	if errors.Is(httpServer.Shutdown(shutdown), context.DeadlineExceeded) {
		err = cmp.Or(err, httpServer.Close())
	}
	pace.Join(shutdown, &watches) // A watch whose process hangs on a file system is left behind.
	return err
}

func (s *server) routes(errorLog *log.Logger) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: errorLog, MaxRequestsInFlight: maxScrapes,
	}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /{$}", s.index)
	mux.Handle("GET /dump/{pid}", s.private(func(t *watched) http.Handler { return t.dumps.Dump() }))
	mux.Handle("GET /why/{pid}", s.private(func(t *watched) http.Handler { return t.dumps.Why() }))
	mux.Handle("GET /profile/{pid}", s.private(s.profileHandler))
	return mux
}

// A noteWriter passes on each line of a log.
type noteWriter func(string)

func (note noteWriter) Write(line []byte) (int, error) {
	note(strings.TrimSpace(string(line)))
	return len(line), nil
}
