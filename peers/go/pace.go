// When a client connects: in its lanes, in its turns, and until the run is long enough.

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const mostRefusals = 10

type pace struct {
	*options
	log      *log
	visit    func(*row) error
	started  atomic.Int64
	socket   net.Conn  // where turns are handed out, if they are
	turnOver time.Time // zero before the first turn
}

// keepPace prints "ready", awaits a line, and calls visit for each connection.
func keepPace(o *options, visit func(*row) error) {
	p := &pace{options: o, log: openLog(o), visit: visit}
	if o.turns != "" {
		p.socket = must(net.Dial("unix", "@"+o.turns))
		must(fmt.Fprintln(p.socket, o.seat))
	}
	ready(0)
	_, err := os.Stdin.Read(make([]byte, 1))
	if p.log.start(); err != nil {
		p.log.finish()
	}
	go func() { awaitStop(); p.log.finish() }()
	go p.tick()

	firstUs := int64(0)
	if o.resume {
		p.lane(0, func() bool { _, completed, _ := p.log.tally(); return completed == 0 })
		firstUs = o.gapUs
	}
	var lanes sync.WaitGroup
	for number := range o.overlap {
		lanes.Go(func() { p.lane(firstUs+number*o.staggerUs, func() bool { return true }) })
	}
	lanes.Wait()
	if p.socket != nil {
		_ = p.sitOut(1) // Writing the rows must not disturb the others.
	}
	p.log.finish()
}

func (p *pace) lane(pauseUs int64, goOn func() bool) {
	for refusals := 0; goOn() && p.progress(p.started.Load()) < 1; pauseUs = p.gapUs {
		if p.socket != nil && !time.Now().Before(p.turnOver) {
			check(p.sitOut(min(p.progress(p.started.Load()), 0.999999)))
		}
		time.Sleep(time.Duration(pauseUs) * time.Microsecond)
		if p.progress(p.started.Add(1)-1) >= 1 {
			return
		}
		failure := p.log.record(p.visit)
		if !errors.Is(failure, syscall.ECONNREFUSED) {
			refusals = 0
		} else if refusals++; refusals == mostRefusals {
			p.log.Lock()
			p.log.write()
			check(fmt.Errorf("%d connections in a row failed: %w. Is the server running?", refusals, failure))
		}
	}
}

// progress is the share of the run that is done.
func (p *pace) progress(started int64) float64 {
	share := func(part, whole float64) float64 {
		if part >= whole {
			return 1
		}
		return part / whole
	}
	_, _, elapsed := p.log.tally()
	return min(share(elapsed.Seconds(), p.seconds), share(float64(started), float64(p.minHandshakes)))
}

// sitOut waits for the next turn, while the run's clock stands still.
func (p *pace) sitOut(progress float64) error {
	began, length, overrun := time.Now(), time.Duration(p.turnUs)*time.Microsecond, time.Duration(0)
	if !p.turnOver.IsZero() {
		// What a turn overran comes off the next, so that all clients keep step.
		overrun = began.Sub(p.turnOver) % length
		if _, err := fmt.Fprintf(p.socket, "%.9f\n", progress); err != nil {
			return err
		}
	}
	_, err := p.socket.Read(make([]byte, 1))
	p.turnOver = time.Now().Add(length - overrun)
	p.log.skip(time.Since(began))
	return err
}

func (p *pace) tick() {
	told := 0
	for range time.Tick(time.Second) {
		if ended, completed, _ := p.log.tally(); ended > told {
			told = ended
			emit(event{"event": "tick", "completed": completed})
		}
	}
}
