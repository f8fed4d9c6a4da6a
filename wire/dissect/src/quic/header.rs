//! What is not encrypted: the packets of a datagram, with their versions and connection IDs (RFC 9000, 17).

use super::USUAL_DATAGRAM;
use super::versions::{self, Version};

const LONGEST_ID: usize = 20;
/// A packet number and the sample that protects it.
const SHORTEST_BODY: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Initial,
    ZeroRtt,
    Handshake,
    Retry,
    OneRtt,
    VersionNegotiation,
    UnknownVersion,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Initial => "Initial",
            Self::ZeroRtt => "0-RTT",
            Self::Handshake => "Handshake",
            Self::Retry => "Retry",
            Self::OneRtt => "1-RTT",
            Self::VersionNegotiation => "Version Negotiation",
            Self::UnknownVersion => "unknown version",
        }
    }
}

/// Whether `payload` begins with a packet of a known version.
pub fn is_long_header(payload: &[u8]) -> bool {
    let &[0x80..=0xff, a, b, c, d, ..] = payload else { return false };
    Version::of(u32::from_be_bytes([a, b, c, d])).is_some()
}

/// A packet, as far as it can be read without keys.
pub struct Header<'a> {
    pub(super) kind: Kind,
    /// Of its version; 0 in a short header.
    pub(super) number: u32,
    /// None in a short header too.
    pub(super) version: Option<&'static Version>,
    pub(super) destination: &'a [u8],
    pub(super) source: &'a [u8],
    pub(super) has_token: bool,
    /// The packet, as far as it was captured.
    pub(super) bytes: &'a [u8],
    pub(super) number_at: usize,
    /// From there to its end, on the wire.
    pub(super) length: usize,
}

impl<'a> Header<'a> {
    /// The first packet of `bytes`, if it has a long header.
    #[inline(always)]
    pub fn long(bytes: &'a [u8]) -> Option<Self> {
        let (&[first, a, b, c, d], mut rest) = bytes.split_first_chunk()?;
        let number = u32::from_be_bytes([a, b, c, d]);
        let version = Version::of(number).filter(|_| first >= 0x80);
        let [destination, source] = match version {
            Some(version) => connection_ids(&mut rest, version.packs_ids)?,
            None if versions::early(bytes).is_some() => {
                return Some(Self {
                    number: versions::early(bytes)?,
                    ..Self::bare(Kind::UnknownVersion, bytes)
                });
            }
            None if first < 0x80 => return None,
            // Version Negotiation does not say which drafts' form it has.
            None => connection_ids(&mut rest, false).or_else(|| connection_ids(&mut rest, number == 0))?,
        };
        let kind = match version {
            Some(version) => version.kinds[usize::from(first >> 4 & 3)],
            None if number == 0 => Kind::VersionNegotiation,
            None => Kind::UnknownVersion,
        };
        let token = if kind == Kind::Initial { varint(&mut rest)? } else { 0 };
        rest.split_off(..usize::try_from(token).ok()?)?;
        let length = match kind {
            Kind::Initial | Kind::ZeroRtt | Kind::Handshake => u16::try_from(varint(&mut rest)?).ok()?.into(),
            Kind::Retry if rest.is_empty() => return None,
            _ => rest.len(),
        };
        let number_at = bytes.len() - rest.len();
        let bytes = &bytes[..bytes.len().min(number_at + length)];
        Some(Self {
            kind,
            number,
            version,
            destination,
            source,
            has_token: token > 0,
            bytes,
            number_at,
            length,
        })
    }

    /// Whether a client can begin a connection with it, in a datagram of `size` bytes.
    pub fn may_open(&self, size: u32) -> bool {
        // Random bytes pass for an unknown version, so it must keep to all that the known ones demand.
        let is_orderly = self.is_early() || (self.bytes[0] >= 0xc0 && self.destination.len() >= 8);
        self.kind == Kind::Initial
            || (self.kind == Kind::UnknownVersion && is_orderly && size >= USUAL_DATAGRAM)
    }

    /// Whether it is worth waiting for the connection that it belongs to.
    pub fn is_plausible(&self, size: u32) -> bool {
        self.kind != Kind::UnknownVersion || self.may_open(size)
    }

    pub fn is_initial(&self) -> bool {
        self.kind == Kind::Initial
    }

    pub fn has_token(&self) -> bool {
        self.has_token
    }

    pub(super) fn is_early(&self) -> bool {
        versions::early(self.bytes).is_some()
    }

    /// With none of the fields that a packet may lack.
    fn bare(kind: Kind, bytes: &'a [u8]) -> Self {
        let (destination, source, length) = (&[][..], &[][..], bytes.len());
        Self {
            kind,
            number: 0,
            version: None,
            destination,
            source,
            has_token: false,
            bytes,
            number_at: 0,
            length,
        }
    }

    /// Takes the next packet off the `rest` of a datagram. A short header does not tell its connection ID's
    /// size, so `id` is one that the receiver has used.
    pub(super) fn take(rest: &mut &'a [u8], id: &[u8], may_be_joined: bool) -> Option<Self> {
        loop {
            if *rest.first()? >= 0x80 {
                let header = Self::long(rest)?;
                *rest = &rest[header.bytes.len()..];
                return Some(header);
            }
            let end = if may_be_joined { next_datagram(rest, id.len()) } else { None };
            let bytes = rest.split_off(..end.unwrap_or(rest.len()))?;
            let number_at = 1 + id.len();
            // Some libraries pad a datagram with zeros after its packets.
            if bytes.get(number_at..number_at + SHORTEST_BODY).is_some_and(|body| body != [0; SHORTEST_BODY])
            {
                let (destination, length) = (&bytes[1..number_at], bytes.len() - number_at);
                return Some(Self { destination, number_at, length, ..Self::bare(Kind::OneRtt, bytes) });
            }
        }
    }
}

/// Where the next of several joined datagrams begins, after a packet with a short header, which has no length.
/// Only a known version or the same connection ID gives it away.
fn next_datagram(bytes: &[u8], id_size: usize) -> Option<usize> {
    /// A shorter one turns up by chance.
    const TELLING: usize = 4;
    let id = bytes.get(1..=id_size).unwrap_or_default();
    let is_telling = id.len() >= TELLING && id.iter().any(|byte| *byte != 0);
    (1 + id_size..bytes.len()).find(|&at| match &bytes[at..] {
        [0..0x80, rest @ ..] => is_telling && rest.starts_with(id),
        rest => is_long_header(rest) && rest.get(5) == Some(&(id_size as u8)),
    })
}

/// The destination's and the source's. Unless there are both, `bytes` stay as they are.
#[inline(always)]
fn connection_ids<'a>(bytes: &mut &'a [u8], packed: bool) -> Option<[&'a [u8]; 2]> {
    let mut rest = *bytes;
    let sizes = if packed { Some(*rest.split_off_first()?) } else { None };
    let mut id = |shift: u8| {
        let size = match sizes.map(|sizes| sizes >> shift & 0x0f) {
            Some(0) => 0,
            Some(half) => half + 3,
            None => *rest.split_off_first()?,
        };
        rest.split_off(..usize::from(size)).filter(|id| id.len() <= LONGEST_ID)
    };
    let ids = [id(4)?, id(0)?];
    *bytes = rest;
    Some(ids)
}

/// RFC 9000, 16. It has 62 bits.
pub fn varint(bytes: &mut &[u8]) -> Option<i64> {
    let size = 1 << (bytes.first()? >> 6);
    let (first, others) = bytes.split_off(..size)?.split_first()?;
    Some(others.iter().fold(i64::from(first & 0x3f), |value, byte| value << 8 | i64::from(*byte)))
}
