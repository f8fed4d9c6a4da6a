//! The versions that can be read: their Initial salts, and where they differ from version 1.

use hex_literal::hex;

use super::header::Kind;

pub struct Version {
    pub salt: [u8; 20],
    /// What the labels of its keys begin with.
    pub prefix: &'static str,
    /// The label of a key update.
    pub update: &'static str,
    /// By the two type bits.
    pub kinds: [Kind; 4],
    /// One byte has the sizes of both connection IDs.
    pub packs_ids: bool,
    pub frames: Frames,
}

/// How frames are laid out.
#[derive(Clone, Copy, PartialEq)]
pub enum Frames {
    Rfc9000,
    /// Error codes have 16 bits, and NEW_CONNECTION_ID retires none.
    Draft17,
    Google,
}

/// RFC 9001, 5.2
const V1: Version = Version {
    salt: hex!("38762cf7f55934b34d179ae6a4c80cadccbb7f0a"),
    prefix: "quic ",
    update: "quic ku",
    kinds: [Kind::Initial, Kind::ZeroRtt, Kind::Handshake, Kind::Retry],
    packs_ids: false,
    frames: Frames::Rfc9000,
};
/// RFC 9369, 3
const V2: Version = Version {
    salt: hex!("0dede3def700a6db819381be6e269dcbf9bd2ed9"),
    prefix: "quicv2 ",
    update: "quicv2 ku",
    kinds: [Kind::Retry, Kind::Initial, Kind::ZeroRtt, Kind::Handshake],
    ..V1
};
const V2_DRAFT: Version = Version { salt: hex!("a707c203a59b47184a1d62ca570406ea7ae3e5d3"), ..V2 };
const DRAFT_29: Version = Version { salt: hex!("afbfec289993d24c9e9786f19c6111e04390a899"), ..V1 };
const DRAFT_24: Version = Version { salt: hex!("c3eef712c72ebb5a11a7d2432bb46365bef9f502"), ..V1 };
const DRAFT_23: Version = Version { update: "traffic upd", ..DRAFT_24 };
const DRAFT_22: Version = Version { salt: hex!("7fbcdb0e7c66bbe9193a96cd21519ebd7a02644a"), ..DRAFT_23 };
const DRAFT_21: Version = Version { packs_ids: true, ..DRAFT_22 };
const DRAFT_17: Version =
    Version { salt: hex!("ef4fb0abb47470c41befcf8031334fae485e09a0"), frames: Frames::Draft17, ..DRAFT_21 };
const MVFST_TRIAL: Version = Version { salt: hex!("ca6b74a5ce82fc04436bf2ea75e78c56c8c08d24"), ..V1 };
const PICOQUIC: Version = Version { salt: hex!("306716d76375d5554b2f605eef78d8333dc1ca36"), ..V1 };
const T050: Version =
    Version { salt: hex!("7ff579e5acd072915580304c43a2367c60488310"), frames: Frames::Google, ..V1 };
const T051: Version = Version { salt: hex!("7a4edef4e7ccee5fa4506c19124fc8ccda6e033d"), ..T050 };

impl Version {
    pub fn of(number: u32) -> Option<&'static Self> {
        Some(match number {
            1 | 0xff00_0021..=0xff00_0022 => &V1,
            0x6b33_43cf => &V2,
            0x709a_50c4 => &V2_DRAFT,
            0xff00_001d..=0xff00_0020 => &DRAFT_29,
            0xff00_0018..=0xff00_001c => &DRAFT_24,
            0xff00_0017 => &DRAFT_23,
            0xff00_0016 => &DRAFT_22,
            0xff00_0015 => &DRAFT_21,
            0xff00_0011..=0xff00_0014 => &DRAFT_17,
            // Meta's mvfst
            0xface_b000 => &DRAFT_17,
            0xface_b001 => &DRAFT_22,
            0xface_b002 | 0xface_b00e | 0xface_b010..=0xface_b013 => &DRAFT_24,
            0xface_b003 | 0xface_b004 | 0xface_feed => &V1,
            0xface_b014 | 0xface_b015 => &MVFST_TRIAL,
            // Microsoft's MsQuic
            0xabcd_0000 => &DRAFT_29,
            0x5043_5130 | 0x5043_5131 => &PICOQUIC,
            0x5430_3530 => &T050,
            0x5430_3531 => &T051,
            _ => return None,
        })
    }
}

/// The number of an early draft or of Google's QUIC without TLS, whose headers predate RFC 8999.
pub fn early(packet: &[u8]) -> Option<u32> {
    let number = |at: usize| match *packet.get(at..)?.first_chunk()? {
        word @ ([0xff, 0, 0, 1..=16] | [b'Q', b'0', b'0'..=b'9', b'0'..=b'9']) => {
            Some(u32::from_be_bytes(word))
        }
        _ => None,
    };
    // The oldest have a connection ID before it.
    match packet.first()? {
        0x80.. => number(1).or_else(|| number(9)),
        0x09 | 0x0d => number(9),
        _ => None,
    }
}
