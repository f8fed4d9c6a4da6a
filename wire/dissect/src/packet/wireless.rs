//! 802.11, the radio headers before it, and CAPWAP, which carries it from an access point to a controller.

use super::Skip;
use super::fragments::Fragment;
use super::layers::{Inner, Layer, after, field};

pub fn radiotap(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    const BAD_CHECKSUM: u8 = 0x40;
    let [_, _, low, high, present] = field(bytes, 0)?;
    let mut at = 8;
    // Each bitmap's last bit announces another.
    while field::<1>(bytes, at - 1)?[0] & 0x80 != 0 {
        at += 4;
    }
    // Only the timer can precede the flags.
    if present & 1 != 0 {
        at = at.next_multiple_of(8) + 8;
    }
    if present & 2 != 0 && field::<1>(bytes, at)?[0] & BAD_CHECKSUM != 0 {
        return Err(Skip::BadHeaders);
    }
    Ok((Layer::Wifi, after(bytes, u16::from_le_bytes([low, high]).into())?))
}

/// Prism's header or AVS's. Each has its size in its second word, in either byte order.
pub fn prism(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    let size = field(bytes, 4)?;
    Ok((Layer::Wifi, after(bytes, u32::from_le_bytes(size).min(u32::from_be_bytes(size)) as usize)?))
}

pub fn ppi(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    let (size, link) = (u16::from_le_bytes(field(bytes, 2)?), u16::from_le_bytes(field(bytes, 4)?));
    Ok((Layer::of_link(link)?, after(bytes, size.into())?))
}

pub fn wifi(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    let (kind, flags) = match field(bytes, 0)? {
        [kind @ (0x08 | 0x88), flags] => (kind, flags),
        // Cisco's access points swap these two bytes in CAPWAP. A repeated management frame begins with 0xN0.
        [flags, kind @ (0x08 | 0x88)] if flags & 3 != 0 => (kind, flags),
        _ => return Err(Skip::Signalling),
    };
    if flags & 0x40 != 0 {
        return Err(Skip::Encrypted);
    }
    if flags & 0x04 != 0 || field::<1>(bytes, 22)?[0] & 0x0f != 0 {
        return Err(Skip::Fragment);
    }
    let mut size: usize = if flags & 3 == 3 { 30 } else { 24 };
    let is_bundle = kind == 0x88 && field::<1>(bytes, size)?[0] & 0x80 != 0;
    if kind == 0x88 {
        size += if flags & 0x80 == 0 { 2 } else { 6 };
    }
    // Some drivers pad the header to whole words.
    let (layer, snap_at) = if is_bundle { (Layer::Subframes, 14) } else { (Layer::Llc, 0) };
    let mut starts = [size, size.next_multiple_of(4)].into_iter();
    let start = starts.find(|start| field(bytes, start + snap_at) == Ok([0xaa, 0xaa, 3])).ok_or(Skip::Llc)?;
    Ok((layer, after(bytes, start)?))
}

/// The packets of an A-MSDU.
pub fn subframes(mut bytes: &[u8]) -> impl Iterator<Item = Inner<'_>> {
    std::iter::from_fn(move || {
        let end = 14 + usize::from(u16::from_be_bytes(field(bytes, 12).ok()?));
        let packet = &bytes[14..end.min(bytes.len())];
        bytes = bytes.get(end.next_multiple_of(4)..).unwrap_or_default();
        Some((Layer::Llc, packet))
    })
}

/// The data channel (RFC 5415).
pub fn capwap(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    match field(bytes, 0)? {
        [1..=255, _, _, _] => Err(Skip::Encrypted),
        [_, _, _, flags] if flags & 0x08 != 0 => Err(Skip::Signalling),
        [_, _, _, 0x80..=0xff] => Ok((Layer::CapwapFragment, bytes)),
        _ => capwap_payload(bytes),
    }
}

pub fn capwap_fragment(bytes: &[u8]) -> Result<Fragment<'_>, Skip> {
    let ([flags], (content, payload)) = (field(bytes, 3)?, capwap_payload(bytes)?);
    Ok(Fragment {
        id: u16::from_be_bytes(field(bytes, 4)?).into(),
        offset: usize::from(u16::from_be_bytes(field(bytes, 6)?) & !7),
        is_last: flags & 0x40 != 0,
        content,
        bytes: payload,
    })
}

fn capwap_payload(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    let [_, words, native] = field(bytes, 0)?;
    let layer = if native & 1 == 0 { Layer::Ethernet } else { Layer::Wifi };
    Ok((layer, after(bytes, 4 * usize::from(words >> 3))?))
}
