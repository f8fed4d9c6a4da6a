//! The headers of IP, TCP and UDP.
//!
//! The steps are inlined, since handing their results on through memory cost more than the parsing.

use etherparse::{Ipv6ExtensionSlice, LaxIpSlice, TcpHeader, TcpHeaderSlice};

use super::Skip;
use super::fragments::Fragment;
use super::layers::{Layer, field};
use crate::quic::Datagram;
use crate::tcp::{End, Flags, Segment};

/// What an IP header says about its payload.
#[derive(Clone, Copy, Default)]
pub struct Envelope {
    /// The source and the destination.
    pub addresses: [u128; 2],
    /// 0 in IPv6, which has none.
    pub id: u16,
    pub headers: usize,
    /// On the wire, whatever the snap length.
    pub payload_size: usize,
}

impl Envelope {
    pub fn size(&self) -> usize {
        self.headers + self.payload_size
    }

    /// The payload as TCP.
    #[inline(always)]
    pub fn segment<'a>(&self, time: i64, bytes: &'a [u8]) -> Option<Segment<'a>> {
        let tcp = TcpHeaderSlice::from_slice(bytes).ok()?;
        let (header, payload) = bytes.split_at(tcp.slice().len());
        let (flags, size) = (Flags(header[13]), self.payload_size.checked_sub(header.len())?);
        Some(Segment {
            time,
            source: End::new(self.addresses[0], tcp.source_port()),
            destination: End::new(self.addresses[1], tcp.destination_port()),
            id: self.id,
            seq: tcp.sequence_number(),
            ack: tcp.acknowledgment_number(),
            flags,
            window: tcp.window_size(),
            ip_bytes: self.size().try_into().ok()?,
            options: header.get(TcpHeader::MIN_LEN..)?,
            size: size.try_into().ok()?,
            payload,
        })
    }

    /// The payload as UDP.
    pub fn datagram<'a>(&self, time: i64, bytes: &'a [u8]) -> Option<Datagram<'a>> {
        let (header, payload) = bytes.split_first_chunk::<8>()?;
        let [source, destination] = [0, 1].map(|end| {
            End::new(self.addresses[end], u16::from_be_bytes([header[2 * end], header[2 * end + 1]]))
        });
        let size = self.payload_size.checked_sub(header.len())?.try_into().ok()?;
        Some(Datagram { time, source, destination, ip_bytes: self.size().try_into().ok()?, size, payload })
    }
}

pub struct Ip<'a> {
    pub envelope: Envelope,
    pub protocol: u8,
    pub is_fragment: bool,
    pub payload: &'a [u8],
}

impl<'a> Ip<'a> {
    #[inline(always)]
    pub fn parse(bytes: &'a [u8], missing: usize) -> Result<Self, Skip> {
        const AUTHENTICATION: u8 = 51;
        // Nearly every packet: IPv4 with a length, and without options, fragments or extensions.
        if let Some((header @ &[0x45, _, high, low, _, _, 0 | 0x40, 0, _, protocol, ..], rest)) =
            bytes.split_first_chunk::<20>()
            && let Some(payload_size) = usize::from(u16::from_be_bytes([high, low])).checked_sub(20)
            && protocol != AUTHENTICATION
        {
            let addresses = [mapped(field(header, 12)?), mapped(field(header, 16)?)];
            let id = u16::from_be_bytes(field(header, 4)?);
            let envelope = Envelope { addresses, id, headers: 20, payload_size };
            let payload = &rest[..payload_size.min(rest.len())];
            return Ok(Self { envelope, protocol, is_fragment: false, payload });
        }
        let Ok((ip, None)) = LaxIpSlice::from_slice(bytes) else {
            return Err(Skip::BadHeaders);
        };
        let (addresses, id, headers, claimed) = match &ip {
            LaxIpSlice::Ipv4(v4) => {
                let header = v4.header();
                let authentication = v4.extensions().auth.map_or(0, |header| header.slice().len());
                let addresses = [mapped(header.source()), mapped(header.destination())];
                let headers = header.slice().len() + authentication;
                (addresses, header.identification(), headers, header.total_len().into())
            }
            LaxIpSlice::Ipv6(v6) => {
                let header = v6.header();
                let payload = usize::from(header.payload_length());
                let addresses = [header.source(), header.destination()].map(u128::from_be_bytes);
                (
                    addresses,
                    0,
                    40 + v6.extensions().slice().len(),
                    if payload == 0 { 0 } else { 40 + payload },
                )
            }
        };
        // Segmentation offload can leave the length at zero.
        let size = if claimed == 0 { bytes.len() + missing } else { claimed };
        let payload_size = size.checked_sub(headers).ok_or(Skip::BadHeaders)?;
        Ok(Self {
            envelope: Envelope { addresses, id, headers, payload_size },
            protocol: ip.payload_ip_number().0,
            is_fragment: ip.is_fragmenting_payload(),
            payload: ip.payload().payload,
        })
    }
}

fn mapped(ipv4: [u8; 4]) -> u128 {
    0xffff << 32 | u128::from(u32::from_be_bytes(ipv4))
}

/// The fragment that an IP packet is.
pub fn fragment(bytes: &[u8]) -> Result<Fragment<'_>, Skip> {
    let (ip, _) = LaxIpSlice::from_slice(bytes).map_err(|_| Skip::BadHeaders)?;
    let place = match &ip {
        LaxIpSlice::Ipv4(v4) => {
            let header = v4.header();
            Some((header.identification().into(), header.fragments_offset(), header.more_fragments()))
        }
        LaxIpSlice::Ipv6(v6) => v6.extensions().clone().into_iter().find_map(|extension| match extension {
            Ipv6ExtensionSlice::Fragment(header) => {
                Some((header.identification(), header.fragment_offset(), header.more_fragments()))
            }
            _ => None,
        }),
    };
    let (id, offset, more) = place.filter(|_| !ip.payload().incomplete).ok_or(Skip::Fragment)?;
    Ok(Fragment {
        id,
        offset: 8 * usize::from(offset.value()),
        is_last: !more,
        content: Layer::of_protocol(ip.payload_ip_number().0)?,
        bytes: ip.payload().payload,
    })
}
