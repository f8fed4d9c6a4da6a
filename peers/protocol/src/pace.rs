//! When a client connects: in its lanes, in its turns, and until the run is long enough.

use std::io::{self, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use crate::{Failure, Log, Row, Run, await_stop, emit, exit, now_ns};

const MOST_REFUSALS: u32 = 10;

/// The options of a client.
#[derive(clap::Args)]
pub struct Pace {
    /// The least length of the run.
    #[arg(long)]
    seconds: f64,
    #[arg(long)]
    min_handshakes: u64,
    /// Idle time between connections.
    #[arg(long, default_value_t = 0)]
    gap_us: u64,
    /// The time between the lanes' first connections.
    #[arg(long, default_value_t = 0)]
    stagger_us: u64,
    /// The abstract Unix socket that hands out turns.
    #[arg(long)]
    turns: Option<String>,
    #[arg(long, default_value_t = 0)]
    seat: u32,
    #[arg(long, default_value_t = 1)]
    turn_us: i64,
}

/// Prints `ready`, awaits a line, and calls `visit` for each connection. A stop ends the process.
pub fn run_client(
    (run, pace): (&Run, &Pace),
    log: &Log,
    ready: &serde_json::Value,
    visit: impl Fn(&mut Row) -> Result<(), Failure> + Sync,
) -> Result<()> {
    ensure!(pace.turns.is_none() || run.overlap == 1, "--turns needs --overlap 1");
    let turns = pace.turns.as_deref().map(|name| Turns::join(name, pace)).transpose()?;
    emit(ready)?;
    let has_begun = io::stdin().read_line(&mut String::new())? > 0;
    log.start();
    if !has_begun {
        return log.finish();
    }
    let (tell, ending) = mpsc::channel();
    let tell_stop = tell.clone();
    thread::spawn(move || {
        await_stop();
        tell_stop.send(Ending::Stopped)
    });
    let client = &Client { pace, log, visit, started: AtomicU64::new(0) };
    let outcome = thread::scope(|scope| {
        scope.spawn(move || tick(log, &ending));
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| client.run(run, turns)));
        tell.send(Ending::Over).ok();
        outcome.ok().context("a lane has panicked")?
    });
    outcome.inspect_err(|_| log.abandon())?;
    log.finish()
}

enum Ending {
    Over,
    Stopped,
}

struct Client<'a, V> {
    pace: &'a Pace,
    log: &'a Log,
    visit: V,
    started: AtomicU64,
}

impl<V: Fn(&mut Row) -> Result<(), Failure> + Sync> Client<'_, V> {
    fn run(&self, run: &Run, mut turns: Option<Turns>) -> Result<()> {
        self.lane(&mut turns, 0, || run.resume && self.log.tally().1 == 0)?;
        let first_us = if run.resume { self.pace.gap_us } else { 0 };
        thread::scope(|scope| {
            let lane =
                |number| move || self.lane(&mut None, first_us + number * self.pace.stagger_us, || true);
            let others: Vec<_> = (1..run.overlap.into()).map(|number| scope.spawn(lane(number))).collect();
            self.lane(&mut turns, first_us, || true)?;
            others.into_iter().try_for_each(|other| other.join().ok().context("a lane has panicked")?)
        })?;
        if let Some(turns) = &mut turns {
            turns.sit_out(1.0).ok(); // Writing the rows must not disturb the others.
        }
        Ok(())
    }

    fn lane(&self, turns: &mut Option<Turns>, mut pause_us: u64, go_on: impl Fn() -> bool) -> Result<()> {
        let mut refusals = 0;
        while go_on() && self.progress(self.started.load(Relaxed)) < 1.0 {
            if let Some(turns) = turns.as_mut().filter(|turns| now_ns() >= turns.over_ns) {
                let waited_ns = turns.sit_out(self.progress(self.started.load(Relaxed)).min(0.999_999))?;
                self.log.skip(waited_ns);
            }
            thread::sleep(Duration::from_micros(std::mem::replace(&mut pause_us, self.pace.gap_us)));
            if self.progress(self.started.fetch_add(1, Relaxed)) >= 1.0 {
                break;
            }
            match self.log.record(&self.visit) {
                Some(reason) if refusals + 1 == MOST_REFUSALS => {
                    bail!("{MOST_REFUSALS} connections in a row failed: {reason}. Is the server running?")
                }
                Some(_) => refusals += 1,
                None => refusals = 0,
            }
        }
        Ok(())
    }

    /// The share of the run that is done. `min` passes over the NaN of 0 / 0.
    fn progress(&self, started: u64) -> f64 {
        let timed = self.log.elapsed_ns() as f64 / 1e9 / self.pace.seconds;
        timed.min(started as f64 / self.pace.min_handshakes as f64).min(1.0)
    }
}

fn tick(log: &Log, ending: &Receiver<Ending>) {
    let mut told = 0;
    loop {
        match ending.recv_timeout(Duration::from_secs(1)) {
            Ok(Ending::Over) => return,
            // A lane may be in a long wait.
            Ok(Ending::Stopped) => exit(log.finish()),
            Err(_) => {}
        }
        let (ended, completed) = log.tally();
        if ended > std::mem::replace(&mut told, ended) {
            emit(&json!({"event": "tick", "completed": completed})).ok();
        }
    }
}

struct Turns {
    socket: UnixStream,
    length_ns: i64,
    /// When the present turn ends; 0 before the first.
    over_ns: i64,
}

impl Turns {
    fn join(name: &str, pace: &Pace) -> Result<Self> {
        let mut socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)
            .with_context(|| format!("cannot take turns at {name}"))?;
        socket.write_all(format!("{}\n", pace.seat).as_bytes())?;
        Ok(Self { socket, length_ns: 1000 * pace.turn_us, over_ns: 0 })
    }

    /// Waits for the next turn, and returns how long that took.
    fn sit_out(&mut self, progress: f64) -> Result<i64> {
        let (began_ns, mut overrun_ns) = (now_ns(), 0);
        if self.over_ns > 0 {
            // What a turn overran comes off the next, so that all clients keep step.
            overrun_ns = (began_ns - self.over_ns) % self.length_ns;
            self.socket.write_all(format!("{progress:.9}\n").as_bytes())?;
        }
        self.socket.read_exact(&mut [0]).context("no further turn came")?;
        self.over_ns = now_ns() + self.length_ns - overrun_ns;
        Ok(now_ns() - began_ns)
    }
}
