// Both ends over QUIC, on quic-go. docs/links.md describes a connection.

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
		Allow0RTT: o.early,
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

// ticketWatch tells when one connection's ticket has come.
type ticketWatch struct {
	tls.ClientSessionCache
	hasCome context.CancelFunc
}

func (t ticketWatch) Put(key string, session *tls.ClientSessionState) {
	t.ClientSessionCache.Put(key, session)
	t.hasCome()
}

func quicVisitor(o *options, name string, common *tls.Config) func(*row) error {
	settings, keylog := quicConfig(o, common), io.Discard
	if o.keylog != "" {
		keylog = must(os.OpenFile(o.keylog, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600))
	}
	server := must(net.ResolveUDPAddr("udp", o.address))
	dial, host := quic.Dial, name[:min(len(name), 126)]
	if o.early {
		dial = quic.DialEarly
	}
	return func(r *row) error {
		inTime, cancel := context.WithDeadline(context.Background(), r.began.Add(o.timeout()))
		defer cancel()
		config, w := common.Clone(), &witness{row: r}
		config.Rand, config.KeyLogWriter = w, w
		defer func() { must(w.secrets.WriteTo(keylog)) }()
		ticketless, hasCome := context.WithCancel(inTime)
		defer hasCome()
		config.ClientSessionCache = ticketWatch{common.ClientSessionCache, hasCome}
		socket, err := fromPreferredPort(r, func(port int) (*net.UDPConn, error) {
			return net.ListenUDP("udp", &net.UDPAddr{Port: port})
		})
		if err != nil {
			return err
		}
		defer socket.Close()
		connection, err := dial(inTime, socket, server, config, settings)
		if err != nil {
			return err
		}
		defer connection.CloseWithError(noError, "")
		if err := fetchOverQuic(inTime, o, connection, host, r); err != nil || !r.earlyData {
			return err
		}
		// The answer to early data comes before Finished is accepted. The new ticket comes after.
		select {
		case <-ticketless.Done():
			return inTime.Err()
		case <-connection.Context().Done():
			return context.Cause(connection.Context())
		}
	}
}

func fetchOverQuic(inTime context.Context, o *options, connection *quic.Conn, host string, r *row) error {
	var stream *quic.Stream
	var err error
	if o.early {
		stream, err = ask(connection, host)
		// This waits for the end of the handshake.
		if _, err := connection.NextConnection(inTime); err != nil {
			return err
		}
	}
	r.handshake = time.Since(r.began)
	noteQuic(connection, r)
	if !o.early || wasRejected(stream, err) {
		stream, err = ask(connection, host)
	}
	if err != nil {
		return err
	}
	_ = stream.SetDeadline(r.began.Add(o.timeout()))
	return r.timeResponse(stream, func(body *bufio.Reader) error { return readFrames(body, o.pageBytes) })
}

// wasRejected tells whether a request, which ask has answered thus, was dropped as early data.
func wasRejected(stream *quic.Stream, err error) bool {
	if err == nil {
		_, err = stream.Read(nil)
	}
	return errors.Is(err, quic.Err0RTTRejected)
}

func noteQuic(connection *quic.Conn, r *row) {
	state := connection.ConnectionState()
	note(state.TLS, r)
	r.earlyData = state.Used0RTT
}

func ask(connection *quic.Conn, host string) (*quic.Stream, error) {
	stream, err := connection.OpenStream()
	if err != nil {
		return nil, err
	}
	// GET https://HOST/
	request := []byte{headersFrame, 0x40, byte(7 + len(host)), 0, 0, 0xd1, 0xd7, 0xc1, 0x50, byte(len(host))}
	_, err = stream.Write(append(request, host...))
	_ = stream.Close()
	return stream, err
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

// listenQuic keeps a row for each connection that it has answered. quic-go does not tell of the others.
func listenQuic(o *options, common *tls.Config, log *log) listener {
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
	var accept func(context.Context) (*quic.Conn, error)
	if o.early {
		accept = must(transport.ListenEarly(config, settings)).Accept
	} else {
		accept = must(transport.Listen(config, settings)).Accept
	}
	return listener{transport.Conn.LocalAddr().(*net.UDPAddr).Port, func() func() {
		connection := must(accept(context.Background()))
		return func() { answer(connection, response, log) }
	}}
}

func answer(connection *quic.Conn, response []byte, log *log) {
	stream, err := connection.AcceptStream(connection.Context())
	if err != nil {
		return
	}
	if _, err = stream.Write(response); err != nil {
		return
	}
	_ = stream.Close()
	// Early data is answered before Finished.
	select {
	case <-connection.HandshakeComplete():
	case <-connection.Context().Done():
	}
	if connection.ConnectionState().TLS.HandshakeComplete {
		r := connection.Context().Value(witnessKey{}).(*witness).row
		noteQuic(connection, r)
		_ = log.add(*r)
	}
}
