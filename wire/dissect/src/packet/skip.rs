//! Why a frame was passed over. `pqtap_model.passed_over` has the words for each reason.

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    LinkType(u16),
    EtherType(u16),
    /// IP's number for it.
    Protocol(u8),
    PppProtocol(u16),
    /// TZSP's number for a link type.
    Tzsp(u8),
    /// IEEE 802.2 without an EtherType.
    Llc,
    /// Of a connection whose ClientHello the capture lacks.
    Quic,
    /// Of a connection in a version that cannot be read.
    QuicVersion(u32),
    /// Its packet's other fragments are missing, or it cannot be joined with them.
    Fragment,
    /// 802.11 with a key, or CAPWAP under DTLS.
    Encrypted,
    /// A link or a tunnel speaks for itself, and carries no packet.
    Signalling,
    /// Cut off by the snap length, or malformed.
    BadHeaders,
    TooDeep,
}

impl Skip {
    pub const UDP: Self = Self::Protocol(17);
}

impl Serialize for Skip {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::LinkType(number) => out.collect_str(&format_args!("link_type {number}")),
            Self::EtherType(number) => out.collect_str(&format_args!("ethertype {number:#06x}")),
            Self::Protocol(number) => out.collect_str(&format_args!("protocol {number}")),
            Self::PppProtocol(number) => out.collect_str(&format_args!("ppp_protocol {number:#06x}")),
            Self::Tzsp(number) => out.collect_str(&format_args!("tzsp {number}")),
            Self::QuicVersion(number) => out.collect_str(&format_args!("quic_version {number:#010x}")),
            Self::Llc => out.serialize_str("llc"),
            Self::Quic => out.serialize_str("quic"),
            Self::Fragment => out.serialize_str("fragment"),
            Self::Encrypted => out.serialize_str("encrypted"),
            Self::Signalling => out.serialize_str("signalling"),
            Self::BadHeaders => out.serialize_str("bad_headers"),
            Self::TooDeep => out.serialize_str("too_deep"),
        }
    }
}
