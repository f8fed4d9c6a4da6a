//! The amplification limit (RFC 9000, 8.1), and how much of its limits a server has used.

use super::header::Kind;
use super::transcript::Transcript;
use super::{CLIENT, Packet, SERVER, Sent, USUAL_DATAGRAM};
use crate::handshake::LastRound;

#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    /// The server may send another datagram.
    Open,
    Reached,
    /// The sender is the client, or a server that has no limit any more.
    Lifted,
}

/// What a server may send before it knows that the client's address is real.
pub struct Allowance<'a> {
    sent: &'a [Sent],
    /// How far the datagrams have been added up, by side, and their bytes.
    counted: [usize; 2],
    bytes: [i64; 2],
    is_lifted: bool,
}

impl<'a> Allowance<'a> {
    pub fn new(transcript: &Transcript<'a>, side: usize) -> Self {
        let sent = &transcript.connection.sent;
        let counted = [transcript.last_attempt(); 2];
        Self { sent, counted, bytes: [0; 2], is_lifted: side == CLIENT || transcript.follows_retry() }
    }

    /// After the datagram at `moment`. Moments must be asked for in order.
    pub fn limit_at(&mut self, moment: usize, turnaround: i64) -> Limit {
        let before = &self.sent[moment];
        let arrived = self.sent.partition_point(|sent| sent.time <= before.time - turnaround);
        for (side, until) in [(CLIENT, arrived), (SERVER, moment + 1)] {
            for sent in self
                .sent
                .get(self.counted[side]..until)
                .into_iter()
                .flatten()
                .filter(|sent| sent.side == side)
            {
                self.bytes[side] += i64::from(sent.size);
                self.is_lifted |= side == CLIENT && sent.has(Kind::Handshake);
            }
            self.counted[side] = self.counted[side].max(until);
        }
        // Some libraries stop a datagram short of the limit, and some pass it by less than one.
        let left = 3 * self.bytes[CLIENT] - self.bytes[SERVER];
        let datagram = i64::from(before.size.clamp(USUAL_DATAGRAM, 1500));
        self.is_lifted |= left <= -datagram;
        match self.is_lifted {
            true => Limit::Lifted,
            false if left < datagram => Limit::Reached,
            false => Limit::Open,
        }
    }
}

/// The server's round that began at its last wait, or with the client's last attempt. None unless its packets
/// can be read and came in order.
pub fn last_round(transcript: &Transcript, waits: impl Iterator<Item = usize>) -> Option<LastRound> {
    /// A CRYPTO frame's type, offset and length, and the tag.
    const FRAMING: u32 = 1 + 2 + 2 + 16;
    let mut reach = 0;
    let parts = transcript
        .packets(SERVER, Kind::Handshake)
        .flat_map(|(at, packet)| packet.crypto().iter().map(move |part| (at, packet, part)));
    let in_order = parts.map(|(at, packet, part)| {
        (std::mem::replace(&mut reach, part.end) == part.start).then_some((at, packet))
    });
    let (end, last) = in_order.collect::<Option<Vec<_>>>()?.pop()?;
    let (sent, attempt) = (&transcript.connection.sent, transcript.last_attempt());
    let began = waits.filter(|moment| sent[*moment].side == SERVER).max().unwrap_or(attempt);
    let bytes = |side, moments: std::ops::Range<usize>| {
        let within = sent.get(moments).into_iter().flatten();
        within
            .filter(|sent| sent.side == side && !sent.has(Kind::Retry))
            .fold(0_u32, |sum, sent| sum.saturating_add(sent.size))
    };
    let unpadded =
        |packet: &Packet| Some(packet.header_bytes + packet.length - packet.content.as_ref()?.padding);
    Some(LastRound {
        received_bytes: bytes(CLIENT, attempt..transcript.answer?),
        earlier_bytes: bytes(SERVER, attempt..began),
        round_bytes: bytes(SERVER, began..end),
        last_bytes: sent[end]
            .packets
            .iter()
            .filter(|packet| packet.kind != Kind::OneRtt)
            .map(unpadded)
            .sum::<Option<u32>>()?,
        overhead_bytes: last.header_bytes + last.content.as_ref()?.number_bytes + FRAMING,
    })
}
