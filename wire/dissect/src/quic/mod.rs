//! QUIC as a passive observer sees it: Initial packets always, the others' sizes, and their content with a key log.

mod acks;
mod allowance;
mod attempt;
mod connection;
mod doubt;
mod finished;
mod frames;
mod google;
mod header;
mod ladder;
mod phases;
mod protection;
mod row;
mod stream;
mod transcript;
mod versions;
mod waits;

pub use connection::Connection;
pub use header::{Header, is_long_header};

use std::net::SocketAddr;

use crate::connection::Ends;
use crate::tcp::{End, Span};
use frames::Content;
use header::Kind;

/// Indices of the two sides.
const CLIENT: usize = 0;
const SERVER: usize = 1;
/// The levels of encryption, each with a counter of packets.
const LEVELS: [Kind; 3] = [Kind::Initial, Kind::Handshake, Kind::OneRtt];
/// A client pads its first datagrams to this size, and every path carries it (RFC 9000, 14.1).
const USUAL_DATAGRAM: u32 = 1200;

/// A UDP datagram, or several that an offload has joined.
pub struct Datagram<'a> {
    pub time: i64,
    pub source: End,
    pub destination: End,
    pub ip_bytes: u32,
    /// Of the payload on the wire.
    pub size: u32,
    /// As much of the payload as was captured.
    pub payload: &'a [u8],
}

impl Datagram<'_> {
    pub fn ends(&self) -> Ends {
        (self.source.min(self.destination), self.source.max(self.destination))
    }

    pub fn is_https(&self) -> bool {
        [self.source, self.destination].into_iter().any(|end| SocketAddr::from(end).port() == 443)
    }

    /// Whether its first bit is that of a long header.
    pub fn has_long_form(&self) -> bool {
        self.payload.first().is_some_and(|first| *first >= 0x80)
    }

    /// Whether the snap length took a part of it.
    pub fn is_cut(&self) -> bool {
        self.payload.len() < self.size as usize
    }
}

/// What is kept of a datagram.
struct Sent {
    time: i64,
    side: usize,
    ip_bytes: u32,
    size: u32,
    packets: Vec<Packet>,
}

struct Packet {
    kind: Kind,
    header_bytes: u32,
    /// Of its packet number, frames and tag.
    length: u32,
    /// Which of the client's attempts an Initial packet belongs to.
    attempt: usize,
    /// None without its keys.
    content: Option<Content>,
}

impl Sent {
    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Packet> {
        self.packets.iter().filter(move |packet| packet.kind == kind)
    }

    fn has(&self, kind: Kind) -> bool {
        self.of_kind(kind).next().is_some()
    }
}

impl Packet {
    /// The parts of the TLS stream that it is known to carry.
    fn crypto(&self) -> &[Span] {
        self.content.as_ref().map_or(&[], |content| &content.crypto)
    }

    /// Those, or in a 1-RTT packet the parts of the first stream, whose end counts as one more byte.
    fn spans(&self) -> impl Iterator<Item = Span> {
        let stream = self.content.as_ref().map_or(&[][..], |content| &content.stream);
        let crypto = if self.kind == Kind::OneRtt { &[] } else { self.crypto() };
        crypto
            .iter()
            .cloned()
            .chain(stream.iter().map(|(part, ends)| part.start..part.end + i64::from(*ends)))
    }

    /// Which of its side's three counters has its number.
    fn level(&self) -> usize {
        match self.kind {
            Kind::Initial => 0,
            Kind::Handshake => 1,
            _ => 2,
        }
    }

    /// Whether it has frames that cannot be read.
    fn is_sealed(&self) -> bool {
        self.content.is_none() && !matches!(self.kind, Kind::Retry | Kind::VersionNegotiation)
    }

    /// Without keys, any Handshake packet may have some.
    fn may_have_handshake_data(&self) -> bool {
        self.kind == Kind::Handshake && (self.content.is_none() || !self.crypto().is_empty())
    }

    fn closes(&self) -> bool {
        self.content.as_ref().is_some_and(|content| content.closes)
    }

    fn carries(&self, span: &Span) -> bool {
        self.crypto().iter().any(|part| !crate::tcp::overlap(part, span).is_empty())
    }
}
