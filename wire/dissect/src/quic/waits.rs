//! Where a side stood still until a datagram of the other came, and why.
//!
//! All times are the tap's. A *round* is what a side sends between two waits.

use super::acks::Acks;
use super::allowance::{Allowance, Limit};
use super::header::Kind;
use super::phases::{Bytes, Finder, Part};
use super::transcript::Transcript;
use super::{CLIENT, SERVER, USUAL_DATAGRAM};
use crate::ladder::{self, Reason};

/// The usual initial window (RFC 9002, 7.2), less the last datagram, which may not fit.
const USUAL_WINDOW: u32 = 9 * USUAL_DATAGRAM;
/// No window is smaller.
const SMALLEST_WINDOW: u32 = 2 * USUAL_DATAGRAM;
/// A sender with more at hand leaves less of a datagram unused than this.
const SLACK: u32 = 64;
/// Below this RTT, acknowledgements mingle with a burst, and only a limit that was reached shows a wait.
const MINGLING_NS: i64 = 1_000_000;

pub struct Wait {
    /// Of the datagram that ends it.
    pub moment: usize,
    pub reason: Reason,
}

/// In order. None if the capture cannot tell of some pause.
pub fn waits(transcript: &Transcript) -> Option<Vec<Wait>> {
    let (answer, flight) = (transcript.answer?, transcript.last_flight?);
    let in_order = transcript.begin < answer && answer < flight.begin;
    if !in_order || flight.inferred || transcript.has_missed(CLIENT) || transcript.has_missed(SERVER) {
        return None;
    }
    let acks = [Acks::of(transcript, CLIENT)?, Acks::of(transcript, SERVER)?];
    let mut waits = Vec::new();
    let phases = Finder { transcript, acks: &acks }.to_finished();
    if phases.iter().any(|(_, parts)| parts.is_empty()) {
        return None;
    }
    for (_, parts) in phases.iter().filter(|(_, parts)| parts.len() > 1) {
        for ladder::Part { step: moment, reason, .. } in Sender::new(transcript, &acks, parts).parts() {
            match reason {
                Reason::Unknown => return None,
                _ if reason.is_wait() => waits.push(Wait { moment, reason }),
                _ => {}
            }
        }
    }
    waits.retain(|wait| wait.moment > transcript.begin);
    waits.sort_unstable_by_key(|wait| wait.moment);
    Some(waits)
}

/// One side, during one phase.
pub struct Sender<'a> {
    transcript: &'a Transcript<'a>,
    side: usize,
    parts: &'a [Part<'a>],
    /// The times of all the peer's datagrams.
    answers: Vec<i64>,
    turnaround: i64,
    rtt: i64,
}

/// The time between two parts that follow one another.
#[derive(Clone, Copy)]
struct Pause<'a> {
    before: &'a Part<'a>,
    after: &'a Part<'a>,
}

impl Pause<'_> {
    fn length(self) -> i64 {
        self.after.sent.time - self.before.sent.time
    }

    fn follows_full_datagram(self) -> bool {
        self.before.sent.size + SLACK >= USUAL_DATAGRAM
    }

    fn without_wait(self) -> Reason {
        match self.after.bytes {
            Bytes::Earlier => Reason::Late,
            _ if self.follows_full_datagram() => Reason::Burst,
            _ => Reason::Computing,
        }
    }
}

/// The present round, up to a pause.
#[derive(Clone, Copy)]
struct Round {
    began: i64,
    bytes: u32,
}

impl Round {
    fn fills_window(self) -> bool {
        self.bytes >= USUAL_WINDOW
    }
}

impl<'a> Sender<'a> {
    /// There must be a part.
    pub fn new(transcript: &'a Transcript<'a>, acks: &[Acks; 2], parts: &'a [Part<'a>]) -> Self {
        let side = parts[0].sent.side;
        let answers = transcript.sent_by(1 - side).map(|(_, sent)| sent.time).collect();
        let rtt = acks[CLIENT].turnaround + acks[SERVER].turnaround;
        Self { transcript, side, parts, answers, turnaround: acks[side].turnaround, rtt }
    }

    /// Each part, with the reason for the pause before it.
    pub fn parts(&self) -> impl Iterator<Item = ladder::Part> {
        // Twice a datagram's time on the link. The link's rate explains no longer pause.
        let busy = 2 * self.pace();
        let mut allowance = Allowance::new(self.transcript, self.side);
        let (first, mut round) = (self.parts[0], Round { began: self.parts[0].sent.time, bytes: 0 });
        let part = |part: &Part, reason, limit| ladder::Part {
            step: part.moment,
            reason,
            advances: part.bytes != Bytes::Earlier,
            limited: limit != Limit::Lifted,
        };
        let later = self.pauses().map(move |pause @ Pause { before, after }| {
            round.bytes = round.bytes.saturating_add(before.sent.size);
            let limit = allowance.limit_at(before.moment, self.turnaround);
            let reason =
                if pause.length() <= busy { pause.without_wait() } else { self.explain(pause, round, limit) };
            if reason.is_wait() || reason == Reason::Unknown {
                round = Round { began: after.sent.time, bytes: 0 };
            }
            part(after, reason, limit)
        });
        [part(&first, Reason::Computing, Limit::Lifted)].into_iter().chain(later)
    }

    /// The first that applies.
    fn explain(&self, pause: Pause, round: Round, limit: Limit) -> Reason {
        let is_answered = self.answer_since(round.began).is_some_and(|time| time <= pause.after.sent.time);
        let is_long = self.lasts_a_round_trip(pause, round);
        let was_held_back = self.had_more(pause, round) && self.is_released(pause, round.began);
        let was_computing = pause.after.bytes == Bytes::New && !pause.follows_full_datagram();
        let may_be_small_window = limit == Limit::Lifted && round.bytes >= SMALLEST_WINDOW;
        if limit == Limit::Reached && is_answered {
            Reason::Amplification
        } else if is_long && self.completes_retry(pause, round) {
            Reason::Retry
        } else if is_long && pause.after.bytes == Bytes::Earlier {
            Reason::Repair
        } else if was_held_back && (round.fills_window() || may_be_small_window) {
            Reason::Window
        } else if was_held_back {
            // Without keys, a server that pauses below its limits may have been signing.
            if pause.after.bytes == Bytes::Unknown { Reason::Unknown } else { Reason::Repair }
        } else if is_long && pause.length() > MINGLING_NS && !was_computing {
            Reason::Unknown
        } else {
            pause.without_wait()
        }
    }

    /// Whether the round has taken most of an RTT, of which `pause` is a good part.
    fn lasts_a_round_trip(&self, pause: Pause, round: Round) -> bool {
        pause.after.sent.time - round.began >= self.rtt / 4 * 3
            && pause.length() >= (self.rtt / 4).max(MINGLING_NS / 10)
    }

    /// Whether the sender seems to have had more at hand as `pause` began.
    fn had_more(&self, pause: Pause, round: Round) -> bool {
        round.fills_window() || (pause.follows_full_datagram() && self.rtt >= MINGLING_NS)
    }

    /// Whether an answer to the round, which the sender lacked as `pause` began, can have ended it.
    fn is_released(&self, pause: Pause, round_began: i64) -> bool {
        // Halves, since jitter can make a turnaround shorter than the shortest that was measured.
        let earliest = round_began + (self.rtt - self.turnaround) / 2;
        let answer = self.answer_since(earliest.max(pause.before.sent.time - self.turnaround));
        answer.is_some_and(|time| pause.after.sent.time - time > self.turnaround / 2)
    }

    /// After Retry, OpenSSL repeats a part of its hello, and the rest once it sees that lacking.
    fn completes_retry(&self, pause: Pause, round: Round) -> bool {
        let is_hello = self.side == CLIENT && !pause.after.sent.has(Kind::Handshake);
        is_hello
            && self.transcript.follows_retry()
            && !round.fills_window()
            && self.is_released(pause, round.began)
    }

    /// The time of the peer's first datagram after `time`.
    fn answer_since(&self, time: i64) -> Option<i64> {
        self.answers.get(self.answers.partition_point(|answer| *answer <= time)).copied()
    }

    /// The usual time between datagrams that were sent back to back.
    fn pace(&self) -> i64 {
        let mut paces: Vec<_> = (self.pauses())
            .filter(|&pause| {
                pause.follows_full_datagram() && !self.is_released(pause, self.parts[0].sent.time)
            })
            .map(Pause::length)
            // Among so few, one timeout would be the median.
            .filter(|length| *length < self.rtt / 2 || self.parts.len() > 3)
            .collect();
        paces.sort_unstable();
        paces.get(paces.len().saturating_sub(1) / 2).copied().unwrap_or(0)
    }

    fn pauses(&self) -> impl Iterator<Item = Pause<'a>> {
        self.parts.iter().zip(&self.parts[1..]).map(|(before, after)| Pause { before, after })
    }
}
