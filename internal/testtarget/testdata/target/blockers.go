package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// blockers DIR has one pin on each kind of thing that a system call can wait
// for. The details name those things, as KEY=VALUE.
func blockers() {
	dir := arg(1)
	fifo := makeFIFO(dir, "config.fifo")
	tcp := listenTCP()
	udp := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	unix := must(net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "api.sock")}))
	flocked, recordLocked := filepath.Join(dir, "whole.lock"), filepath.Join(dir, "record.lock")
	holder := startLockHolder(flocked, recordLocked)
	child := startIdleChild()

	for site, block := range map[string]func(){
		"openFIFO":       func() { openFIFO(fifo) },
		"readEmptyPipe":  readEmptyPipe,
		"readTCP":        func() { readTCP(tcp) },
		"readUDP":        func() { readUDP(udp) },
		"acceptUnix":     func() { acceptUnix(unix) },
		"takeFlock":      func() { takeFlock(flocked) },
		"takeRecordLock": func() { takeRecordLock(recordLocked) },
		"waitForChild":   func() { waitForChild(child) },
	} {
		go block()
		await(1, "syscall", site)
	}
	ready(
		"fifo="+fifo,
		"pipe="+must(os.Readlink(fmt.Sprint("/proc/self/fd/", emptyPipe.r))),
		"tcp="+tcp.Addr().String(),
		"udp="+udp.LocalAddr().String(),
		"unix="+unix.Addr().String(),
		"flock="+flocked,
		"fcntl="+recordLocked,
		fmt.Sprint("holder=", holder.Process.Pid),
		fmt.Sprint("child=", child.Process.Pid),
	)
}

// holdLocks FLOCKED RECORD-LOCKED holds a lock of each kind.
func holdLocks() {
	takeFlock(arg(1))
	takeRecordLock(arg(2))
	ready()
}

func makeFIFO(dir, name string) string {
	path := filepath.Join(dir, name)
	check(syscall.Mkfifo(path, 0o600))
	return path
}

func readTCP(server net.Listener) {
	conn := must(net.Dial("tcp", server.Addr().String())).(*net.TCPConn)
	setBlocking(conn)
	must(conn.Read(make([]byte, 1)))
	runtime.KeepAlive(server) // Its finalizer would reset the connection.
}

func readUDP(conn *net.UDPConn) {
	setBlocking(conn)
	_, _, err := conn.ReadFrom(make([]byte, 1))
	check(err)
}

func acceptUnix(listener *net.UnixListener) {
	setBlocking(listener)
	must(listener.Accept())
}

// setBlocking makes a socket wait in the kernel and not in the network poller.
func setBlocking(socket syscall.Conn) {
	check(must(socket.SyscallConn()).Control(func(fd uintptr) {
		check(syscall.SetNonblock(int(fd), false))
	}))
}

func takeFlock(path string) { check(syscall.Flock(openLockFile(path), syscall.LOCK_EX)) }

func takeRecordLock(path string) {
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	check(syscall.FcntlFlock(uintptr(openLockFile(path)), syscall.F_SETLKW, &lock))
}

func openLockFile(path string) int {
	return must(syscall.Open(path, syscall.O_CREAT|syscall.O_RDWR|syscall.O_CLOEXEC, 0o600))
}

func waitForChild(child *exec.Cmd) { check(child.Wait()) }

func startIdleChild() *exec.Cmd { return startChild(exec.Command("cat")) }

func startLockHolder(flocked, recordLocked string) *exec.Cmd {
	holder := selfCommand("hold-locks", flocked, recordLocked)
	stdout := must(holder.StdoutPipe())
	startChild(holder)
	must(bufio.NewReader(stdout).ReadString('\n'))
	return holder
}

// lifelines holds the children's stdins, so that only our exit closes them.
var lifelines []io.WriteCloser

// startChild starts a command that ends when its stdin closes.
func startChild(child *exec.Cmd) *exec.Cmd {
	lifelines = append(lifelines, must(child.StdinPipe()))
	child.Stderr = os.Stderr
	check(child.Start())
	return child
}

func selfCommand(args ...string) *exec.Cmd { return exec.Command("/proc/self/exe", args...) }
