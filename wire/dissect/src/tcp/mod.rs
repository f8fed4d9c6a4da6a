//! TCP: segments, their place in a stream, and when each byte was seen.

mod acks;
mod coverage;
mod stream;
mod timeline;
mod waits;

use std::hash::{Hash, Hasher};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::ops::Range;

use etherparse::{TcpOptionElement, TcpOptionsIterator};

pub use acks::Acks;
pub use coverage::Coverage;
pub use stream::Stream;
pub use timeline::{Packet, Timeline};
pub use waits::Sender;

/// Bytes of one direction, counted from the first sequence number seen in it. Unlike those, offsets never wrap.
pub type Span = Range<i64>;

/// An address and a port as plain words, which are much faster to move, compare and hash than a `SocketAddr`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct End {
    port: u64,
    low: u64,
    high: u64,
}

impl End {
    /// An IPv4 address is given as mapped into IPv6.
    pub fn new(address: u128, port: u16) -> Self {
        Self { port: port.into(), low: address as u64, high: (address >> 64) as u64 }
    }
}

/// In one step, since each waits for the one before.
impl Hash for End {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u128(u128::from(self.high ^ self.port << 48) << 64 | u128::from(self.low));
    }
}

impl From<End> for SocketAddr {
    fn from(end: End) -> Self {
        let address = Ipv6Addr::from_bits(u128::from(end.high) << 64 | u128::from(end.low));
        Self::new(IpAddr::V6(address).to_canonical(), end.port as u16)
    }
}

pub struct Segment<'a> {
    pub time: i64,
    pub source: End,
    pub destination: End,
    /// IPv4's identification; 0 if there is none.
    pub id: u16,
    pub seq: u32,
    pub ack: u32,
    pub flags: Flags,
    pub window: u16,
    pub ip_bytes: u32,
    pub options: &'a [u8],
    /// Of the payload on the wire.
    pub size: u32,
    /// As much of the payload as was captured.
    pub payload: &'a [u8],
}

impl Segment<'_> {
    /// The sequence number of the payload's first byte.
    pub fn payload_seq(&self) -> u32 {
        self.seq.wrapping_add(self.flags.has(Flags::SYN).into())
    }

    /// The maximum segment size that a SYN announces.
    pub fn mss(&self) -> Option<u16> {
        self.read_options().find_map(|option| match option {
            TcpOptionElement::MaximumSegmentSize(size) => Some(size),
            _ => None,
        })
    }

    /// Whether it acknowledges selectively, and so asks for the byte at `ack` again.
    #[inline(always)]
    pub fn reports_gap(&self) -> bool {
        let is_plain = matches!(self.options, [] | [1, 1, 8, 10, _, _, _, _, _, _, _, _]);
        !is_plain
            && !self.flags.has(Flags::SYN)
            && self
                .read_options()
                .any(|option| matches!(option, TcpOptionElement::SelectiveAcknowledgement(..)))
    }

    /// Some devices count Ethernet's padding into the IP length. One zero alone is a keep-alive.
    #[inline(always)]
    pub fn looks_padded(&self) -> bool {
        const SMALLEST_UNPADDED: u32 = 46;
        self.ip_bytes <= SMALLEST_UNPADDED
            && self.payload.len() > 1
            && !self.flags.has(Flags::PSH)
            && self.payload.iter().all(|byte| *byte == 0)
    }

    fn read_options(&self) -> impl Iterator<Item = TcpOptionElement> {
        TcpOptionsIterator::from_slice(self.options).map_while(Result::ok)
    }
}

#[derive(Clone, Copy)]
pub struct Flags(pub u8);

impl Flags {
    pub const FIN: u8 = 0x01;
    pub const SYN: u8 = 0x02;
    pub const RST: u8 = 0x04;
    pub const PSH: u8 = 0x08;
    pub const ACK: u8 = 0x10;

    /// Whether any of `flags` is set.
    pub fn has(self, flags: u8) -> bool {
        self.0 & flags != 0
    }
}

/// The bytes that two spans share; empty if there are none.
pub fn overlap(a: &Span, b: &Span) -> Span {
    a.start.max(b.start)..a.end.min(b.end)
}
