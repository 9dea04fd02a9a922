package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A service is a real server that runs, with the requests that load it.
type service struct {
	*target
	name       string
	executable string
	// logFile has its output, unless that goes to the user.
	logFile string
	// request makes one of a mix of requests. client tells apart those who call it at the same time.
	request func(ctx context.Context, client int) error
}

// A serviceStarter returns a service that answers. The caller must stop it.
type serviceStarter func(context.Context, variant) (*service, error)

// clients is how many requests a load keeps going at once.
const clients = 32

// freeAddress returns a loopback address that nothing listens on.
func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// launch runs the service's executable in a new folder, and returns once a request succeeds.
func (h *harness) launch(ctx context.Context, s *service, address string, args ...string) error {
	dir, err := os.MkdirTemp(h.dir, s.name)
	if err != nil {
		return err
	}
	logFile, err := os.Create(dir + ".log")
	if err != nil {
		return err
	}
	defer logFile.Close()
	s.logFile = logFile.Name()
	cmd := exec.CommandContext(ctx, s.executable, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, logFile, logFile
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.target = &target{pid: strconv.Itoa(cmd.Process.Pid), address: address, stop: func() {
		kill(cmd)
		_ = os.RemoveAll(dir) // What is left goes with the harness's folder.
	}}

	if err := await(ctx, func() error { return s.request(ctx, 0) }); err != nil {
		s.stop()
		return s.failure(err)
	}
	return nil
}

// failure adds to err the name of s, and the start of its output, which would show a crash.
func (s *service) failure(err error) error {
	said, _ := os.ReadFile(s.logFile) // Without it there is only less to tell.
	return fmt.Errorf("%s: %w\n%.10000s", s.name, err, said)
}

// await returns once check succeeds, or with its last error after a minute.
func await(ctx context.Context, check func() error) error {
	deadline := time.Now().Add(time.Minute)
	for {
		err := check()
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// newClient returns an HTTP client that keeps a connection for each of a load's clients.
func newClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
}

// exchange makes a request, and fails unless it succeeds. It returns the answer with at most
// 64 kB of the body read and the rest dropped, so that an endless answer ends too.
func exchange(
	ctx context.Context, client *http.Client, method, url string, header http.Header, body []byte,
) (trailer http.Header, err error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		req.Header = header
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s", method, url, resp.Status)
	}
	err = discard(io.LimitReader(resp.Body, 64e3))
	return resp.Trailer, err
}

// A traffic is the load on a service: clients that each make one request after another.
type traffic struct {
	answered, failed atomic.Int64
	lastFailure      atomic.Pointer[error]
	cancel           context.CancelFunc
	clients          sync.WaitGroup
}

// startLoad returns once the load is under way. The caller must stop it.
func (s *service) startLoad(ctx context.Context) (*traffic, error) {
	l := new(traffic)
	ctx, l.cancel = context.WithCancel(ctx)
	for client := range clients {
		l.clients.Go(func() {
			for ctx.Err() == nil {
				l.count(ctx, s.request(ctx, client))
			}
		})
	}
	if err := l.awaitAnswers(ctx, 10*clients); err != nil {
		return nil, errors.Join(err, l.stop())
	}
	return l, nil
}

func (l *traffic) count(ctx context.Context, err error) {
	switch {
	case err == nil:
		l.answered.Add(1)
	case ctx.Err() == nil:
		l.failed.Add(1)
		l.lastFailure.Store(&err)
	}
}

// awaitAnswers returns once n more requests have succeeded.
func (l *traffic) awaitAnswers(ctx context.Context, n int64) error {
	goal := l.answered.Load() + n
	return await(ctx, func() error {
		if l.answered.Load() < goal {
			return errors.New("the load gets no answers")
		}
		return nil
	})
}

// stop fails if more than one request in a hundred did, for then the service was not healthy.
func (l *traffic) stop() error {
	l.cancel()
	l.clients.Wait()
	answered, failed := l.answered.Load(), l.failed.Load()
	if 100*failed > answered {
		return fmt.Errorf("%d of %d requests failed: %w", failed, answered+failed, *l.lastFailure.Load())
	}
	return nil
}

// underLoad calls measure while s is loaded.
func (s *service) underLoad(ctx context.Context, measure func(*traffic) error) error {
	l, err := s.startLoad(ctx)
	if err == nil {
		err = errors.Join(measure(l), l.stop())
	}
	if err != nil {
		return s.failure(err)
	}
	return nil
}
