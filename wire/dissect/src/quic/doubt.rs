//! Whether the sizes of Handshake packets leave room for another Finished than the one that the rule took.
//!
//! A packet can be lost before the tap, so that its repeat counts, or behind it, so that the repeat does not.
//! The rule errs only with both client certificates and loss: in 6 % of 11,381 real handshakes at 10 % loss.
//! These checks doubted all of those, and 22 % more. tests/run/test_quic.py compares them with decryption.

use super::finished::{SMALL, Shape};
use super::header::Kind;
use super::transcript::Transcript;
use super::{CLIENT, SERVER, Sent};

/// A packet that the end of its datagram has cut is at least this long, beside an Initial packet too.
const CUT: u32 = 900;

/// After so many datagrams, a pause may be a wait for the window.
const WINDOW: usize = 9;

/// A datagram's moment, and its shape.
type Candidate = (usize, Shape);

pub struct Evidence<'a> {
    pub transcript: &'a Transcript<'a>,
    /// The length of a packet with Finished, at least.
    pub smallest: i64,
}

impl Evidence<'_> {
    /// Whether no loss can have put the end of the flight elsewhere than in `shapes[at]`.
    pub fn is_sure(&self, shapes: &[Candidate], at: usize) -> bool {
        let (end, shape) = shapes[at];
        let later = |side| self.between(side, end, usize::MAX);
        let pairs = || shapes[..=at].windows(2).map(|pair| (pair[0], pair[1].0));
        // The rest of a certificate may be as short as an acknowledgement.
        let may_go_on = shapes.iter().any(|(moment, _)| longest(self.sent(*moment)) >= CUT)
            && later(CLIENT).any(|sent| sent.has(Kind::Handshake));
        let is_alone =
            longest(self.sent(end)) < SMALL && pairs().all(|((_, shape), _)| shape == Shape::Padded);
        match shape {
            _ if pairs().any(|(earlier, next)| self.may_be_whole(earlier, next)) => false,
            Shape::Full => false,
            // If the server's flight went on, this was an acknowledgement.
            Shape::Padded => at == 0 && !may_go_on && !later(SERVER).any(|sent| self.has_data(sent)),
            _ if is_alone => later(CLIENT).all(|sent| longest(sent) < SMALL),
            _ => {
                let is_confirmed = later(SERVER).any(|sent| sent.has(Kind::OneRtt));
                let is_last = at + 1 == shapes.len() && !may_go_on;
                let mut before_window = pairs().take(WINDOW - 1);
                is_confirmed
                    && is_last
                    && !before_window.any(|(earlier, next)| self.may_be_repeated(earlier, next))
            }
        }
    }

    /// Whether the flight may have ended with `earlier`, since a 1-RTT packet follows it before `next`.
    fn may_be_whole(&self, (earlier, shape): Candidate, next: usize) -> bool {
        let data =
            (earlier..next).find(|&at| self.sent(at).side == CLIENT && self.sent(at).has(Kind::OneRtt));
        data.is_some_and(|data| shape != Shape::Padded || !self.is_answered(earlier, data))
    }

    /// Whether `next` follows a pause that a loss would explain. What seems padded may be a certificate.
    fn may_be_repeated(&self, (earlier, shape): Candidate, next: usize) -> bool {
        let first =
            self.transcript.packets(CLIENT, Kind::Handshake).next().map_or(earlier, |(moment, _)| moment);
        let rtt = self.transcript.answer.map_or(0, |answer| self.turnaround(answer)) + self.turnaround(first);
        // No loss is noticed sooner.
        let has_paused = self.sent(next).time - self.sent(earlier).time > rtt / 2;
        has_paused && !(shape == Shape::Padded && self.is_answered(earlier, next))
    }

    /// Whether the datagram at `from` brought more of the server's flight, as an acknowledgement does.
    fn is_answered(&self, from: usize, to: usize) -> bool {
        let replies = || self.between(SERVER, from, to);
        replies().any(|sent| self.has_data(sent)) && !replies().any(|sent| sent.has(Kind::Initial))
    }

    /// Since the other side's latest datagram.
    fn turnaround(&self, moment: usize) -> i64 {
        let sent = self.sent(moment);
        let cause = self.transcript.connection.sent[..moment].iter().rfind(|other| other.side != sent.side);
        cause.map_or(0, |cause| sent.time - cause.time)
    }

    fn has_data(&self, sent: &Sent) -> bool {
        i64::from(longest(sent)) >= self.smallest
    }

    fn between(&self, side: usize, from: usize, to: usize) -> impl Iterator<Item = &Sent> {
        let all = self.transcript.connection.sent.iter();
        all.take(to).skip(from + 1).filter(move |sent| sent.side == side)
    }

    fn sent(&self, moment: usize) -> &Sent {
        &self.transcript.connection.sent[moment]
    }
}

/// Of its Handshake packets; 0 without one.
fn longest(sent: &Sent) -> u32 {
    sent.of_kind(Kind::Handshake).map(|packet| packet.length).max().unwrap_or(0)
}
