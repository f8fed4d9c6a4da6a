//! Rows between the end of their connection and their turn to be handed out.

use std::collections::BTreeMap;

use serde::Serialize;

use super::crew::{Crew, Ended, Followed};
use super::flow::Flow;
use super::strays::UdpPort;
use crate::connection::Ends;
use crate::handshake::{Handshake, Status};
use crate::packet::Skip;
use crate::quic;

/// Past so many reasons to pass over a frame, further versions of QUIC are not told apart.
const MOST_REASONS: usize = 1024;

/// What was seen besides the rows. Counts of rows are of the selected ones.
#[derive(Default, Serialize)]
pub struct Counts {
    pub handshakes: u64,
    pub skipped: BTreeMap<Skip, u64>,
    /// Of the UDP that was passed over, the port that most likely hides a tunnel.
    pub udp_port: Option<UdpPort>,
    /// Packets that the capture has a second time, and that were left out.
    pub copies: u64,
    /// Rows whose Finished a key log served to find.
    pub decrypted: u64,
    /// Rows with ECH whose secrets may be among those that there was no time to try.
    pub sealed_ech: u64,
    /// Lines of key logs that are cut or malformed.
    pub damaged_secrets: u64,
    /// Segments and datagrams whose payload fell partly to the snap length.
    pub cut_packets: u64,
    /// TCP connections with payload but no ClientHello.
    pub other_connections: u64,
    /// TCP connections that carry OpenVPN, whose TLS is not read.
    pub openvpn: u64,
    /// Rows that are truncated where another protocol's bytes lie among the records.
    pub interrupted: u64,
    /// Rows that were not printed, since they have another server than was asked for.
    pub unselected: u64,
    /// Connections that were ended early, and might else have had a row, or a better one.
    pub over_limit: u64,
    /// Rows that come after a later one, because the capture's time jumps back.
    pub out_of_order: u64,
    /// Rows in which an answer precedes its question, because the directions' clocks differ.
    pub skewed: u64,
}

type Selection = Box<dyn Fn(&Handshake) -> bool>;

/// Ends connections, and keeps the accounts of them and of their rows.
#[derive(Default)]
pub struct Rows {
    crew: Crew,
    pub selection: Option<Selection>,
    pub open_bytes: usize,
    waiting: Vec<Handshake>,
    pub waiting_bytes: usize,
    released_until: Option<i64>,
    pub counts: Counts,
}

impl Rows {
    pub fn new(crew: Crew) -> Self {
        Self { crew, ..Self::default() }
    }

    /// `early` means for want of room.
    pub fn end(&mut self, ends: &Ends, flow: &mut Flow, early: bool) {
        let Some(connection) = flow.connection.take() else { return };
        self.hand_over(Followed::Tcp(*ends, connection), flow.bytes, early);
    }

    pub fn end_quic(&mut self, connection: quic::Connection, bytes: usize, early: bool) {
        self.hand_over(Followed::Quic(Box::new(connection)), bytes, early);
    }

    pub fn skip(&mut self, skip: Skip, datagrams: u64) {
        let skipped = &mut self.counts.skipped;
        let is_crowded = skipped.len() >= MOST_REASONS && !skipped.contains_key(&skip);
        if datagrams > 0 {
            *skipped.entry(if is_crowded { Skip::UDP } else { skip }).or_default() += datagrams;
        }
    }

    fn hand_over(&mut self, connection: Followed, bytes: usize, early: bool) {
        self.open_bytes -= bytes;
        if self.crew.add(Ended { connection, early, row: None }, bytes) {
            self.collect(false);
        }
    }

    /// Takes in the rows that have been measured; with `all`, those of every connection that has ended.
    pub fn collect(&mut self, all: bool) {
        while let Some(batch) = self.crew.next(all) {
            batch.into_iter().for_each(|ended| self.count(ended));
        }
    }

    fn count(&mut self, Ended { connection, early, row }: Ended) {
        if self.selection.as_ref().zip(row.as_ref()).is_some_and(|(admits, row)| !admits(row)) {
            self.counts.unselected += 1;
            return;
        }
        self.counts.over_limit +=
            u64::from(early && row.as_ref().is_none_or(|row| row.status == Status::Truncated));
        let Some(row) = row else { return self.count_rowless(&connection) };
        self.counts.handshakes += 1;
        self.counts.interrupted += u64::from(row.interrupted);
        self.counts.decrypted += u64::from(row.decrypted);
        self.counts.sealed_ech += u64::from(row.offers_ech && row.t_fin.is_some() && !row.decrypted);
        let times = [row.t_ch_end, row.t_sh, row.t_fin];
        self.counts.skewed += u64::from(!times.into_iter().flatten().is_sorted());
        self.waiting_bytes += row.footprint();
        self.waiting.push(row);
    }

    fn count_rowless(&mut self, connection: &Followed) {
        match connection {
            Followed::Tcp(_, connection) => {
                let streams = [false, true].map(|side| connection.stream(side));
                if streams.iter().any(|stream| stream.records.is_openvpn()) {
                    self.counts.openvpn += 1;
                } else if streams.iter().any(|stream| stream.has_payload()) {
                    self.counts.other_connections += 1;
                }
            }
            Followed::Quic(connection) => self.skip(connection.skip(), connection.datagrams() as u64),
        }
    }

    /// When the middle one of the waiting rows begins. There must be one.
    pub fn median_waiting(&mut self) -> i64 {
        let middle = self.waiting.len() / 2;
        self.waiting.select_nth_unstable_by_key(middle, |row| row.t_ch).1.t_ch
    }

    /// The rows that begin before `time`.
    pub fn release(&mut self, time: i64) -> Vec<Handshake> {
        self.collect(true);
        self.waiting.sort_by_key(|row| (row.t_ch, row.client, row.server, row.client_random));
        let later = self.waiting.split_off(self.waiting.partition_point(|row| row.t_ch < time));
        let rows = std::mem::replace(&mut self.waiting, later);
        self.waiting_bytes -= rows.iter().map(Handshake::footprint).sum::<usize>();
        self.counts.out_of_order += rows.partition_point(|row| Some(row.t_ch) < self.released_until) as u64;
        self.released_until = self.released_until.max(rows.last().map(|row| row.t_ch));
        rows
    }
}
