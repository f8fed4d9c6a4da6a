// A TCP socket with one deadline, which notes the ClientHello's random bytes.

package main

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"
)

const (
	randomStart, randomEnd = 11, 19 // after the headers of the record and the message, and the version
	silence                = 25 * time.Millisecond
)

type wire struct {
	*net.TCPConn
	deadline  time.Time
	isClient  bool
	leaving   bool // once set, silence counts as the end if all that was sent is acknowledged
	abandoned bool // close with a reset
	hello     []byte
}

func newWire(socket net.Conn, deadline time.Time, isClient bool) *wire {
	_ = socket.SetDeadline(deadline)
	return &wire{TCPConn: socket.(*net.TCPConn), deadline: deadline, isClient: isClient}
}

func (w *wire) Read(buffer []byte) (int, error) {
	for acknowledged := false; !w.abandoned; acknowledged = w.info().Unacked == 0 {
		if w.leaving {
			_ = w.SetReadDeadline(time.Now().Add(min(silence, time.Until(w.deadline))))
		}
		length, err := w.TCPConn.Read(buffer)
		if !w.isClient {
			w.note(buffer[:length])
		}
		if !w.leaving || !errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Before(w.deadline) {
			return length, err
		}
		w.abandoned = acknowledged
	}
	return 0, io.EOF
}

func (w *wire) Write(bytes []byte) (int, error) {
	if w.isClient {
		w.note(bytes)
	}
	return w.TCPConn.Write(bytes)
}

func (w *wire) note(bytes []byte) {
	w.hello = append(w.hello, bytes[:min(len(bytes), randomEnd-len(w.hello))]...)
}

// drain discards input until its end.
func drain(source io.Reader) error {
	for buffer := make([]byte, 256); ; {
		if _, err := source.Read(buffer); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (w *wire) close(r *row) {
	if len(w.hello) == randomEnd {
		r.clientRandom = w.hello[randomStart:]
	}
	r.retransmissions = int(w.info().Total_retrans)
	if w.abandoned {
		_ = w.SetLinger(0)
	}
	_ = w.Close()
}

func (w *wire) info() (info syscall.TCPInfo) {
	length := uint32(syscall.SizeofTCPInfo)
	check(must(w.SyscallConn()).Control(func(socket uintptr) {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_GETSOCKOPT, socket, syscall.IPPROTO_TCP, syscall.TCP_INFO,
			uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&length)), 0)
	}))
	return info
}
