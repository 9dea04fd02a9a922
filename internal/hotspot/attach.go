//go:build linux

package hotspot

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/pin"
)

const (
	// patience is how long a JVM gets for a command that takes it milliseconds.
	patience = 10 * time.Second
	// maxAnswer is far above Thread.print of 10,000 threads.
	maxAnswer = 256 << 20
	maxLine   = 1 << 20
)

var errSilent = errors.New("the JVM did not answer within 10s: it hangs, collects garbage, or serves another tool; try again")

var errIgnored = errors.New("the JVM did not start its attach listener: it hangs, or an options file has -XX:+DisableAttachMechanism")

var errStopped = errors.New("the JVM is stopped")

func withPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, patience, errSilent)
}

// jcmd runs a diagnostic command and returns what it printed. A command that
// fails often says so only there.
func (p *Process) jcmd(ctx context.Context, command string) (string, error) {
	var answer strings.Builder
	err := p.eachLine(ctx, command, func(line []byte) { answer.WriteString(string(line) + "\n") })
	return answer.String(), err
}

// eachLine runs a diagnostic command, and passes each line of the answer to use.
func (p *Process) eachLine(ctx context.Context, command string, use func([]byte)) error {
	conn, err := p.connect(ctx)
	if err != nil {
		return cmp.Or(p.kernel.Check(), err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()

	// A request is the protocol's version, an operation and three arguments.
	_, err = io.WriteString(conn, "1\x00jcmd\x00"+command+"\x00\x00\x00")
	lines := bufio.NewScanner(io.LimitReader(conn, maxAnswer))
	lines.Buffer(make([]byte, 32<<10), maxLine)
	if err == nil && (!lines.Scan() || lines.Text() != "0") {
		lines.Scan()
		name, _, _ := strings.Cut(command, " ")
		err = fmt.Errorf("the JVM refused %s: %s", name, cmp.Or(lines.Text(), "it hung up"))
	}
	for err == nil && lines.Scan() {
		use(lines.Bytes())
	}
	if err = cmp.Or(lines.Err(), err); err != nil {
		return cmp.Or(context.Cause(ctx), p.kernel.Check(), err)
	}
	return nil
}

// connect connects to the JVM's attach listener, which it starts if need be.
func (p *Process) connect(ctx context.Context) (net.Conn, error) {
	if strings.HasPrefix(p.status("State"), "T") {
		return nil, fmt.Errorf("%w, and only a running one answers; kill -CONT %d resumes it", errStopped, p.kernel.PID)
	}
	tmp, err := p.folder("/tmp")
	if err != nil {
		return nil, err
	}
	defer tmp.Close()
	conn, err := p.dial(tmp)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ECONNREFUSED) {
		return p.summon(ctx, tmp)
	}
	return conn, err
}

func (p *Process) dial(tmp folder) (conn net.Conn, err error) {
	socket, err := tmp.open(".java_pid"+strconv.Itoa(p.user.pid), unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	foreign := fmt.Errorf("%s is not the JVM's socket; remove it", socket.Name())
	if info, err := socket.Stat(); err != nil || info.Mode().Type() != fs.ModeSocket {
		return nil, foreign
	}
	err = p.user.do(func() (err error) {
		conn, err = net.Dial("unix", "/proc/thread-self/fd/"+strconv.Itoa(int(socket.Fd())))
		return err
	})
	switch {
	case errors.Is(err, unix.EAGAIN):
		return nil, errSilent
	case err != nil:
		return nil, err
	case peerOf(conn.(*net.UnixConn)) != p.kernel.PID:
		_ = conn.Close()
		return nil, foreign
	}
	return conn, nil
}

// peerOf returns the pid of the process that listens at the other end, or zero.
func peerOf(conn *net.UnixConn) (pid int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid = int(peer.Pid)
			}
		})
	}
	return pid
}

// summon has the JVM start its listener, which it does on SIGQUIT if a certain
// file exists.
func (p *Process) summon(ctx context.Context, tmp folder) (net.Conn, error) {
	p.attaching.Lock()
	defer p.attaching.Unlock()
	if conn, err := p.dial(tmp); err == nil {
		return conn, nil
	}
	if p.ignored {
		return nil, errIgnored
	} else if err := p.checkTakesSignal(); err != nil {
		return nil, err
	}
	name := ".attach_pid" + strconv.Itoa(p.user.pid)
	trigger, err := tmp.open(name, unix.O_CREAT|unix.O_RDONLY)
	if err != nil {
		return nil, fmt.Errorf("%w; attaching needs a /tmp that the JVM can write to", err)
	}
	defer tmp.remove(name, 0)
	defer trigger.Close()
	if err := p.quit(); err != nil {
		return nil, err
	}

	// Without the file the JVM would print its threads, so even an interrupt waits a moment.
	ctx, cancel := withPatience(context.WithoutCancel(ctx))
	defer cancel()
	for pause := 200 * time.Microsecond; pin.Sleep(ctx, pause); pause = min(2*pause, 50*time.Millisecond) {
		conn, err := p.dial(tmp)
		if (!errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ECONNREFUSED)) || !p.kernel.Alive() {
			return conn, err
		}
	}
	p.ignored = true
	return nil, errIgnored
}

// checkTakesSignal proves that SIGQUIT will start the listener. It would kill a
// process that does not catch it.
func (p *Process) checkTakesSignal() error {
	const remedy = "; restart it with -XX:+StartAttachListener"
	caught, _ := strconv.ParseUint(p.status("SigCgt"), 16, 64)
	switch {
	case p.attachIsDisabled():
		return errors.New("the JVM has attach disabled; restart it without -XX:+DisableAttachMechanism")
	case !p.launched:
		return errors.New("the JVM is embedded in another program, which a signal might harm" + remedy)
	case caught&(1<<(unix.SIGQUIT-1)) == 0 || !p.hasThread("Signal Dispatch"):
		return errors.New("the JVM has no attach socket in /tmp, and takes no signal to make one (-Xrs); restart it")
	}
	return nil
}

func (p *Process) attachIsDisabled() bool {
	if capabilities := p.counters["sun.rt.jvmCapabilities"]; capabilities != "" {
		return capabilities[0] != '1'
	}
	return strings.Contains(p.procFile("cmdline")+p.procFile("environ"), "-XX:+DisableAttachMechanism")
}

// quit sends SIGQUIT through a descriptor, which no later process with the pid shares.
func (p *Process) quit() error {
	process, err := p.kernel.OpenFile(".")
	if err != nil {
		return err
	}
	defer process.Close()
	if err := p.kernel.Check(); err != nil {
		return err
	}
	if err := unix.PidfdSendSignal(int(process.Fd()), unix.SIGQUIT, nil, 0); err != nil {
		return fmt.Errorf("%w; be the JVM's user, use sudo, or give vtdiag CAP_KILL", os.NewSyscallError("signalling the JVM", err))
	}
	return nil
}

// status returns a field of /proc/PID/status.
func (p *Process) status(name string) string {
	_, rest, _ := strings.Cut(p.procFile("status"), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (p *Process) procFile(name string) string {
	file, err := p.kernel.OpenFile(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	return string(text)
}
