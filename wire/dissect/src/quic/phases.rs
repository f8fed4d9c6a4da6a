//! Divides a handshake into phases. In each, one side sends what the other needs whole before it goes on.

use super::acks::Acks;
use super::header::Kind;
use super::transcript::Transcript;
use super::{CLIENT, Packet, SERVER, Sent};
use crate::tcp::{Coverage, Span};

/// A datagram that a phase needed.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub moment: usize,
    pub sent: &'a Sent,
    pub bytes: Bytes,
}

/// Where a datagram's TLS bytes lie in their stream.
#[derive(Clone, Copy, PartialEq)]
pub enum Bytes {
    /// Some lie beyond all earlier ones.
    New,
    /// They repeat others, or fill a gap.
    Earlier,
    /// It takes keys to tell.
    Unknown,
}

/// Each phase's parts, in order. None if the capture lacks a phase.
pub fn phases<'a>(transcript: &'a Transcript<'a>, acks: &'a [Acks; 2]) -> Option<Vec<Vec<Part<'a>>>> {
    let finder = Finder { transcript, acks };
    let (last, flight) = (transcript.connection.attempts.len() - 1, transcript.last_flight?);
    let hello = initial(last, transcript.last_hello.as_ref()?.span.clone());
    let mut phases = (0..last).map(|attempt| finder.refused_hello(attempt)).collect::<Option<Vec<_>>>()?;
    if let Some((retry, _)) = &transcript.retry {
        let first_hello = initial(last, 0..transcript.last_hello.as_ref()?.span.start);
        let request = initial(last, retry.clone());
        phases.push(finder.parts(CLIENT, &first_hello, finder.first(SERVER, &request)?));
        phases.push(finder.parts(SERVER, &request, finder.first(CLIENT, &hello)?));
    }
    let server_hello = initial(last, transcript.retry.as_ref().map_or(0, |(retry, _)| retry.end)..i64::MAX);
    let reply =
        finder.parts(SERVER, |packet| server_hello(packet) || packet.may_have_handshake_data(), flight.begin);
    let mut last_flight = finder.parts(CLIENT, Packet::may_have_handshake_data, usize::MAX);
    last_flight.retain(|part| (flight.begin..=flight.end).contains(&part.moment));
    phases.extend([finder.parts(CLIENT, hello, reply.first()?.moment), reply, last_flight]);
    Some(phases)
}

/// Tells the Initial packets of `attempt` that carry some of `span`.
fn initial(attempt: usize, span: Span) -> impl Fn(&Packet) -> bool {
    move |packet| packet.kind == Kind::Initial && packet.attempt == attempt && packet.carries(&span)
}

struct Finder<'a> {
    transcript: &'a Transcript<'a>,
    acks: &'a [Acks; 2],
}

impl<'a> Finder<'a> {
    /// An attempt that the server turns away needs only one datagram to arrive.
    fn refused_hello(&self, attempt: usize) -> Option<Vec<Part<'a>>> {
        let hello = initial(attempt, 0..i64::MAX);
        let since = self.first(CLIENT, &hello)?;
        let is_refusal = |sent: &Sent| sent.has(Kind::Retry) || sent.has(Kind::VersionNegotiation);
        let (refusal, _) =
            self.transcript.sent_by(SERVER).find(|(at, sent)| *at > since && is_refusal(sent))?;
        Some(self.parts(CLIENT, hello, refusal))
    }

    /// The moment of the first datagram of `side` with such a packet.
    fn first(&self, side: usize, belongs: impl Fn(&Packet) -> bool) -> Option<usize> {
        self.transcript.sent_by(side).find(|(_, sent)| sent.packets.iter().any(&belongs)).map(|(at, _)| at)
    }

    /// The datagrams of `side` with such a packet that the peer can have needed for its answer at `answer`.
    fn parts(&self, side: usize, belongs: impl Fn(&Packet) -> bool, answer: usize) -> Vec<Part<'a>> {
        let peer = &self.acks[1 - side];
        let answered = self.transcript.connection.sent.get(answer).map_or(i64::MAX, |sent| sent.time);
        let (mut progress, mut parts) = (Progress::default(), Vec::new());
        for (moment, sent) in self.transcript.sent_by(side).take_while(|(moment, _)| *moment < answer) {
            let packets = sent.packets.iter().filter(|packet| belongs(packet));
            let Some(bytes) = progress.add(packets, peer) else { continue };
            // A repeat was needless too if the answer was under way already.
            let least_lead = match bytes {
                Bytes::New => 0,
                Bytes::Earlier => peer.turnaround / 8 * 7,
                Bytes::Unknown => peer.turnaround / 2,
            };
            if parts.is_empty() || answered.saturating_sub(sent.time) >= least_lead {
                parts.push(Part { moment, sent, bytes });
            }
        }
        parts
    }
}

/// Of one side's TLS streams: that in Initial packets, and that in Handshake packets.
#[derive(Default)]
struct Progress {
    reach: [i64; 2],
    /// The bytes in packets that the peer acknowledges at some time.
    delivered: [Coverage; 2],
}

impl Progress {
    /// Takes a datagram's packets. None if earlier ones have delivered all that they hold.
    fn add<'a>(&mut self, packets: impl Iterator<Item = &'a Packet>, peer: &Acks) -> Option<Bytes> {
        let (mut is_sealed, mut is_needed, mut advances) = (false, false, false);
        for packet in packets {
            let level = usize::from(packet.kind == Kind::Handshake);
            let arrives =
                packet.content.as_ref().is_some_and(|content| peer.cover(packet.kind, content.number));
            is_sealed |= packet.content.is_none();
            for span in packet.crypto() {
                advances |= span.end > self.reach[level];
                is_needed |= !self.delivered[level].contains(span);
                self.reach[level] = self.reach[level].max(span.end);
                if arrives {
                    self.delivered[level].add(span.clone());
                }
            }
        }
        match is_sealed {
            true => Some(Bytes::Unknown),
            false => is_needed.then_some(if advances { Bytes::New } else { Bytes::Earlier }),
        }
    }
}
