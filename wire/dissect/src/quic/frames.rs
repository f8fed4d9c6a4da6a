//! The frames of a decrypted packet (RFC 9000, 19).

use super::header::varint;
use super::protection::Opened;
use super::versions::Frames;
use crate::tcp::Span;

/// The stream of a client's first request, and of its response.
const FIRST_STREAM: i64 = 0;
/// Offsets and packet numbers beyond this are never real, and sums of smaller ones cannot overflow.
const LARGEST: i64 = 1 << 48;

/// What matters here of a packet's frames.
#[derive(Default)]
pub struct Content {
    pub number: i64,
    pub number_bytes: u32,
    pub padding: u32,
    /// The parts of the TLS stream.
    pub crypto: Vec<Span>,
    /// The numbers of the peer's packets that it acknowledges, highest first.
    pub acknowledged: Vec<Span>,
    /// The parts of the first stream, each with whether it is the end.
    pub stream: Vec<(Span, bool)>,
    pub closes: bool,
}

impl Content {
    /// Hands the TLS stream's bytes to `crypto`, with their offset. Reading ends at a frame of an unknown type.
    pub fn read(opened: &Opened, mut crypto: impl FnMut(i64, &[u8])) -> Self {
        let mut content =
            Self { number: opened.number, number_bytes: opened.number_bytes, ..Self::default() };
        let mut frames = &opened.frames[..];
        while content.read_frame(&mut frames, opened.layout, &mut crypto).is_some() {}
        content
    }

    /// Heap memory in use.
    pub fn footprint(&self) -> usize {
        (self.crypto.capacity() + self.acknowledged.capacity() + 2 * self.stream.capacity())
            * size_of::<Span>()
    }

    fn read_frame(
        &mut self,
        frames: &mut &[u8],
        layout: Frames,
        crypto: &mut impl FnMut(i64, &[u8]),
    ) -> Option<()> {
        let whole = 16 * frames.as_chunks::<16>().0.iter().take_while(|chunk| **chunk == [0; 16]).count();
        let padding = whole + frames[whole..].iter().take_while(|byte| **byte == 0).count();
        self.padding += frames.split_off(..padding)?.len() as u32;
        if layout == Frames::Google {
            return self.read_google_frame(frames, crypto);
        }
        match varint(frames)? {
            kind @ (0x02 | 0x03) => {
                self.read_ack(frames)?;
                skip(frames, if kind == 0x03 { 3 } else { 0 })?;
            }
            0x06 => self.read_crypto(frames, crypto)?,
            kind @ 0x08..=0x0f => {
                let stream = varint(frames)?;
                let offset = if kind & 4 == 0 { 0 } else { bounded(frames)? };
                let bytes = if kind & 2 == 0 { std::mem::take(frames) } else { counted(frames)? };
                if stream == FIRST_STREAM {
                    self.stream.push((offset..offset + bytes.len() as i64, kind & 1 == 1));
                }
            }
            0x1c | 0x1d => {
                self.closes = true;
                return None;
            }
            // PING, HANDSHAKE_DONE, IMMEDIATE_ACK
            0x01 | 0x1e | 0x1f => {}
            // Limits, and RETIRE_CONNECTION_ID
            0x10 | 0x12..=0x14 | 0x16 | 0x17 | 0x19 => skip(frames, 1)?,
            kind @ (0x04 | 0x05) if layout == Frames::Draft17 => {
                skip(frames, 1)?;
                frames.split_off(..2)?;
                skip(frames, usize::from(kind == 0x04))?;
            }
            // STOP_SENDING, and a stream's limits
            0x05 | 0x11 | 0x15 => skip(frames, 2)?,
            // RESET_STREAM
            0x04 => skip(frames, 3)?,
            // ACK_FREQUENCY
            0xaf => skip(frames, 4)?,
            // NEW_TOKEN, DATAGRAM
            0x07 | 0x31 => drop(counted(frames)?),
            // NEW_CONNECTION_ID
            0x18 => {
                skip(frames, if layout == Frames::Draft17 { 1 } else { 2 })?;
                counted(frames)?;
                frames.split_off(..16)?;
            }
            // PATH_CHALLENGE, PATH_RESPONSE
            0x1a | 0x1b => drop(frames.split_off(..8)?),
            _ => return None,
        }
        Some(())
    }

    pub(super) fn read_crypto(
        &mut self,
        frames: &mut &[u8],
        crypto: &mut impl FnMut(i64, &[u8]),
    ) -> Option<()> {
        let (offset, bytes) = (bounded(frames)?, counted(frames)?);
        crypto(offset, bytes);
        self.crypto.extend((!bytes.is_empty()).then_some(offset..offset + bytes.len() as i64));
        Some(())
    }

    fn read_ack(&mut self, frames: &mut &[u8]) -> Option<()> {
        let (mut end, _delay, further) = (bounded(frames)? + 1, varint(frames)?, varint(frames)?);
        for range in 0..=further {
            if range > 0 {
                end -= bounded(frames)? + 1;
            }
            let start = Some(end - 1 - bounded(frames)?).filter(|start| *start >= 0)?;
            self.acknowledged.push(start..end);
            end = start;
        }
        Some(())
    }
}

fn bounded(frames: &mut &[u8]) -> Option<i64> {
    varint(frames).filter(|number| *number < LARGEST)
}

/// Bytes after their count.
fn counted<'a>(frames: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = usize::try_from(varint(frames)?).ok()?;
    frames.split_off(..size)
}

fn skip(frames: &mut &[u8], numbers: usize) -> Option<()> {
    (0..numbers).try_for_each(|_| varint(frames).map(drop))
}
