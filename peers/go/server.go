// The server: it answers until its input closes.

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const grace = time.Second

func runServer(o *options) {
	config, log := configure(o, cmp.Or(o.peerName, "client.test")), openLog(o)
	if o.quic {
		serveQuic(o, config, log)
		return
	}
	if o.browser {
		config.NextProtos = []string{"http/1.1"}
	}
	response := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\nConnection: close\r\n\r\n", o.pageBytes)
	response = append(response, bytes.Repeat([]byte("x"), int(o.pageBytes))...)
	plain := net.ListenConfig{KeepAlive: -1}
	plain.SetMultipathTCP(false)
	listener := must(plain.Listen(context.Background(), "tcp", o.address))
	var open atomic.Int64
	serve := func(socket net.Conn) {
		defer open.Add(-1)
		_ = log.record(func(r *row) error {
			w := newWire(socket, r.began.Add(o.timeout()), false)
			defer w.close(r)
			err := converse(o, tls.Server(w, config), w, r, response)
			// An alert must arrive, but a dead connection must not go on loading the link.
			w.abandoned = err != nil && !time.Now().Before(w.deadline)
			return err
		})
	}
	log.start()
	go func() {
		for {
			socket := must(listener.Accept())
			open.Add(1)
			go serve(socket)
		}
	}()
	ready(listener.Addr().(*net.TCPAddr).Port)
	awaitStop()
	for end := time.Now().Add(grace); open.Load() > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
	log.finish()
}

func converse(o *options, connection *tls.Conn, w *wire, r *row, response []byte) error {
	if err := shakeHands(connection, r); err != nil {
		return err
	}
	isAsked := false
	if o.pageBytes > 0 || o.foreign {
		_, err := http.ReadRequest(bufio.NewReader(connection))
		if isAsked = err == nil; isAsked {
			_, err = connection.Write(response)
		}
		if err != nil && o.pageBytes > 0 {
			return err
		}
	}
	// close_notify tells the client that its Finished was accepted.
	_ = connection.CloseWrite()
	if isAsked {
		// The page may still be on its way, and its retransmissions count.
		_ = w.CloseWrite()
		_ = drain(w)
	}
	return nil
}
