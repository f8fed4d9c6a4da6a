//! Finds the client's last flight and its Finished: by decryption, or else by the sizes of Handshake packets.

use super::doubt::Evidence;
use super::header::Kind;
use super::transcript::Transcript;
use super::{CLIENT, SERVER, Sent, USUAL_DATAGRAM};
use crate::tls::{Messages, Sizes};

/// A packet number, a CRYPTO frame's header and the tag, at their shortest.
const OVERHEAD: i64 = 1 + 3 + 16;
/// With the shortest Finished.
pub const SMALLEST: i64 = OVERHEAD + 36;
/// Finished with acknowledgements stays below this, and a certificate or padding does not.
pub const SMALL: u32 = 200;
/// A packet with a part of a long message may leave this much of its datagram unused.
const SLACK: u32 = 16;

/// Moments.
#[derive(Clone, Copy)]
pub struct LastFlight {
    pub begin: usize,
    pub end: usize,
    pub inferred: bool,
}

/// What a datagram's Handshake packets can be, by their sizes, if they are large enough for Finished.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Small, or followed by a 1-RTT packet, which waits until the handshake's data has left.
    Last,
    /// Large beside an Initial packet, whose datagram must be filled up.
    Padded,
    /// Large, and not for that reason: a certificate that goes on.
    Full,
    /// The same, and it ends.
    Tail,
}

pub fn find(transcript: &Transcript) -> Option<LastFlight> {
    if transcript.is_decrypted(CLIENT) { decrypted(transcript) } else { by_rule(transcript) }
}

fn decrypted(transcript: &Transcript) -> Option<LastFlight> {
    let span = 0..Messages::default().finished_ends_in(transcript.connection.last_flight.ordered())? as i64;
    let packets = || transcript.packets(CLIENT, Kind::Handshake);
    let (begin, _) = packets().find(|(_, packet)| packet.carries(&span))?;
    Some(LastFlight { begin, end: Transcript::all_seen(packets(), &span)?, inferred: false })
}

fn by_rule(transcript: &Transcript) -> Option<LastFlight> {
    let smallest = OVERHEAD + Sizes::of(transcript.server_hello.cipher).finished_bytes();
    let sent = || transcript.sent_by(CLIENT);
    let full = sent().filter(|(_, sent)| sent.has(Kind::Initial)).map(|(_, sent)| sent.size).min();
    let answer = transcript.answer?;
    let shapes: Vec<_> = (sent().filter(|(moment, _)| *moment > answer))
        .filter_map(|(moment, sent)| {
            Some((moment, Shape::of(sent, smallest, full.unwrap_or(USUAL_DATAGRAM))?))
        })
        .collect();
    // A client that gives up sends a packet of Finished's size too, but never gets the keys for 1-RTT.
    let goes_on = sent().any(|(_, sent)| sent.has(Kind::OneRtt));
    let ending = shapes.iter().position(|(_, shape)| matches!(shape, Shape::Last | Shape::Tail));
    let at = ending.or(shapes.len().checked_sub(1).filter(|_| goes_on))?;
    let is_large = |(_, shape): &&(usize, Shape)| matches!(shape, Shape::Full | Shape::Tail);
    let certificate = shapes[..=at].iter().find(is_large);
    let mut end = shapes[at].0;
    let is_sure =
        goes_on && !transcript.connection.is_cut && Evidence { transcript, smallest }.is_sure(&shapes, at);
    if ending.is_some() && certificate.is_some() {
        // Later packets repair a loss. The server has all of them when it sends no more Handshake packets.
        let asks = transcript.packets(SERVER, Kind::Handshake).map(|(moment, _)| moment);
        let has_all = asks.last().unwrap_or(end).max(end);
        let confirms = transcript.sent_by(SERVER).find(|(moment, _)| *moment > has_all);
        let repairs = shapes[at..].iter().map(|(moment, _)| *moment);
        end = repairs.take_while(|moment| confirms.is_none_or(|(at, _)| *moment < at)).last().unwrap_or(end);
    }
    let mut initials = transcript.packets(CLIENT, Kind::Initial).take_while(|(moment, _)| *moment <= end);
    if !goes_on && initials.any(|(_, packet)| packet.closes()) {
        return None;
    }
    Some(LastFlight { begin: certificate.map_or(end, |(moment, _)| *moment), end, inferred: !is_sure })
}

impl Shape {
    pub(super) fn of(sent: &Sent, smallest: i64, full: u32) -> Option<Self> {
        let length = sent.of_kind(Kind::Handshake).last().map(|packet| packet.length)?;
        let longest = sent.of_kind(Kind::Handshake).map(|packet| packet.length).max()?;
        Some(match length {
            _ if i64::from(longest) < smallest => return None,
            _ if length < SMALL || sent.has(Kind::OneRtt) => Self::Last,
            _ if sent.has(Kind::Initial) => Self::Padded,
            _ if sent.size % full.max(1) + SLACK >= full || sent.size.is_multiple_of(full) => Self::Full,
            _ => Self::Tail,
        })
    }
}
