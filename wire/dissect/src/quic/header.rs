//! What is not encrypted: the packets of a datagram, with their versions and connection IDs (RFC 9000, 17).

use super::USUAL_DATAGRAM;

const LONGEST_ID: usize = 20;
const RETRY_TAG: usize = 16;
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

pub struct Version {
    pub number: u32,
    pub salt: [u8; 20],
    /// What the labels of its keys begin with.
    pub prefix: &'static str,
    /// By the two type bits.
    kinds: [Kind; 4],
}

pub static VERSIONS: [Version; 3] = [
    // RFC 9001, 5.2
    Version {
        number: 1,
        salt: *b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a",
        prefix: "quic ",
        kinds: [Kind::Initial, Kind::ZeroRtt, Kind::Handshake, Kind::Retry],
    },
    // RFC 9369, 3
    Version {
        number: 0x6b33_43cf,
        salt: *b"\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9",
        prefix: "quicv2 ",
        kinds: [Kind::Retry, Kind::Initial, Kind::ZeroRtt, Kind::Handshake],
    },
    // Draft 29
    Version {
        number: 0xff00_001d,
        salt: *b"\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99",
        prefix: "quic ",
        kinds: [Kind::Initial, Kind::ZeroRtt, Kind::Handshake, Kind::Retry],
    },
];

/// Whether `payload` begins with a packet of a known version.
pub fn is_long_header(payload: &[u8]) -> bool {
    matches!(payload, [0x80..=0xff, rest @ ..] if VERSIONS.iter().any(|known| rest.starts_with(&known.number.to_be_bytes())))
}

/// A packet, as far as it can be read without keys.
pub struct Header<'a> {
    pub(super) kind: Kind,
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
    pub fn long(bytes: &'a [u8]) -> Option<Self> {
        let (&[first @ 0x80..=0xff, a, b, c, d], mut rest) = bytes.split_first_chunk()? else { return None };
        let number = u32::from_be_bytes([a, b, c, d]);
        let version = VERSIONS.iter().find(|version| version.number == number);
        let (destination, source) = (connection_id(&mut rest)?, connection_id(&mut rest)?);
        let kind = match version {
            Some(version) => version.kinds[usize::from(first >> 4 & 3)],
            None if number == 0 => Kind::VersionNegotiation,
            None => Kind::UnknownVersion,
        };
        let token = if kind == Kind::Initial { varint(&mut rest)? } else { 0 };
        rest.split_off(..usize::try_from(token).ok()?)?;
        let length = match kind {
            Kind::Initial | Kind::ZeroRtt | Kind::Handshake => u16::try_from(varint(&mut rest)?).ok()?.into(),
            Kind::Retry if rest.len() <= RETRY_TAG => return None,
            _ => rest.len(),
        };
        let number_at = bytes.len() - rest.len();
        let bytes = &bytes[..bytes.len().min(number_at + length)];
        Some(Self { kind, version, destination, source, has_token: token > 0, bytes, number_at, length })
    }

    /// Whether a client can begin a connection with it, in a datagram of `size` bytes.
    pub fn may_open(&self, size: u32) -> bool {
        // Random bytes pass for an unknown version, so it must keep to all that the known ones demand.
        let is_orderly = size >= USUAL_DATAGRAM && self.bytes[0] >= 0xc0 && self.destination.len() >= 8;
        self.kind == Kind::Initial || (self.kind == Kind::UnknownVersion && is_orderly)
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
                let (kind, version, source) = (Kind::OneRtt, None, &[][..]);
                return Some(Self {
                    kind,
                    version,
                    destination,
                    source,
                    has_token: false,
                    bytes,
                    number_at,
                    length,
                });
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

fn connection_id<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = usize::from(*bytes.split_off_first()?);
    bytes.split_off(..size).filter(|_| size <= LONGEST_ID)
}

/// RFC 9000, 16. It has 62 bits.
pub fn varint(bytes: &mut &[u8]) -> Option<i64> {
    let size = 1 << (bytes.first()? >> 6);
    let (first, others) = bytes.split_off(..size)?.split_first()?;
    Some(others.iter().fold(i64::from(first & 0x3f), |value, byte| value << 8 | i64::from(*byte)))
}
