//! The framing of pcap and pcapng.
//!
//! The `pcap-parser` crate (0.17) would spare little of this, and misreads two ways to give a time:
//! binary resolutions and big-endian offsets.

use std::ops::Range;

use super::{Frame, NANOSECONDS};

/// A record that claims more is taken for damage.
const LARGEST_RECORD: usize = 16 << 20;
const MOST_INTERFACES: usize = 1 << 16;
/// Early in the 22nd century. Sums and differences of two earlier times fit 64 bits.
const END_OF_TIME: i128 = 1 << 62;

const SECTION: u32 = 0x0a0d_0d0a;
const INTERFACE: u32 = 1;
const OLD_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const PACKET: u32 = 6;
const SECRETS: u32 = 10;
const TLS_KEY_LOG: u32 = u32::from_be_bytes(*b"TLSK");

const ZEROS: &str = "it ends in zeros";
const MALFORMED: &str = "a record makes no sense";

/// Words for the user that complete "the file is damaged:".
type Damage = &'static str;

/// What the bytes at hand start with. Sizes are in bytes.
pub enum Entry {
    Packet(Record),
    Untimed(usize),
    /// With the place of its key log.
    Secrets(usize, Range<usize>),
    Other(usize),
    Needs(usize),
}

#[derive(Default)]
pub struct Record {
    pub size: usize,
    pub time: i64,
    pub data: Range<usize>,
    link: u16,
    missing: usize,
}

impl Record {
    /// The frame within the `bytes` that this record was parsed from.
    pub fn frame<'a>(&self, bytes: &'a [u8]) -> Frame<'a> {
        Frame { time: self.time, link: self.link, data: &bytes[self.data.clone()], missing: self.missing }
    }
}

#[derive(Clone)]
pub enum Format {
    Pcap { order: Order, link: u16, tick_ns: i64 },
    Pcapng(Section),
}

impl Format {
    /// The format of a file that starts with `bytes`, and the size of its header.
    pub fn detect(bytes: &[u8]) -> Result<(Self, usize), &'static str> {
        let (order, tick_ns) = match bytes {
            [] => return Err("it is empty"),
            [0x0a, 0x0d, 0x0d, 0x0a, ..] if Order::of_section(bytes).is_some() => {
                return Ok((Self::Pcapng(Section::default()), 0));
            }
            [0xd4, 0xc3, 0xb2, 0xa1, ..] => (Order::Little, 1000),
            [0xa1, 0xb2, 0xc3, 0xd4, ..] => (Order::Big, 1000),
            [0x4d, 0x3c, 0xb2, 0xa1, ..] => (Order::Little, 1),
            [0xa1, 0xb2, 0x3c, 0x4d, ..] => (Order::Big, 1),
            _ => return Err("its content is not a capture"),
        };
        // The upper half tells of a frame check sequence, which lies beyond the IP packet anyway.
        let link = order.u32(bytes, 20).ok_or("it ends within its header")? as u16;
        Ok((Self::Pcap { order, link, tick_ns }, 24))
    }

    #[inline(always)]
    pub fn parse(&mut self, bytes: &[u8]) -> Result<Entry, Damage> {
        match self {
            Self::Pcap { order, link, tick_ns } => pcap_record(bytes, *order, *link, *tick_ns),
            Self::Pcapng(section) => section.block(bytes),
        }
    }
}

#[inline(always)]
fn pcap_record(bytes: &[u8], order: Order, link: u16, tick_ns: i64) -> Result<Entry, Damage> {
    let Some(header @ [seconds, ticks, captured, original]) = order.words(bytes) else {
        return Ok(Entry::Needs(16));
    };
    let fraction = i64::from(ticks) * tick_ns;
    if header == [0; 4] {
        return Err(ZEROS);
    }
    if captured as usize > LARGEST_RECORD || fraction > NANOSECONDS {
        return Err(MALFORMED);
    }
    let size = 16 + captured as usize;
    if bytes.len() < size {
        return Ok(Entry::Needs(size));
    }
    Ok(Entry::Packet(Record {
        size,
        time: i64::from(seconds) * NANOSECONDS + fraction,
        data: 16..size,
        link,
        missing: original.saturating_sub(captured) as usize,
    }))
}

#[derive(Clone, Default)]
pub struct Section {
    order: Order,
    interfaces: Vec<Interface>,
}

impl Section {
    #[inline(always)]
    fn block(&mut self, bytes: &[u8]) -> Result<Entry, Damage> {
        let Some([kind, _, _]) = self.order.words(bytes) else {
            return Ok(Entry::Needs(12));
        };
        if kind == SECTION {
            self.order = Order::of_section(bytes).ok_or(MALFORMED)?;
            self.interfaces.clear();
        }
        let size = self.order.u32(bytes, 4).ok_or(MALFORMED)? as usize;
        if !(12..=LARGEST_RECORD).contains(&size) {
            return Err(if (kind, size) == (0, 0) { ZEROS } else { MALFORMED });
        }
        if bytes.len() < size {
            return Ok(Entry::Needs(size));
        }
        if self.order.u32(bytes, size - 4) != Some(size as u32) {
            return Err(MALFORMED);
        }
        let body = &bytes[8..size - 4];
        match kind {
            PACKET | OLD_PACKET => self.packet(kind, body).map(Entry::Packet).ok_or(MALFORMED),
            SIMPLE_PACKET => Ok(Entry::Untimed(size)),
            SECRETS => Ok(match self.order.words(body) {
                Some([TLS_KEY_LOG, length]) => Entry::Secrets(size, 16..(16 + length as usize).min(size - 4)),
                _ => Entry::Other(size),
            }),
            INTERFACE if self.interfaces.len() == MOST_INTERFACES => Err("it has too many interfaces"),
            INTERFACE => {
                self.interfaces.push(Interface::parse(body, self.order).ok_or(MALFORMED)?);
                Ok(Entry::Other(size))
            }
            _ => Ok(Entry::Other(size)),
        }
    }

    #[inline(always)]
    fn packet(&self, kind: u32, body: &[u8]) -> Option<Record> {
        let [id, high, low, captured, original] = self.order.words(body)?;
        let id = if kind == OLD_PACKET { self.order.u16(body, 0)?.into() } else { id };
        let interface = self.interfaces.get(id as usize)?;
        let data = body[20..].get(..captured as usize)?;
        Some(Record {
            size: body.len() + 12,
            time: interface.time(u64::from(high) << 32 | u64::from(low))?,
            data: 28..28 + data.len(),
            link: interface.link,
            missing: original.saturating_sub(captured) as usize,
        })
    }
}

#[derive(Clone)]
struct Interface {
    link: u16,
    ticks_per_second: u64,
    offset_seconds: i64,
}

impl Interface {
    fn parse(body: &[u8], order: Order) -> Option<Self> {
        const RESOLUTION: u16 = 9;
        const OFFSET: u16 = 14;

        let mut interface =
            Self { link: order.u16(body, 0)?, ticks_per_second: 1_000_000, offset_seconds: 0 };
        let mut at = 8;
        while let (Some(code @ 1..), Some(size)) = (order.u16(body, at), order.u16(body, at + 2)) {
            match (code, body.get(at + 4..at + 4 + usize::from(size))?) {
                (RESOLUTION, &[power]) => {
                    let base: u64 = if power & 0x80 == 0 { 10 } else { 2 };
                    interface.ticks_per_second = base.checked_pow((power & 0x7f).into())?;
                }
                (OFFSET, value) => interface.offset_seconds = i64::from_be_bytes(order.field(value, 0)?),
                _ => {}
            }
            at += 4 + usize::from(size).next_multiple_of(4);
        }
        Some(interface)
    }

    fn time(&self, ticks: u64) -> Option<i64> {
        let second = i128::from(NANOSECONDS);
        // Dividing is slow, and the usual resolutions need none.
        let time = match self.ticks_per_second {
            1_000_000 => i128::from(ticks) * 1000,
            1_000_000_000 => i128::from(ticks),
            other => i128::from(ticks) * second / i128::from(other),
        } + i128::from(self.offset_seconds) * second;
        (0..END_OF_TIME).contains(&time).then_some(time as i64)
    }
}

/// A file's byte order.
#[derive(Clone, Copy, Default)]
pub enum Order {
    #[default]
    Little,
    Big,
}

impl Order {
    fn of_section(block: &[u8]) -> Option<Self> {
        [Self::Little, Self::Big].into_iter().find(|order| order.u32(block, 8) == Some(0x1a2b_3c4d))
    }

    /// The field at `at`, most significant byte first.
    fn field<const N: usize>(self, bytes: &[u8], at: usize) -> Option<[u8; N]> {
        let mut field = *bytes.get(at..)?.first_chunk()?;
        if let Self::Little = self {
            field.reverse();
        }
        Some(field)
    }

    fn u16(self, bytes: &[u8], at: usize) -> Option<u16> {
        self.field(bytes, at).map(u16::from_be_bytes)
    }

    fn u32(self, bytes: &[u8], at: usize) -> Option<u32> {
        self.field(bytes, at).map(u32::from_be_bytes)
    }

    fn words<const N: usize>(self, bytes: &[u8]) -> Option<[u32; N]> {
        let mut words = [0; N];
        for (index, word) in words.iter_mut().enumerate() {
            *word = self.u32(bytes, 4 * index)?;
        }
        Some(words)
    }
}
