// Both ends over QUIC, on quic-go. docs/quic.md describes a connection.

package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/quicvarint"
)

// Of HTTP/3 (RFC 9114). statusOK refers to no dynamic table, and has ":status 200" from QPACK's static one.
const (
	dataFrame, headersFrame = 0, 1
	noError                 = 0x100
	statusOK                = "\x00\x00\xd9"
)

func quicConfig(o *options, config *tls.Config) *quic.Config {
	check(os.Setenv("QUIC_GO_DISABLE_GSO", "true"))
	check(os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true"))
	config.NextProtos = []string{"h3"}
	return &quic.Config{
		HandshakeIdleTimeout: o.timeout(), MaxIdleTimeout: o.timeout(), DisablePathMTUDiscovery: true,
	}
}

// witness learns the ClientHello's random bytes, which QUIC hides from the socket, and keeps the key log.
type witness struct {
	*row
	secrets bytes.Buffer
}

// Read gives a client its random bytes. Over QUIC, the first 32 are those of its hello.
func (w *witness) Read(into []byte) (int, error) {
	size, err := rand.Read(into)
	if size == 32 && w.clientRandom == nil {
		w.clientRandom = bytes.Clone(into[:8])
	}
	return size, err
}

// Write takes a line of the key log.
func (w *witness) Write(line []byte) (int, error) {
	if w.clientRandom == nil {
		w.clientRandom = must(hex.AppendDecode(nil, bytes.Fields(line)[1][:16]))
	}
	return w.secrets.Write(line)
}

func quicVisitor(o *options, name string, common *tls.Config) func(*row) error {
	settings, keylog := quicConfig(o, common), io.Discard
	if o.keylog != "" {
		keylog = must(os.OpenFile(o.keylog, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600))
	}
	return func(r *row) error {
		inTime, cancel := context.WithDeadline(context.Background(), r.began.Add(o.timeout()))
		defer cancel()
		config, w := common.Clone(), &witness{row: r}
		config.Rand, config.KeyLogWriter = w, w
		defer func() { must(w.secrets.WriteTo(keylog)) }()
		connection, err := quic.DialAddr(inTime, o.address, config, settings)
		if err != nil {
			return err
		}
		defer connection.CloseWithError(noError, "")
		r.handshake = time.Since(r.began)
		note(connection.ConnectionState().TLS, r)
		stream, err := connection.OpenStream()
		if err != nil {
			return err
		}
		_ = stream.SetDeadline(r.began.Add(o.timeout()))
		return askForPage(stream, name[:min(len(name), 126)], o.pageBytes, r)
	}
}

func askForPage(stream *quic.Stream, host string, pageBytes int64, r *row) error {
	// GET https://HOST/
	request := []byte{headersFrame, 0x40, byte(7 + len(host)), 0, 0, 0xd1, 0xd7, 0xc1, 0x50, byte(len(host))}
	if _, err := stream.Write(append(request, host...)); err != nil {
		return err
	}
	_ = stream.Close()
	return r.timeResponse(stream, func(response *bufio.Reader) error { return readFrames(response, pageBytes) })
}

func readFrames(response *bufio.Reader, pageBytes int64) error {
	isOK, size := false, int64(0)
	for {
		kind, err := quicvarint.Read(response)
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
		length, err := quicvarint.Read(response)
		if err != nil {
			return err
		}
		if kind == headersFrame {
			start, _ := response.Peek(len(statusOK))
			isOK = isOK || string(start) == statusOK
		} else if kind == dataFrame {
			size += int64(length)
		}
		if _, err := response.Discard(int(length)); err != nil {
			return err
		}
	}
	if !isOK {
		return errors.New("the server's status is not 200")
	} else if size != pageBytes {
		return fmt.Errorf("the page has %d bytes, not %d", size, pageBytes)
	}
	return nil
}

type witnessKey struct{}

// serveQuic keeps a row for each connection that it has answered. quic-go does not tell of the others.
func serveQuic(o *options, common *tls.Config, log *log) {
	settings, config := quicConfig(o, common), common.Clone()
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		own := common.Clone()
		own.KeyLogWriter = hello.Context().Value(witnessKey{}).(*witness)
		return own, nil
	}
	transport := &quic.Transport{
		Conn:                must(net.ListenUDP("udp", must(net.ResolveUDPAddr("udp", o.address)))),
		VerifySourceAddress: func(net.Addr) bool { return o.retry },
		ConnContext: func(parent context.Context, _ *quic.ClientInfo) (context.Context, error) {
			return context.WithValue(parent, witnessKey{}, &witness{row: newRow()}), nil
		},
	}
	response := append([]byte{headersFrame, byte(len(statusOK))}, statusOK...)
	response = quicvarint.AppendWithLen(append(response, dataFrame), uint64(o.pageBytes), 4)
	response = append(response, bytes.Repeat([]byte("x"), int(o.pageBytes))...)
	listener := must(transport.Listen(config, settings))
	log.start()
	go func() {
		for {
			go answer(must(listener.Accept(context.Background())), response, log)
		}
	}()
	ready(listener.Addr().(*net.UDPAddr).Port)
	awaitStop()
	log.finish()
}

func answer(connection *quic.Conn, response []byte, log *log) {
	stream, err := connection.AcceptStream(connection.Context())
	if err != nil {
		return
	}
	r := connection.Context().Value(witnessKey{}).(*witness).row
	note(connection.ConnectionState().TLS, r)
	if _, err = stream.Write(response); err == nil {
		// Before the end of the stream, upon which the client may end the run.
		_ = log.add(*r)
		_ = stream.Close()
	}
}
