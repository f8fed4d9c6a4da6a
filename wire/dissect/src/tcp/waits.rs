//! Where a sender stood still until an acknowledgement came.
//!
//! All times are the tap's. An ACK is *due* when the sender's reaction to it can first pass the tap.
//!
//! This counts waits, not their length: one that the window forces while the server signs counts too.
//! A link that stays busy leaves nothing to wait for, though a tap before it sees the sender wait.
//! Single handshakes can be misjudged. Signing may end just when an ACK is due, and a slow host or a
//! segment that is lost before the tap, after a record's end and with none behind it, looks like computing.

use super::acks::Ack;
use super::{Acks, Coverage, Packet};
use crate::ladder::{Part, Reason};

/// The usual initial window, in segments (RFC 6928).
const USUAL_WINDOW: u32 = 10;
/// Below this RTT, ACKs mingle with the segments of one burst, and only a full window shows a wait.
const MINGLING_NS: i64 = 100_000;
/// How much a host's reaction to an ACK varies.
const REACTION_NS: i64 = 125_000;
/// The RTT divided by these: a sender that goes on so close to the due time has surely waited, or may have.
/// Below the usual window, signing is the likelier cause. The first must exceed `REACTION_NS` to be of use.
const MARGINS_AT_WINDOW: [i64; 2] = [16, 3];
const MARGINS_BELOW_WINDOW: [i64; 2] = [64, 16];
/// Linux's shortest retransmission timeout.
const TIMEOUT_NS: i64 = 200_000_000;

/// One side, while it sends a part of the handshake that the other needs whole before it goes on.
pub struct Sender<'a> {
    sent: Vec<Sent<'a>>,
    /// The peer's.
    acks: &'a Acks,
    /// From an ACK passing the tap until it is due.
    turnaround: i64,
    rtt: i64,
}

struct Sent<'a> {
    moment: usize,
    packet: &'a Packet,
    /// Whether it has bytes that were not seen before.
    is_new: bool,
    /// The end of the highest byte, and the number of segments, through this packet.
    reach: i64,
    segments: u32,
    /// Whether the sender had more at hand: its highest byte ends a full segment, within a record.
    has_more: bool,
}

/// The time between two packets that follow one another.
#[derive(Clone, Copy)]
struct Pause<'a> {
    before: &'a Sent<'a>,
    after: &'a Sent<'a>,
}

impl Pause<'_> {
    fn length(self) -> i64 {
        self.after.packet.time - self.before.packet.time
    }

    fn goes_back(self) -> bool {
        self.after.packet.offset < self.before.reach
    }
}

impl<'a> Sender<'a> {
    /// `packets` come with their moments. `ends_record` tells whether a TLS record ends at an offset.
    pub fn new(
        packets: impl Iterator<Item = (usize, &'a Packet)>,
        full_size: impl Fn(&Packet) -> u32,
        ends_record: impl Fn(i64) -> bool,
        acks: &'a Acks,
        turnaround: i64,
    ) -> Self {
        let (mut seen, mut reach, mut segments, mut has_more) = (Coverage::default(), i64::MIN, 0_u32, false);
        let sent = packets.map(|(moment, packet)| {
            let (end, full) = (packet.span().end, full_size(packet).max(1));
            if end > reach {
                (reach, has_more) = (end, packet.size % full == 0 && !ends_record(end));
            }
            segments = segments.saturating_add(packet.size.div_ceil(full));
            Sent { moment, packet, is_new: seen.add(packet.span()) > 0, reach, segments, has_more }
        });
        Self { sent: sent.collect(), acks, turnaround, rtt: turnaround + acks.turnaround }
    }

    /// The moments of the packets that end a wait. None if the capture cannot tell of some pause.
    pub fn waits(&self) -> Option<Vec<usize>> {
        let mut waits = Vec::new();
        let [first, .., last] = &self.sent[..] else { return Some(waits) };
        let jitter = self.jitter();
        // In a flight that lasts most of an RTT, reordering by a third of one hides where a window ends.
        if jitter > self.rtt / 3 && last.packet.time - first.packet.time > self.rtt / 4 * 3 {
            return None;
        }
        for (pause, reason) in self.reasons(jitter) {
            match reason {
                Reason::Unknown => return None,
                _ if reason.is_wait() => waits.push(pause.after.moment),
                _ => {}
            }
        }
        Some(waits)
    }

    /// Each packet, with the reason for the pause before it.
    pub fn parts(&self) -> Vec<Part> {
        let Some(first) = self.sent.first() else { return Vec::new() };
        let part =
            |sent: &Sent, reason, advances| Part { step: sent.moment, reason, advances, limited: false };
        let later = (self.reasons(self.jitter()))
            .map(|(Pause { before, after }, reason)| part(after, reason, after.reach > before.reach));
        [part(first, Reason::Computing, true)].into_iter().chain(later).collect()
    }

    /// There must be a packet.
    fn reasons(&self, jitter: i64) -> impl Iterator<Item = (Pause<'_>, Reason)> {
        let (pace, mut round_began) = (self.pace(), self.sent[0].packet.time);
        self.pauses().map(move |pause @ Pause { before, after }| {
            // Twice a packet's time on the link. The link's rate explains no longer pause.
            let busy = (2.0 * pace * f64::from(after.packet.ip_bytes.max(before.packet.ip_bytes))) as i64;
            let round = after.packet.time - round_began;
            // Repairs within one round count once.
            let reason = if round >= self.rtt / 4 * 3 && pause.length() > busy && self.is_repair(pause) {
                Reason::Repair
            } else {
                match self.is_released(pause, round_began, busy, jitter) {
                    Some(true) => Reason::Window,
                    // Jitter has run one round into the next.
                    Some(false) if jitter > 0 && before.has_more && round > self.rtt + jitter => {
                        Reason::Unknown
                    }
                    Some(false) if pause.goes_back() => Reason::Late,
                    Some(false) if before.has_more => Reason::Burst,
                    Some(false) => Reason::Computing,
                    None => Reason::Unknown,
                }
            };
            if reason.is_wait() || (reason == Reason::Unknown && pause.length() > self.rtt / 2) {
                round_began = after.packet.time;
            }
            (pause, reason)
        })
    }

    /// Whether the packet after `pause` makes up for a loss.
    fn is_repair(&self, pause: Pause) -> bool {
        let (after, time) = (pause.after, pause.after.packet.time);
        let Some(age) = self.age(pause).filter(|age| *age >= self.rtt / 16 * 15) else { return false };
        if after.is_new {
            let report = self.acks.first_since(self.earliest_answer(time - age));
            return age >= TIMEOUT_NS || report.is_some_and(|ack| self.can_cause(ack, after));
        }
        // A repeat was needless if the peer's ACK was under way already.
        let is_answer = |ack: &Ack| ack.moment > after.moment && ack.time - time >= self.acks.turnaround / 2;
        pause.length() > MINGLING_NS && self.acks.covering(after.packet.span().end - 1).is_none_or(is_answer)
    }

    /// Whether the sender stood still in `pause` until an ACK for the present round came.
    fn is_released(&self, pause: Pause, round_began: i64, busy: i64, jitter: i64) -> Option<bool> {
        let Pause { before, after } = pause;
        let at_window = self.is_at_window(before);
        if (self.rtt < MINGLING_NS && !at_window) || (pause.goes_back() && !before.has_more) {
            return Some(false);
        }
        let Some(due) = self.due(pause, round_began) else {
            // The capture may lack the ACKs.
            let unexplained = before.has_more && pause.length() > busy.max(self.rtt).max(MINGLING_NS);
            return (!unexplained).then_some(false);
        };
        if pause.length().min(due - before.packet.time) <= busy {
            return Some(false);
        }
        if before.has_more {
            return Some(true);
        }
        // The sender may have been computing. Only going on just when the ACK is due speaks against that.
        let margins = if at_window { MARGINS_AT_WINDOW } else { MARGINS_BELOW_WINDOW };
        let [sure, doubtful] = margins.map(|part| self.rtt / part);
        let late = after.packet.time - due;
        let within = |margin: i64| (-margin..=margin.saturating_add(busy / 2)).contains(&late);
        if sure >= REACTION_NS && within(sure) {
            return Some(true);
        }
        (!within(doubtful + jitter)).then_some(false)
    }

    /// When the first ACK for the round is due that the sender lacked as `pause` began, if it can have ended it.
    fn due(&self, pause: Pause, round_began: i64) -> Option<i64> {
        let since = self.earliest_answer(round_began).max(pause.before.packet.time - self.turnaround);
        let ack = self.acks.first_since(since).filter(|ack| self.can_cause(ack, pause.after))?;
        Some(ack.time + self.turnaround)
    }

    /// When an ACK for a packet that passed at `time` can pass. A duplicate one may beat the measured turnaround.
    fn earliest_answer(&self, time: i64) -> i64 {
        time + self.acks.turnaround / 16 * 15
    }

    fn can_cause(&self, ack: &Ack, sent: &Sent) -> bool {
        // Half, since jitter can make a turnaround shorter than the shortest that was measured.
        ack.moment < sent.moment && sent.packet.time - ack.time >= self.turnaround / 2
    }

    /// For a packet that goes back in the stream: the time since its first copy, or since it was overtaken.
    fn age(&self, pause: Pause) -> Option<i64> {
        let packet = pause.goes_back().then_some(pause.after.packet)?;
        let earlier = self.sent.get(self.sent.partition_point(|earlier| earlier.reach <= packet.offset))?;
        Some(packet.time - earlier.packet.time)
    }

    /// Whether the usual window of segments, through `sent`, had no ACK due yet.
    fn is_at_window(&self, sent: &Sent) -> bool {
        let reach = self.acks.reach_at(sent.packet.time - self.turnaround);
        let acknowledged = &self.sent[..self.sent.partition_point(|earlier| earlier.reach <= reach)];
        sent.segments.saturating_sub(acknowledged.last().map_or(0, |last| last.segments)) >= USUAL_WINDOW
    }

    /// The usual nanoseconds per byte between packets that were sent back to back.
    fn pace(&self) -> f64 {
        let may_be_wait = |pause: Pause| {
            self.due(pause, self.sent[0].packet.time).is_some_and(|due| {
                (pause.after.packet.time - due).abs() < pause.length() / 8 || self.is_at_window(pause.before)
            })
        };
        let mut paces: Vec<_> = (self.pauses())
            .filter(|&pause| pause.before.has_more && !pause.goes_back() && !may_be_wait(pause))
            .map(|pause| pause.length() as f64 / f64::from(pause.after.packet.ip_bytes))
            .collect();
        paces.sort_unstable_by(f64::total_cmp);
        paces.get(paces.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
    }

    /// The longest time by which a packet was overtaken.
    fn jitter(&self) -> i64 {
        let overtaken = self.pauses().filter(|&pause| pause.after.is_new && !self.is_repair(pause));
        overtaken.filter_map(|pause| self.age(pause)).max().unwrap_or(0)
    }

    fn pauses(&self) -> impl Iterator<Item = Pause<'_>> {
        self.sent.iter().zip(self.sent.iter().skip(1)).map(|(before, after)| Pause { before, after })
    }
}
