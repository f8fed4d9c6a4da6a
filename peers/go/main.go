// pqtap's client and server on Go's crypto/tls. docs/architecture.md describes the protocol.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"
)

type options struct {
	address, groups, cert, key, ca, peerName, rows, turns, keylog string
	timeoutMs, overlap, pageBytes, minHandshakes                  int64
	gapUs, staggerUs, seat, turnUs, workers, firstPort, ports     int64
	seconds                                                       float64
	resume, early, browser, foreign, sendName, quic, retry        bool
}

func (o *options) timeout() time.Duration {
	return time.Duration(o.timeoutMs) * time.Millisecond
}

func parse(arguments []string) *options {
	o, flags := &options{}, flag.NewFlagSet("pqtap-go", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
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
		"workers": &o.workers, "first-port": &o.firstPort, "ports": &o.ports,
	} {
		flags.Int64Var(target, name, 0, "")
	}
	for name, target := range map[string]*bool{
		"resume": &o.resume, "browser": &o.browser, "foreign": &o.foreign, "send-name": &o.sendName,
		"early": &o.early, "quic": &o.quic, "retry": &o.retry,
	} {
		flags.BoolVar(target, name, false, "")
	}
	flags.Int64Var(&o.overlap, "overlap", 1, "")
	flags.Float64Var(&o.seconds, "seconds", 0, "")
	check(flags.Parse(arguments))
	return o
}

// validate refuses what cannot work.
func (o *options) validate() {
	for reason, holds := range map[string]bool{
		"--timeout-ms and --overlap take a number from 1": o.timeoutMs < 1 || o.overlap < 1,
		"--early needs --resume":                          o.early && !o.resume,
		"crypto/tls has no early data over TCP":           o.early && o.resume && !o.quic,
		"--workers is for TCP":                            o.workers > 0 && o.quic,
		"--turns needs --overlap 1":                       o.turns != "" && o.overlap > 1,
	} {
		if holds {
			check(errors.New(reason))
		}
	}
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
