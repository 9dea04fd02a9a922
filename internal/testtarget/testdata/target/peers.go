//go:build libraries

package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"syscall"
	"unsafe"
)

func init() {
	scenarios["peers"] = peers
	scenarios["peers-isolated"] = isolatedPeers
}

// isolatedPeers is peers for a new network namespace, in which the loopback device is down at first.
func isolatedPeers() {
	request := struct {
		name  [syscall.IFNAMSIZ]byte
		flags uint16
		_     [22]byte
	}{name: [syscall.IFNAMSIZ]byte{'l', 'o'}, flags: syscall.IFF_UP}
	socket := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0))
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(socket), syscall.SIOCSIFFLAGS, uintptr(unsafe.Pointer(&request)))
	if errno != 0 {
		check(errno)
	}
	peers()
}

// peers is a healthy client of the server "patient": it has 10 idle connections, 8 streams in watchQuotes
// and a long poll in awaitRelease. Its step adds 50 requests in requestQuote to the server "silent", and
// 6 in askLedger to the Unix socket that its argument names. Neither accepts them, and each is a slow-peer.
func peers() {
	patient := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { check(http.Serve(patient, http.HandlerFunc(answerPatiently))) }()
	url := "http://" + patient.Addr().String()
	for i := 0; i < 10; i++ {
		check(must(ownClient().Get(url + "/now")).Body.Close())
	}
	spawn(8, func() { watchQuotes(url + "/stream") })
	go awaitRelease(url + "/never")
	await(8, "IO wait", "watchQuotes")
	await(9, "chan receive", "answerPatiently")

	silent, ledger := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("unix", arg(1)))
	step = func() {
		spawn(50, func() { requestQuote("http://" + silent.Addr().String()) })
		spawn(6, func() { askLedger(ledger.Addr().String()) })
		await(10+8+1+50, "select", "writeLoop")
		await(6, "IO wait", "askLedger")
		awaitBlocked()
	}
	ready("patient="+patient.Addr().String(), "silent="+silent.Addr().String())
}

// ownClient returns a client that shares no connection, and uses no proxy.
func ownClient() *http.Client { return &http.Client{Transport: &http.Transport{}} }

func answerPatiently(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/now" {
		return
	}
	if r.URL.Path == "/stream" {
		w.(http.Flusher).Flush()
	}
	<-r.Context().Done()
}

func watchQuotes(url string) { must(io.Copy(io.Discard, must(ownClient().Get(url)).Body)) }

func awaitRelease(url string) { must(ownClient().Get(url)) }

func requestQuote(url string) { must(ownClient().Get(url)) }

func askLedger(path string) {
	conn := must(net.Dial("unix", path))
	must(io.WriteString(conn, "balance\n"))
	must(bufio.NewReader(conn).ReadString('\n'))
}
