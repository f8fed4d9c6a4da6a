//! The `turns` command. It runs beside the clients, so that no turn waits for the controller.
//!
//! A client connects and sends its seat's number as a line. For each line that it then gets, it takes a turn,
//! and answers with the share of its run that is done, from 0 to 1. It ends when the connection does.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::json;

use crate::clock::Clock;
use crate::dice::Dice;
use crate::session::emit;

/// How often it says that it is still at work, between two turns.
const HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Options {
    /// The name of the abstract Unix socket that the clients connect to.
    #[arg(long)]
    socket: String,
    /// Decides the order within each cycle of turns.
    #[arg(long)]
    seed: u64,
    /// A run sits out a cycle if it is ahead of the hindmost by this share.
    #[arg(long, value_name = "SHARE")]
    lead: f64,
    /// For each seat, from 0: after how long a turn counts as hung.
    #[arg(long, value_name = "MS", required = true, value_parser = clap::value_parser!(u64).range(1..))]
    patience: Vec<u64>,
    /// For each seat: its block. The turns of a block follow one another, so they see the same drift.
    #[arg(long, value_name = "N")]
    block: Vec<u64>,
}

#[derive(Serialize)]
struct Seat {
    #[serde(skip)]
    client: BufReader<UnixStream>,
    #[serde(skip)]
    progress: f64,
    #[serde(skip)]
    patience: Duration,
    seat: usize,
    turns: u64,
    /// With the time of a suspend.
    longest_ns: i64,
}

pub fn run(options: &Options) -> Result<()> {
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&options.socket)?)?;
    emit(&json!({"event": "ready"}))?;
    await_go()?;
    let mut seats = seat_clients(&listener, &options.patience)?;
    let (mut dice, mut heard) = (Dice(options.seed), Instant::now());
    loop {
        let hindmost = seats.iter().map(|seat| seat.progress).fold(1.0, f64::min);
        let limit = (hindmost + options.lead).min(1.0);
        let mut cycle: Vec<_> = seats.iter_mut().filter(|seat| seat.progress < limit).collect();
        if cycle.is_empty() {
            return emit(&json!({"event": "done", "seats": seats}));
        }
        let salt = dice.next();
        let place = |seat: usize| options.block.get(seat).map(|block| Dice(salt ^ block).next());
        cycle.sort_by_cached_key(|seat| (place(seat.seat), dice.next()));
        for seat in cycle {
            if seat.take_turn()? == Turn::Hung {
                // Its programs may be spinning, so the others wait until the controller has ended them.
                emit(&json!({"event": "hung", "seat": seat.seat}))?;
                await_go()?;
            } else if heard.elapsed() >= HEARTBEAT {
                emit(&json!({"event": "progress"}))?;
                heard = Instant::now();
            }
        }
    }
}

fn await_go() -> Result<()> {
    ensure!(io::stdin().read_line(&mut String::new())? > 0, "the controller has gone");
    Ok(())
}

/// The clients that have connected and are still there.
fn seat_clients(listener: &UnixListener, patience_ms: &[u64]) -> Result<Vec<Seat>> {
    listener.set_nonblocking(true)?;
    let mut seats = Vec::new();
    for stream in listener.incoming().map_while(Result::ok) {
        stream.set_read_timeout(Some(Duration::from_secs(1)))?;
        let mut client = BufReader::new(stream);
        let Ok(seat) = answer::<usize>(&mut client) else { continue };
        let patience = patience_ms.get(seat).with_context(|| format!("there is no seat {seat}"))?;
        let patience = Duration::from_millis(*patience);
        client.get_ref().set_read_timeout(Some(patience))?;
        seats.push(Seat { client, progress: 0.0, patience, seat, turns: 0, longest_ns: 0 });
    }
    seats.sort_by_key(|seat| seat.seat);
    Ok(seats)
}

#[derive(PartialEq)]
enum Turn {
    Over,
    Hung,
}

impl Seat {
    /// A client that has gone or hangs counts as finished.
    fn take_turn(&mut self) -> Result<Turn> {
        let (began, awake) = (Clock::BOOT.now_ns()?, Instant::now());
        let progress = self.client.get_mut().write_all(b"\n").and_then(|()| answer(&mut self.client));
        self.longest_ns = self.longest_ns.max(Clock::BOOT.now_ns()? - began);
        self.turns += 1;
        // The socket's timer is coarse, so an answer may come that is too late.
        let timed_out = progress.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        let hung = timed_out || awake.elapsed() >= self.patience;
        self.progress = progress.ok().filter(|_| !hung).unwrap_or(1.0);
        Ok(if hung { Turn::Hung } else { Turn::Over })
    }
}

fn answer<T: FromStr>(client: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    client.read_line(&mut line)?;
    line.trim().parse().map_err(|_| ErrorKind::UnexpectedEof.into())
}
