//! Sorts segments and datagrams into connections, and hands out their rows in order of time, within bounded memory.

mod crew;
mod flow;
mod paths;
mod reorder;
mod rows;
mod strays;

use foldhash::HashMap;

use crate::capture::Frame;
use crate::connection::Ends;
use crate::handshake::{Detail, Handshake};
use crate::keys::Keyring;
use crate::packet::{DecodeAs, Receiver, Unpacker};
use crate::quic::{Datagram, Header};
use crate::tcp::{Flags, Segment};
use crew::Crew;
use flow::Flow;
use paths::Paths;
use reorder::Reorder;
pub use rows::Counts;
use rows::Rows;
pub use strays::UdpPort;

/// TCP waits two minutes at most before it repeats a segment.
const IDLE_OPEN_NS: i64 = 300_000_000_000;
/// After a close, and over QUIC after the handshake, where a close is encrypted.
const IDLE_CLOSED_NS: i64 = 5_000_000_000;

/// Past a limit, connections are ended early and counted in [`Counts::over_limit`].
#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    pub bytes: usize,
    pub packets_per_connection: usize,
    pub bytes_per_connection: usize,
    /// For rows that wait until an older connection ends.
    pub waiting_bytes: usize,
    /// After this many frames, idle connections are ended and rows are handed out.
    pub frames_per_sweep: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 100_000,
            bytes: 64 << 20,
            packets_per_connection: 250_000,
            bytes_per_connection: 24 << 20,
            waiting_bytes: 16 << 20,
            frames_per_sweep: 1 << 15,
        }
    }
}

/// Takes frames in order of time, and yields a row for each TLS connection, in order of `t_ch`.
#[derive(Default)]
pub struct Dissector {
    unpacker: Unpacker,
    table: Table,
}

impl Dissector {
    /// So many further `threads` measure; the rows stay the same.
    pub fn new(limits: Limits, detail: Detail, threads: usize) -> Self {
        let table = Table { limits, rows: Rows::new(Crew::new(detail, threads)), ..Table::default() };
        Self { unpacker: Unpacker::default(), table }
    }

    /// For a tap that is known to show each packet once: what looks like a copy then counts as sent again.
    pub fn keep_copies(&mut self, keep: bool) {
        self.unpacker.keeps_copies = keep;
    }

    /// Only the rows that it `admits` are handed out and counted.
    pub fn select(&mut self, admits: impl Fn(&Handshake) -> bool + 'static) {
        self.table.rows.selection = Some(Box::new(admits));
    }

    /// Reads the datagrams of these ports as those tunnels.
    pub fn decode_as(&mut self, tunnels: &[DecodeAs]) {
        self.unpacker.tunnels = tunnels.to_vec();
    }

    /// Takes a key log's text, for the handshakes that begin from now on. Returns how many secrets it had.
    pub fn learn(&mut self, log: &[u8]) -> u64 {
        let learned = self.table.keyring.learn(log);
        self.table.rows.counts.damaged_secrets += learned.damaged;
        learned.secrets
    }

    /// Takes a frame, and returns the rows that are due; mostly none.
    #[inline(always)]
    pub fn push(&mut self, frame: &Frame) -> Vec<Handshake> {
        self.unpacker.unpack(frame, &mut self.table);
        self.table.tick(frame.time)
    }

    /// Ends the capture: the remaining rows, and the counts.
    pub fn finish(mut self) -> (Vec<Handshake>, Counts) {
        self.table.catch_up(i64::MAX);
        let Table { mut flows, paths, mut rows, keyring, .. } = self.table;
        for (ends, flow) in &mut flows {
            rows.end(ends, flow, false);
        }
        paths.finish(&mut rows);
        let last = rows.release(i64::MAX);
        for (skip, count) in self.unpacker.skipped {
            *rows.counts.skipped.entry(skip).or_default() += count;
        }
        // Where every secret was tried, such a connection merely has none, or its ECH is GREASE.
        let sealed_ech = if keyring.gave_up { rows.counts.sealed_ech } else { 0 };
        (last, Counts { copies: self.unpacker.copies, sealed_ech, ..rows.counts })
    }
}

/// The connections that are being followed.
#[derive(Default)]
struct Table {
    limits: Limits,
    flows: HashMap<Ends, Flow>,
    reorder: Reorder,
    paths: Paths,
    keyring: Keyring,
    rows: Rows,
    /// Frames since the last sweep, and the earliest of their times: one wild timestamp must not end connections.
    frames: u32,
    now: i64,
}

impl Table {
    #[inline(always)]
    fn tick(&mut self, time: i64) -> Vec<Handshake> {
        self.now = if self.frames == 0 { time } else { self.now.min(time) };
        self.frames += 1;
        if self.flows.len() + self.paths.count > self.limits.connections
            || self.rows.open_bytes > self.limits.bytes
        {
            self.evict();
        }
        if self.frames < self.limits.frames_per_sweep { Vec::new() } else { self.sweep() }
    }

    /// Follows the datagrams that have waited long enough by `now`.
    fn catch_up(&mut self, now: i64) {
        while let Some(held) = self.reorder.pop(now) {
            self.paths.track(&held.datagram(), false, &mut self.keyring, &self.limits, &mut self.rows);
        }
    }

    #[cold]
    fn sweep(&mut self) -> Vec<Handshake> {
        self.frames = 0;
        self.catch_up(self.now);
        self.rows.collect(true);
        // Where too many rows wait, the connections that hold up half of them are ended.
        let crowded = self.rows.waiting_bytes > self.limits.waiting_bytes;
        let overdue = if crowded { self.rows.median_waiting() } else { i64::MIN };
        let followed = self.reorder.earliest().map_or(self.now, |earliest| earliest.min(self.now));
        let mut due = followed.min(self.paths.sweep(followed, overdue, &mut self.rows));
        self.flows.retain(|ends, flow| {
            let patience = if flow.closed { IDLE_CLOSED_NS } else { IDLE_OPEN_NS };
            let idle = self.now.saturating_sub(flow.last_time) > patience;
            let begins = flow.begins().unwrap_or(i64::MAX);
            if idle || begins < overdue {
                self.rows.end(ends, flow, !idle && !flow.closed);
            } else {
                due = due.min(begins);
            }
            !idle
        });
        let mut rows = self.rows.release(due.max(overdue));
        // Only a clock that stands still or jumps back leaves this many.
        if crowded && self.rows.waiting_bytes > self.limits.waiting_bytes {
            rows.append(&mut self.rows.release(i64::MAX));
        }
        rows
    }

    /// Frees a quarter of the room. Of flows of equal worth, the longest idle go first.
    #[cold]
    fn evict(&mut self) {
        let tcp = self.flows.values().map(|flow| (flow.worth(), flow.last_time, flow.open_bytes()));
        let mut order: Vec<_> = tcp.chain(self.paths.costs()).collect();
        order.sort_unstable();
        let (mut count, mut bytes) = (order.len(), self.rows.open_bytes);
        let forget = count > self.limits.connections / 4 * 3;
        let last = order.into_iter().find(|(.., freed)| {
            (count, bytes) = (count - usize::from(forget), bytes - freed);
            count <= self.limits.connections / 4 * 3 && bytes <= self.limits.bytes / 4 * 3
        });
        let Some((worth, time, _)) = last else { return };
        self.flows.retain(|ends, flow| {
            let goes = (flow.worth(), flow.last_time) <= (worth, time);
            if goes {
                self.rows.end(ends, flow, !flow.closed);
            }
            !(goes && forget)
        });
        self.paths.evict((worth, time), forget, &mut self.rows);
    }
}

impl Receiver for Table {
    #[inline(always)]
    fn segment(&mut self, segment: &Segment) {
        self.rows.counts.cut_packets += u64::from(segment.payload.len() < segment.size as usize);
        let (source, destination) = (segment.source, segment.destination);
        let side = source > destination;
        let ends = if side { (destination, source) } else { (source, destination) };
        let flow = match self.flows.get_mut(&ends) {
            Some(flow) if flow.is_replaced_by(side, segment) => {
                self.rows.end(&ends, flow, false);
                *flow = Flow::open();
                flow
            }
            Some(flow) => flow,
            None if segment.size == 0 && !segment.flags.has(Flags::SYN) => return,
            None => self.flows.entry(ends).or_insert_with(Flow::open),
        };
        flow.last_time = segment.time;
        flow.last_seq[usize::from(side)] = segment.seq;
        let Some(connection) = &mut flow.connection else { return };
        connection.push(side, segment, &mut self.keyring);
        let after = connection.footprint();
        self.rows.open_bytes = self.rows.open_bytes + after - std::mem::replace(&mut flow.bytes, after);
        flow.closed = connection.is_closed();
        if connection.is_settled() {
            self.rows.end(&ends, flow, false);
        } else if after > self.limits.bytes_per_connection
            || connection.packets.len() >= self.limits.packets_per_connection
        {
            self.rows.end(&ends, flow, true);
        }
    }

    fn wants(&self, datagram: &Datagram) -> bool {
        let ends = datagram.ends();
        self.paths.has(&ends)
            || self.reorder.is_blocked(&ends)
            || Header::long(datagram.payload).is_some_and(|header| header.is_plausible(datagram.size))
    }

    fn datagram(&mut self, datagram: &Datagram, is_wanted: bool) {
        let now = datagram.time;
        self.catch_up(if self.reorder.is_step(now) { i64::MAX } else { now });
        if !is_wanted {
            if !self.reorder.keeps_stray(datagram) {
                self.paths.pass_over(datagram, &mut self.rows);
            }
            return;
        }
        self.paths.end_settled(now, &self.reorder, &mut self.rows);
        if self.reorder.blocks(datagram) {
            self.reorder.push(datagram, datagram.has_long_form());
        } else if !self.paths.track(datagram, true, &mut self.keyring, &self.limits, &mut self.rows) {
            self.reorder.push(datagram, true);
        }
    }
}
