//go:build linux

package flight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// firstStreaming is the first release that writes an answer while it works. Such a
	// JVM would wait for a vtdiag that is slow to read, even at a safepoint.
	firstStreaming = 25
	maxAnswer      = 4 << 20
	// graceTime bounds what is still done once the watch has ended.
	graceTime = 3 * time.Second
)

var errNoListener = errors.New("the JVM has no attach socket in /tmp")

// jcmd runs a diagnostic command and returns what it printed. A command that fails often
// says so only there. It waits as long as ctx lasts, since a JVM that is busy with a
// pause or another tool recovers. The JVM may still run a command that was given up on.
func (r *recorder) jcmd(ctx context.Context, command string) (string, error) {
	slow := time.AfterFunc(slowAnswer, func() {
		r.tellWaiting("the JVM does not answer; it may be stopped, be in a long pause, or serve another tool")
	})
	defer slow.Stop()
	conn, err := r.connect(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	stopInterrupt := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	defer stopInterrupt()

	operation := "jcmd"
	if r.jvm.Release() >= firstStreaming {
		operation = "jcmd streaming=0"
	}
	// A request is the protocol's version, an operation and three arguments.
	if _, err := io.WriteString(conn, "1\x00"+operation+"\x00"+command+"\x00\x00\x00"); err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	reply, err := io.ReadAll(io.LimitReader(conn, maxAnswer))
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	status, answer, _ := strings.Cut(string(reply), "\n")
	if status != "0" {
		return "", refusal(command, answer)
	}
	return answer, nil
}

// refusal returns the error for a command that the JVM has not carried out.
func refusal(command, answer string) error {
	name, _, _ := strings.Cut(command, " ")
	firstLine, _, _ := strings.Cut(answer, "\n")
	return fmt.Errorf("the JVM refused %s: %.200q", name, cmp.Or(firstLine, "it hung up"))
}

// connect connects to the JVM's attach listener, which it starts if need be.
func (r *recorder) connect(ctx context.Context) (net.Conn, error) {
	tmp, err := r.openFolder("/tmp")
	if err != nil {
		return nil, err
	}
	defer tmp.close()
	for {
		conn, err := r.dial(tmp)
		if errors.Is(err, errNoListener) {
			return r.startListener(ctx, tmp)
		}
		if !errors.Is(err, unix.EAGAIN) { // which means that the listener's queue is full
			return conn, err
		}
		if err := r.pause(ctx); err != nil {
			return nil, err
		}
	}
}

// dial connects to the JVM's socket. Anyone can write to /tmp, so it makes sure that the JVM is at the other end.
func (r *recorder) dial(tmp folder) (net.Conn, error) {
	socket, err := tmp.open(".java_pid"+strconv.Itoa(r.user.pid), unix.O_PATH)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoListener
	} else if err != nil {
		return nil, err
	}
	defer socket.Close()
	errForeign := fmt.Errorf("%s is not the JVM's socket; remove it", socket.Name())
	if info, err := socket.Stat(); err != nil || info.Mode().Type() != fs.ModeSocket {
		return nil, errForeign
	}

	address := &net.UnixAddr{Name: "/proc/thread-self/fd/" + strconv.Itoa(int(socket.Fd()))}
	var conn *net.UnixConn
	err = r.user.do(func() (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	switch {
	case errors.Is(err, unix.ECONNREFUSED): // an earlier JVM with this pid has left it
		return nil, errNoListener
	case err != nil:
		return nil, err
	case peerOf(conn) != r.process.PID:
		_ = conn.Close()
		return nil, errForeign
	}
	return conn, nil
}

// peerOf returns the pid of the process that listens at the other end, or zero.
func peerOf(conn *net.UnixConn) (pid int) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) {
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid = int(peer.Pid)
		}
	})
	return pid
}

// startListener has the JVM start its listener, which it does on SIGQUIT if a trigger file exists.
//
// A JVM that finds no such file prints its threads instead, and one in a pause looks
// only when that is over. So the file stays until the JVM has answered or ended, even
// if that means leaving it behind.
func (r *recorder) startListener(ctx context.Context, tmp folder) (net.Conn, error) {
	if err := cmp.Or(context.Cause(ctx), r.checkTakesSignal(), r.checkThreads()); err != nil {
		return nil, err
	}
	name := ".attach_pid" + strconv.Itoa(r.user.pid)
	trigger, err := tmp.open(name, unix.O_CREAT|unix.O_RDONLY)
	if err != nil {
		return nil, fmt.Errorf("%w; attaching needs a /tmp that the JVM can write to", err)
	}
	_ = trigger.Close()
	if err := r.sendQuit(); err != nil {
		tmp.remove(name)
		return nil, err
	}

	// A watch that ends just now should still remove the file.
	earliestEnd := time.Now().Add(graceTime)
	for delay := time.Millisecond; ctx.Err() == nil || time.Now().Before(earliestEnd); {
		pace.Sleep(context.WithoutCancel(ctx), delay)
		conn, err := r.dial(tmp)
		if !errors.Is(err, errNoListener) || !r.process.Alive() {
			tmp.remove(name)
			return conn, err
		}
		delay = min(2*delay, retryInterval)
	}
	return nil, context.Cause(ctx)
}

// checkTakesSignal proves that SIGQUIT will start the listener. It would kill a process that does not catch it.
func (r *recorder) checkTakesSignal() error {
	caught, _ := strconv.ParseUint(valueAfter(readProcFile(r.process, "status"), "SigCgt:"), 16, 64)
	switch {
	case !r.jvm.Launched():
		return errors.New("the JVM is embedded in another program, which a signal might harm; " +
			"restart it with -XX:+StartAttachListener")
	case r.jvm.Flag("ReduceSignalUsage") || caught&(1<<(unix.SIGQUIT-1)) == 0:
		return fmt.Errorf("%w, and takes no signal to make one (-Xrs); restart it", errNoListener)
	}
	return nil
}

// sendQuit sends SIGQUIT through a descriptor, which no later process with the pid shares.
func (r *recorder) sendQuit() error {
	process, err := r.process.OpenFile(".")
	if err != nil {
		return err
	}
	defer process.Close()
	if err := r.process.Check(); err != nil {
		return err
	}
	if err := unix.PidfdSendSignal(int(process.Fd()), unix.SIGQUIT, nil, 0); err != nil {
		return fmt.Errorf("signalling the JVM: %w; be its user, use sudo, or give vtdiag CAP_KILL", err)
	}
	return nil
}
