//! Where a side stood still until a datagram of the other came, and why. `docs/quic.md` gives the rules in words.
//!
//! All times are the tap's. A side's *turnaround* runs from a datagram passing the tap to its reaction passing it.

use foldhash::HashMap;

use super::allowance::Allowance;
use super::header::Kind;
use super::transcript::Transcript;
use super::{CLIENT, Packet, SERVER, Sent, USUAL_DATAGRAM};
use crate::tcp::{Coverage, Span};

/// The usual initial window (RFC 9002, 7.2), less the last datagram, which may not fit.
const USUAL_WINDOW: u32 = 9 * USUAL_DATAGRAM;
/// No window is smaller.
const SMALLEST_WINDOW: u32 = 2 * USUAL_DATAGRAM;
/// A sender with more at hand leaves less of a datagram unused than this.
const SLACK: u32 = 64;
/// Below this RTT, acknowledgements mingle with a burst, and only a limit that was reached shows a wait.
const MINGLING_NS: i64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// The server had sent three times what it had received (RFC 9000, 8.1).
    Amplification,
    Window,
    /// Something had to be sent again.
    Repair,
}

/// A datagram with a part of the handshake.
#[derive(Clone, Copy)]
struct Part<'a> {
    moment: usize,
    sent: &'a Sent,
    /// Whether it goes back in the TLS stream, to repeat bytes or to fill a gap. None without keys.
    goes_back: Option<bool>,
}

pub struct Waits<'a> {
    transcript: &'a Transcript<'a>,
    turnarounds: [i64; 2],
    /// By side, the numbers of its Initial and its Handshake packets that are known to have arrived.
    acknowledged: [[Coverage; 2]; 2],
}

impl<'a> Waits<'a> {
    /// The moments of the datagrams that end a wait, in order. None if the capture cannot tell of some pause.
    pub fn of(transcript: &'a Transcript<'a>) -> Option<Vec<(usize, Cause)>> {
        let (answer, flight) = (transcript.answer?, transcript.last_flight?);
        let in_order = transcript.begin < answer && answer < flight.begin;
        if !in_order || flight.inferred || transcript.has_missed(CLIENT) || transcript.has_missed(SERVER) {
            return None;
        }
        let this = Self {
            transcript,
            turnarounds: [turnaround(transcript, CLIENT)?, turnaround(transcript, SERVER)?],
            acknowledged: [CLIENT, SERVER].map(|side| {
                [Kind::Initial, Kind::Handshake].map(|kind| acknowledged(transcript, side, kind))
            }),
        };
        let initial = |attempt, span: Span| {
            move |packet: &Packet| {
                packet.kind == Kind::Initial && packet.attempt == attempt && packet.carries(&span)
            }
        };
        let last = transcript.connection.attempts.len() - 1;
        let mut phases = Vec::new();
        // An attempt that the server turns away needs only one datagram to arrive.
        for attempt in 0..last {
            let is_refusal = |sent: &Sent| sent.has(Kind::Retry) || sent.has(Kind::VersionNegotiation);
            let parts = this.parts(CLIENT, initial(attempt, 0..i64::MAX), usize::MAX);
            let since = parts.first()?.moment;
            let (refusal, _) =
                transcript.sent_by(SERVER).find(|(at, sent)| *at > since && is_refusal(sent))?;
            phases.push(this.parts(CLIENT, initial(attempt, 0..i64::MAX), refusal));
        }
        let hello = transcript.last_hello.as_ref()?.span.clone();
        let mut replies_from = 0;
        if let Some((retry, _)) = &transcript.retry {
            let requests = this.parts(SERVER, initial(last, retry.clone()), usize::MAX);
            let again = this.parts(CLIENT, initial(last, hello.clone()), usize::MAX);
            phases.push(this.parts(CLIENT, initial(last, 0..hello.start), requests.first()?.moment));
            phases.push(this.parts(SERVER, initial(last, retry.clone()), again.first()?.moment));
            replies_from = retry.end;
        }
        let is_reply = initial(last, replies_from..i64::MAX);
        let replies =
            this.parts(SERVER, |packet| is_reply(packet) || has_handshake_data(packet), flight.begin);
        phases.push(this.parts(CLIENT, initial(last, hello), replies.first()?.moment));
        phases.push(replies);
        let mut own = this.parts(CLIENT, has_handshake_data, usize::MAX);
        own.retain(|part| (flight.begin..=flight.end).contains(&part.moment));
        phases.push(own);
        let mut waits = phases.iter().map(|parts| this.within(parts)).collect::<Option<Vec<_>>>()?.concat();
        waits.retain(|(moment, _)| *moment > transcript.begin);
        waits.sort_unstable_by_key(|(moment, _)| *moment);
        Some(waits)
    }

    /// The datagrams of `side` with such a packet that the peer can have needed for its answer at `answer`.
    fn parts(&self, side: usize, is_part: impl Fn(&Packet) -> bool, answer: usize) -> Vec<Part<'a>> {
        let (mut reach, mut delivered) = ([0; 2], [Coverage::default(), Coverage::default()]);
        let answered = self.transcript.connection.sent.get(answer).map_or(i64::MAX, |sent| sent.time);
        let mut parts = Vec::new();
        for (moment, sent) in self.transcript.sent_by(side).take_while(|(moment, _)| *moment < answer) {
            let (mut is_readable, mut is_needed, mut advances) = (true, false, false);
            for packet in sent.packets.iter().filter(|packet| is_part(packet)) {
                let level = usize::from(packet.kind == Kind::Handshake);
                let Some(content) = &packet.content else {
                    (is_readable, is_needed) = (false, true);
                    continue;
                };
                let has_arrived =
                    self.acknowledged[side][level].contains(&(content.number..content.number + 1));
                for part in &content.crypto {
                    advances |= part.end > reach[level];
                    reach[level] = reach[level].max(part.end);
                    is_needed |= !delivered[level].contains(part);
                    delivered[level].add(if has_arrived { part.clone() } else { 0..0 });
                }
            }
            let goes_back = is_readable.then_some(!advances);
            // A repeat was needless too if the answer was under way already.
            let turnaround = self.turnarounds[1 - side];
            let needs = goes_back.map_or(turnaround / 2, |back| if back { turnaround / 8 * 7 } else { 0 });
            if is_needed && (parts.is_empty() || answered.saturating_sub(sent.time) >= needs) {
                parts.push(Part { moment, sent, goes_back });
            }
        }
        parts
    }

    fn within(&self, parts: &[Part]) -> Option<Vec<(usize, Cause)>> {
        let mut waits = Vec::new();
        let Some(first) = parts.first() else { return Some(waits) };
        let side = first.sent.side;
        let peers: Vec<_> = self.transcript.sent_by(1 - side).map(|(_, sent)| sent.time).collect();
        let (own, rtt) = (self.turnarounds[side], self.turnarounds[CLIENT] + self.turnarounds[SERVER]);
        // Whether an answer to the round, which the sender lacked as the pause began, can have ended it.
        let is_released = |round_began: i64, before: &Part, after: &Part| {
            let since = (round_began + self.turnarounds[1 - side] / 2).max(before.sent.time - own);
            let answer = peers.get(peers.partition_point(|time| *time <= since));
            answer.is_some_and(|time| after.sent.time - time > own / 2)
        };
        let pauses = || parts.iter().zip(&parts[1..]);
        let mut paces: Vec<_> = pauses()
            .filter(|(before, after)| is_full(before.sent) && !is_released(first.sent.time, before, after))
            .map(|(before, after)| after.sent.time - before.sent.time)
            .filter(|pause| *pause < rtt / 2 || parts.len() > 3)
            .collect();
        paces.sort_unstable();
        // Twice a datagram's time on the link. The link's rate explains no longer pause.
        let busy = 2 * paces.get(paces.len().saturating_sub(1) / 2).unwrap_or(&0);
        let mut allowance = Allowance::new(self.transcript, side);
        let (mut round_began, mut round_bytes) = (first.sent.time, 0_u32);
        for (before, after) in pauses() {
            round_bytes = round_bytes.saturating_add(before.sent.size);
            let (pause, round) = (after.sent.time - before.sent.time, after.sent.time - round_began);
            let limited = allowance.is_used_up(before.moment, own).map(|is_used_up| {
                let answer = peers.get(peers.partition_point(|time| *time <= round_began));
                is_used_up && answer.is_some_and(|time| *time <= after.sent.time)
            });
            let at_window = round_bytes >= USUAL_WINDOW;
            let has_more = at_window || (is_full(before.sent) && rtt >= MINGLING_NS);
            let is_long = round >= rtt / 4 * 3 && pause >= (rtt / 4).max(MINGLING_NS / 10);
            let is_repetition = side == CLIENT
                && !after.sent.has(Kind::Handshake)
                && !at_window
                && self.transcript.follows_retry();
            let cause = match after.goes_back {
                _ if pause <= busy => continue,
                _ if limited == Some(true) => Cause::Amplification,
                Some(true) if is_long => Cause::Repair,
                // After Retry, OpenSSL repeats a part of its hello, and the rest once it sees that lacking.
                _ if is_repetition && is_long && is_released(round_began, before, after) => Cause::Repair,
                _ if has_more && is_released(round_began, before, after) => {
                    let is_free = limited.is_none() && round_bytes >= SMALLEST_WINDOW;
                    // Without keys, a server that pauses below its limits may have been signing.
                    if at_window || is_free {
                        Cause::Window
                    } else {
                        after.goes_back.and(Some(Cause::Repair))?
                    }
                }
                // After a short datagram, the sender was computing.
                Some(false) if !is_full(before.sent) => continue,
                _ if is_long && pause > MINGLING_NS => return None,
                _ => continue,
            };
            waits.push((after.moment, cause));
            (round_began, round_bytes) = (after.sent.time, 0);
        }
        Some(waits)
    }
}

/// Without keys, any Handshake packet may have some.
fn has_handshake_data(packet: &Packet) -> bool {
    packet.kind == Kind::Handshake && packet.content.as_ref().is_none_or(|content| !content.crypto.is_empty())
}

fn acknowledged(transcript: &Transcript, side: usize, kind: Kind) -> Coverage {
    let mut numbers = Coverage::default();
    for range in transcript.contents(1 - side, kind).flat_map(|(_, content)| &content.acknowledged) {
        numbers.add(range.clone());
    }
    numbers
}

fn is_full(sent: &Sent) -> bool {
    sent.size + SLACK >= USUAL_DATAGRAM
}

/// The shortest that `side` has shown. Computing can only lengthen it.
fn turnaround(transcript: &Transcript, side: usize) -> Option<i64> {
    let contents = |side| {
        let packets =
            [Kind::Initial, Kind::Handshake].into_iter().flat_map(move |kind| transcript.packets(side, kind));
        packets.filter_map(|(moment, packet)| {
            Some((transcript.time(moment), packet.kind, packet.content.as_ref()?))
        })
    };
    let passed: HashMap<_, _> =
        contents(1 - side).map(|(time, kind, content)| ((kind, content.number), time)).collect();
    let acknowledged = contents(side).filter_map(|(time, kind, content)| {
        Some(time - passed.get(&(kind, content.acknowledged.first()?.end - 1))?)
    });
    // The first acknowledgements can include computing, or come late for a loss.
    let time = |(_, sent): (usize, &Sent)| sent.time;
    let flight = transcript.last_flight?;
    let reply = if side == CLIENT {
        let earlier = transcript.sent_by(SERVER).take_while(|(moment, _)| *moment < flight.begin);
        let last = earlier.filter(|(_, sent)| sent.packets.iter().any(has_handshake_data)).last();
        last.map(|last| transcript.time(flight.begin) - time(last))
    } else {
        let next = transcript.sent_by(SERVER).find(|(moment, _)| *moment > flight.end);
        next.map(|next| time(next) - transcript.time(flight.end))
    };
    acknowledged.chain(reply).min().filter(|turnaround| *turnaround >= 0)
}
