// pqtap's client and server on Go's crypto/tls. docs/peers.md describes the protocol.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"time"
)

type options struct {
	address, groups, cert, key, ca, peerName, rows, turns, keylog string
	timeoutMs, overlap, pageBytes, minHandshakes                  int64
	gapUs, staggerUs, seat, turnUs                                int64
	seconds                                                       float64
	resume, browser, foreign, sendName, quic, retry               bool
}

func (o *options) timeout() time.Duration {
	return time.Duration(o.timeoutMs) * time.Millisecond
}

func parse(arguments []string) *options {
	o, flags := &options{}, flag.NewFlagSet("pqtap-go", flag.ExitOnError)
	for name, target := range map[string]*string{
		"address": &o.address, "groups": &o.groups, "cert": &o.cert, "key": &o.key, "ca": &o.ca,
		"peer-name": &o.peerName, "rows": &o.rows, "turns": &o.turns, "keylog": &o.keylog,
		"sigalgs": new(string), // crypto/tls cannot be told them
	} {
		flags.StringVar(target, name, "", "")
	}
	for name, target := range map[string]*int64{
		"timeout-ms": &o.timeoutMs, "page-bytes": &o.pageBytes, "min-handshakes": &o.minHandshakes,
		"gap-us": &o.gapUs, "stagger-us": &o.staggerUs, "seat": &o.seat, "turn-us": &o.turnUs,
	} {
		flags.Int64Var(target, name, 0, "")
	}
	for name, target := range map[string]*bool{
		"resume": &o.resume, "browser": &o.browser, "foreign": &o.foreign, "send-name": &o.sendName,
		"quic": &o.quic, "retry": &o.retry,
	} {
		flags.BoolVar(target, name, false, "")
	}
	flags.Int64Var(&o.overlap, "overlap", 1, "")
	flags.Float64Var(&o.seconds, "seconds", 0, "")
	check(flags.Parse(arguments))
	return o
}

type event map[string]any

func emit(e event) {
	check(json.NewEncoder(os.Stdout).Encode(e))
}

func ready(port int) {
	emit(event{"event": "ready", "pid": os.Getpid(), "port": port, "threads": true})
}

// awaitStop returns when pqtap has closed our input.
func awaitStop() {
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "pqtap-go:", err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	commands := map[string]func(*options){
		"server":  runServer,
		"client":  runClient,
		"version": func(*options) { emit(event{"event": "version"}) },
	}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		check(fmt.Errorf("usage: %s server|client|version OPTIONS", os.Args[0]))
	}
	commands[os.Args[1]](parse(os.Args[2:]))
}
