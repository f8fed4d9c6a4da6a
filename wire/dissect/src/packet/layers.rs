//! The table of layers: the numbers that announce each, and what its header is followed by.

use super::{Skip, wireless};

/// A layer, and the bytes that begin with its header.
pub type Inner<'a> = (Layer, &'a [u8]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layer {
    Ethernet,
    /// A header of so many bytes that ends in an EtherType.
    Tag(u8),
    /// A header of so many bytes before an Ethernet frame.
    Bridge(u8),
    Llc,
    Cooked2,
    Loopback,
    Nflog,
    MPacket,
    Ppp,
    Pppoe,
    Mpls,
    Gre,
    Erspan3,
    Udp,
    Gtp,
    Capwap,
    CapwapFragment,
    Radiotap,
    Prism,
    Ppi,
    Wifi,
    /// An 802.11 frame's packets, where it has several.
    Subframes,
    /// Either version: the packet itself tells.
    Ip,
    Tcp,
    /// UDP that is no tunnel, and so may be QUIC.
    Datagram,
}

impl Layer {
    /// By the `LINKTYPE_` number.
    #[inline(always)]
    pub fn of_link(link: u16) -> Result<Self, Skip> {
        Ok(match link {
            0 | 108 => Self::Loopback,
            1 => Self::Ethernet,
            9 | 50 => Self::Ppp,
            12 | 14 | 101 | 228 | 229 => Self::Ip,
            51 => Self::Pppoe,
            104 => Self::Tag(4), // Cisco HDLC
            105 => Self::Wifi,
            113 => Self::Tag(16), // Linux cooked
            119 | 163 => Self::Prism,
            127 => Self::Radiotap,
            192 => Self::Ppi,
            239 => Self::Nflog,
            274 => Self::MPacket,
            276 => Self::Cooked2,
            _ => return Err(Skip::LinkType(link)),
        })
    }

    #[inline(always)]
    pub fn of_ethertype(ethertype: u16) -> Result<Self, Skip> {
        Ok(match ethertype {
            0x0800 | 0x86dd => Self::Ip,
            ..=1500 => Self::Llc, // a length, as IEEE 802.3 has it
            0x22eb => Self::Erspan3,
            0x6558 => Self::Ethernet,
            0x8100 | 0x88a8 | 0x9100 => Self::Tag(4), // VLAN
            0x880b => Self::Ppp,
            0x8847 | 0x8848 => Self::Mpls,
            0x8864 => Self::Pppoe,
            0x88be => Self::Bridge(8), // ERSPAN II
            0x88e7 => Self::Bridge(4), // provider backbone bridging
            0x8909 => Self::Tag(8),    // Cisco's metadata
            0x8926 => Self::Tag(6),    // VN-Tag
            0x893f => Self::Tag(8),    // E-Tag
            _ => return Err(Skip::EtherType(ethertype)),
        })
    }

    /// By IP's protocol number.
    #[inline(always)]
    pub fn of_protocol(protocol: u8) -> Result<Self, Skip> {
        Ok(match protocol {
            6 => Self::Tcp,
            4 | 41 => Self::Ip,
            17 => Self::Udp,
            47 => Self::Gre,
            97 => Self::Bridge(2), // EtherIP
            137 => Self::Mpls,
            _ => return Err(Skip::Protocol(protocol)),
        })
    }

    /// What follows this layer's header. Those that take more than the bytes at hand stay as they are.
    #[inline(always)]
    pub fn open(self, bytes: &[u8]) -> Result<Inner<'_>, Skip> {
        match self {
            Self::Ethernet => typed(bytes, 12, 14),
            Self::Tag(size) => typed(bytes, usize::from(size) - 2, size.into()),
            Self::Bridge(size) => Ok((Self::Ethernet, after(bytes, size.into())?)),
            Self::Llc => llc(bytes),
            Self::Cooked2 => typed(bytes, 0, 20),
            Self::Loopback => loopback(bytes),
            Self::Nflog => nflog(bytes),
            Self::MPacket => mpacket(bytes),
            Self::Ppp => ppp(bytes),
            Self::Pppoe => ppp(after(bytes, 6)?),
            Self::Mpls => mpls(bytes),
            Self::Gre => gre(bytes),
            Self::Erspan3 => erspan3(bytes),
            Self::Gtp => gtp(bytes),
            Self::Capwap => wireless::capwap(bytes),
            Self::Radiotap => wireless::radiotap(bytes),
            Self::Prism => wireless::prism(bytes),
            Self::Ppi => wireless::ppi(bytes),
            Self::Wifi => wireless::wifi(bytes),
            Self::CapwapFragment | Self::Subframes | Self::Ip | Self::Udp | Self::Tcp | Self::Datagram => {
                Ok((self, bytes))
            }
        }
    }
}

#[inline(always)]
pub fn after(bytes: &[u8], size: usize) -> Result<&[u8], Skip> {
    bytes.get(size..).ok_or(Skip::BadHeaders)
}

#[inline(always)]
pub fn field<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N], Skip> {
    after(bytes, at)?.first_chunk().copied().ok_or(Skip::BadHeaders)
}

/// What follows a header of `size` bytes that has an EtherType at `type_at`.
#[inline(always)]
pub fn typed(bytes: &[u8], type_at: usize, size: usize) -> Result<Inner<'_>, Skip> {
    Ok((Layer::of_ethertype(u16::from_be_bytes(field(bytes, type_at)?))?, after(bytes, size)?))
}

/// SNAP, by RFC 1042 or IEEE 802.1H.
fn llc(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    match bytes {
        [0xaa, 0xaa, 3, 0, 0, 0 | 0xf8, ..] => typed(bytes, 6, 8),
        _ => Err(Skip::Llc),
    }
}

/// The address family comes in either byte order, and each system has its own number for IPv6.
fn loopback(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    match bytes {
        [2 | 10 | 23 | 24 | 28 | 30, 0, 0, 0, rest @ ..]
        | [0, 0, 0, 2 | 10 | 23 | 24 | 28 | 30, rest @ ..] => Ok((Layer::Ip, rest)),
        _ => Err(Skip::BadHeaders),
    }
}

/// A list of attributes in the capturing host's byte order, which their small type numbers give away.
fn nflog(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    const PAYLOAD: u8 = 9;
    let mut attributes = after(bytes, 4)?;
    loop {
        let (size, kind) = match field(attributes, 0)? {
            [low, high, kind, 0 | 0x40 | 0x80] if kind & 0x3f != 0 => ([high, low], kind),
            [high, low, _, kind] => ([high, low], kind),
        };
        let size = usize::from(u16::from_be_bytes(size)).max(4);
        if kind == PAYLOAD {
            return Ok((Layer::Ip, &attributes[4..size.min(attributes.len())]));
        }
        attributes = after(attributes, size.next_multiple_of(4))?;
    }
}

/// IEEE 802.3br: Ethernet with its preamble, whose last byte tells whether the frame may be interrupted.
fn mpacket(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    let is_whole = |frame: &[u8]| {
        frame.split_last_chunk().is_some_and(|(content, sum)| {
            let mut crc = flate2::Crc::new();
            crc.update(content);
            crc.sum().to_le_bytes() == *sum
        })
    };
    match &bytes[bytes.iter().take_while(|byte| **byte == 0x55).count()..] {
        [0xd5, frame @ ..] => Ok((Layer::Ethernet, frame)),
        [0xe6 | 0x4c | 0x7f | 0xb3, frame @ ..] if is_whole(frame) => Ok((Layer::Ethernet, frame)),
        [0x07 | 0x19, ..] => Err(Skip::Signalling),
        _ => Err(Skip::Fragment),
    }
}

fn ppp(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    match bytes.strip_prefix(&[0xff, 0x03]).unwrap_or(bytes) {
        [0, 0x21 | 0x57, rest @ ..] | [0x21 | 0x57, rest @ ..] => Ok((Layer::Ip, rest)),
        [2, 0x81, rest @ ..] => Ok((Layer::Mpls, rest)),
        [compressed, ..] if compressed & 1 == 1 => Err(Skip::PppProtocol((*compressed).into())),
        other => Err(Skip::PppProtocol(u16::from_be_bytes(field(other, 0)?))),
    }
}

/// One label. The last does not say what it carries: IP, or Ethernet with or without a control word.
fn mpls(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    let ([_, _, bottom, _], rest) = (field(bytes, 0)?, after(bytes, 4)?);
    if bottom & 1 == 0 {
        return Ok((Layer::Mpls, rest));
    }
    let ip_size = match *rest {
        [0x45..=0x4f, _, high, low, ..] => Some(usize::from(u16::from_be_bytes([high, low]))),
        [0x60..=0x6f, _, _, _, high, low, ..] => Some(40 + usize::from(u16::from_be_bytes([high, low]))),
        _ => None,
    };
    let is_ethernet = |at: usize| {
        matches!(field(rest, at + 12), Ok([8, 0, 0x45..=0x4f] | [0x86, 0xdd, 0x60..=0x6f]))
            || typed(rest, at + 12, 0).is_ok_and(|(layer, _)| !matches!(layer, Layer::Ip | Layer::Llc))
    };
    match (ip_size, rest) {
        // Padding, a checksum and a tap's trailer may follow it.
        (Some(size), _) if (size..size + 32).contains(&rest.len()) => Ok((Layer::Ip, rest)),
        (_, [0..0x10, ..]) if is_ethernet(4) => Ok((Layer::Bridge(4), rest)),
        _ if is_ethernet(0) => Ok((Layer::Ethernet, rest)),
        (Some(_), _) => Ok((Layer::Ip, rest)),
        _ => Err(Skip::EtherType(0x8847)),
    }
}

/// RFC 2890, and PPTP's variant with an acknowledgement.
fn gre(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    const SEQUENCE: u8 = 0x10;
    let [flags, more, high, low] = field(bytes, 0)?;
    let words = (flags & 0xb0).count_ones() + u32::from(more & 0x87 == 0x81);
    let rest = after(bytes, 4 + 4 * words as usize)?;
    match u16::from_be_bytes([high, low]) {
        _ if flags & 0x40 != 0 => Err(Skip::Protocol(47)), // source routes
        0 => Err(Skip::Signalling),
        0x88be if flags & SEQUENCE == 0 => Ok((Layer::Ethernet, rest)), // ERSPAN I has no header
        ethertype => Ok((Layer::of_ethertype(ethertype)?, rest)),
    }
}

fn erspan3(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    let [kind, flags] = field(bytes, 10)?;
    let rest = after(bytes, if flags & 1 == 0 { 12 } else { 20 })?;
    match kind >> 2 & 0x1f {
        0 => Ok((Layer::Ethernet, rest)),
        2 => Ok((Layer::Ip, rest)),
        _ => Err(Skip::EtherType(0x22eb)),
    }
}

/// GTP-U. 5G puts an extension header on every packet.
fn gtp(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    let [flags, 0xff] = field(bytes, 0)? else { return Err(Skip::Signalling) };
    let mut size: usize = if flags & 0x07 == 0 { 8 } else { 12 };
    while flags & 0x04 != 0 && field(bytes, size - 1)? != [0] {
        let [words @ 1..=255] = field(bytes, size)? else { return Err(Skip::BadHeaders) };
        size += 4 * usize::from(words);
    }
    Ok((Layer::Ip, after(bytes, size)?))
}
