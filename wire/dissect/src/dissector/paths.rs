//! The QUIC connections that are being followed. One pair of ends can have several, which their IDs tell apart.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::reorder::Reorder;
use super::rows::Rows;
use super::strays::Strays;
use super::{IDLE_CLOSED_NS, IDLE_OPEN_NS, Limits};
use crate::connection::Ends;
use crate::keys::Keyring;
use crate::packet::Skip;
use crate::quic::{Connection, Datagram, Header};

/// Between one pair of ends. Past it, the oldest is ended.
const MOST_ON_A_PATH: usize = 256;

#[derive(Default)]
pub struct Paths {
    /// Each path's connections, oldest first.
    flows: HashMap<Ends, Vec<Flow>>,
    pub count: usize,
    /// When a connection on that path settles. Ending it then, while it is in the cache, is fastest.
    deadlines: BinaryHeap<Reverse<(i64, Ends)>>,
    strays: Strays,
}

struct Flow {
    /// Once it has ended, only its IDs are left, so that late datagrams do not count as a new connection.
    connection: Connection,
    has_ended: bool,
    last_time: i64,
    /// Of the latest datagram that could have changed its row.
    last_news: i64,
    /// The connection's footprint after its latest datagram.
    bytes: usize,
}

impl Paths {
    pub fn has(&self, ends: &Ends) -> bool {
        self.flows.contains_key(ends)
    }

    /// Gives the datagram to its connection, or counts it as passed over. If it `may_wait`, and needs one
    /// that has not come, nothing happens and the result is false.
    pub fn track(
        &mut self,
        datagram: &Datagram,
        may_wait: bool,
        keyring: &mut Keyring,
        limits: &Limits,
        rows: &mut Rows,
    ) -> bool {
        let (ends, header) = (datagram.ends(), Header::long(datagram.payload));
        let Some(flow) = self.flow_of(&ends, datagram, header.as_ref(), may_wait, rows) else {
            let waits = may_wait && header.is_some();
            if !waits {
                self.pass_over(datagram, rows);
            }
            return !waits;
        };
        let connection = &mut flow.connection;
        let is_needed = !flow.has_ended && (header.is_some() || connection.needs_data_at(datagram.time));
        // Where IDs are empty, this may belong to the next connection between the same ends.
        let is_next =
            flow.has_ended && connection.is_quic() && header.as_ref().is_some_and(Header::is_initial);
        if (may_wait && is_next) || (is_needed && !connection.push(datagram, may_wait, keyring)) {
            return false;
        }
        flow.last_time = if may_wait { datagram.time } else { datagram.time.max(flow.last_time) };
        rows.counts.cut_packets += u64::from(datagram.is_cut());
        if !is_needed {
            rows.skip(connection.skip(), (!connection.is_quic()).into());
            return true;
        }
        if header.is_some() || connection.shows_data() {
            flow.last_news = flow.last_time;
        }
        let after = connection.footprint();
        rows.open_bytes = rows.open_bytes + after - std::mem::replace(&mut flow.bytes, after);
        if after > limits.bytes_per_connection || connection.datagrams() >= limits.packets_per_connection {
            flow.end(rows, true);
        } else if let Some(deadline) = connection.settles_at() {
            self.deadlines.push(Reverse((deadline, ends)));
        }
        true
    }

    pub fn pass_over(&mut self, datagram: &Datagram, rows: &mut Rows) {
        let skip = self.strays.add(datagram);
        rows.counts.cut_packets += u64::from(skip == Skip::Quic && datagram.is_cut());
        rows.skip(skip, 1);
    }

    /// Ends what is idle or began before `overdue`, and returns when the next row will begin at the earliest.
    pub fn sweep(&mut self, now: i64, overdue: i64, rows: &mut Rows) -> i64 {
        let mut due = i64::MAX;
        self.retain(|flow| {
            let connection = &flow.connection;
            let is_over = connection.is_closed() || connection.is_past_handshake() || !connection.is_quic();
            let patience = if is_over { IDLE_CLOSED_NS } else { IDLE_OPEN_NS };
            let (idle, begins) = (now.saturating_sub(flow.last_news) > patience, connection.begins());
            if idle || begins.is_some_and(|begins| begins < overdue) {
                flow.end(rows, !idle);
            } else {
                due = due.min(begins.unwrap_or(due));
            }
            !flow.has_ended || now.saturating_sub(flow.last_time) <= IDLE_CLOSED_NS
        });
        self.deadlines.retain(|Reverse((_, ends))| self.flows.contains_key(ends));
        due
    }

    /// For each flow: how much is lost by ending it now, when it was last active, and its bytes.
    pub fn costs(&self) -> impl Iterator<Item = (u8, i64, usize)> {
        self.flows.values().flatten().map(|flow| (flow.worth(), flow.last_time, flow.bytes))
    }

    /// Ends the flows up to that worth and time, and with `forget` removes them too.
    pub fn evict(&mut self, cutoff: (u8, i64), forget: bool, rows: &mut Rows) {
        self.retain(|flow| {
            let goes = (flow.worth(), flow.last_time) <= cutoff;
            if goes {
                flow.end(rows, true);
            }
            !(goes && forget)
        });
    }

    pub fn finish(self, rows: &mut Rows) {
        rows.counts.udp_port = self.strays.busiest();
        self.flows.into_values().flatten().for_each(|mut flow| flow.end(rows, false));
    }

    pub fn end_settled(&mut self, now: i64, reorder: &Reorder, rows: &mut Rows) {
        while let Some(&Reverse((deadline, ends))) = self.deadlines.peek()
            && deadline < now
        {
            self.deadlines.pop();
            let flows = self.flows.get_mut(&ends).filter(|_| !reorder.has(&ends)).into_iter().flatten();
            flows
                .filter(|flow| flow.connection.settles_at() == Some(deadline))
                .for_each(|flow| flow.end(rows, false));
        }
    }

    fn flow_of(
        &mut self,
        ends: &Ends,
        datagram: &Datagram,
        header: Option<&Header>,
        may_wait: bool,
        rows: &mut Rows,
    ) -> Option<&mut Flow> {
        let known = self.flows.get(ends).map_or(&[][..], Vec::as_slice);
        let owner = known.iter().rposition(|flow| flow.connection.owns(datagram, header));
        let opening = header.filter(|header| owner.is_none() && header.may_open(datagram.size));
        // It may answer a Retry or a Version Negotiation that is yet to be read.
        let is_unanswered = |flow: &Flow| !flow.has_ended && !flow.connection.is_answered();
        if may_wait && opening.is_some_and(|header| header.has_token() || known.iter().any(is_unanswered)) {
            return None;
        }
        let Some(connection) = opening.and_then(|header| Connection::open(datagram, header)) else {
            let index =
                owner.or_else(|| known.iter().rposition(|flow| flow.connection.may_own(datagram, header)))?;
            return self.flows.get_mut(ends)?.get_mut(index);
        };
        let flows = self.flows.entry(*ends).or_insert_with(|| Vec::with_capacity(1));
        if flows.len() == MOST_ON_A_PATH {
            flows.remove(0).end(rows, true);
            self.count -= 1;
        }
        flows.push(Flow { connection, has_ended: false, last_time: 0, last_news: 0, bytes: 0 });
        self.count += 1;
        flows.last_mut()
    }

    fn retain(&mut self, mut keeps: impl FnMut(&mut Flow) -> bool) {
        self.flows.retain(|_, flows| {
            flows.retain_mut(&mut keeps);
            !flows.is_empty()
        });
        self.count = self.flows.values().map(Vec::len).sum();
    }
}

impl Flow {
    /// As for TCP.
    fn worth(&self) -> u8 {
        let is_running = self.connection.is_quic() && !self.connection.is_past_handshake();
        if self.has_ended { 0 } else { 1 + u8::from(is_running) }
    }

    /// `early` means for want of room.
    fn end(&mut self, rows: &mut Rows, early: bool) {
        if !std::mem::replace(&mut self.has_ended, true) {
            let early = early && self.connection.is_quic() && !self.connection.is_closed();
            rows.end_quic(self.connection.take(), std::mem::take(&mut self.bytes), early);
        }
    }
}
