//! MoonSniff's timestamps. Its pcap records have microseconds only, but each frame still ends in
//! the card's own stamp: nanoseconds, then seconds, both little-endian.

use super::format::{Entry, Format};
use super::{Frame, NANOSECONDS};
use crate::packet;

pub const SIZE: usize = 8;
/// How much of a file's start decides whether it has trailers.
pub const PROBE_BYTES: usize = 64 << 10;
const PROBE_FRAMES: usize = 32;

/// Whether each of the first IP packets in `bytes` is followed by what can only be a stamp.
pub fn present(mut format: Format, mut bytes: &[u8]) -> bool {
    let mut stamps = Vec::new();
    let mut agree = true;
    while stamps.len() < PROBE_FRAMES {
        let size = match format.parse(bytes) {
            Ok(Entry::Packet(record)) => {
                let frame = record.frame(bytes);
                if let Some(spare) = packet::bytes_after_ip(&frame) {
                    let Some(stamp) = time(&frame).filter(|_| spare >= SIZE) else {
                        return false;
                    };
                    // MoonSniff derives the record's time from the stamp, by way of a float.
                    agree &= (stamp - frame.time).abs() < 2000;
                    stamps.push(stamp);
                }
                record.size
            }
            Ok(Entry::Untimed(size) | Entry::Secrets(size, _) | Entry::Other(size)) => size,
            Ok(Entry::Needs(_)) | Err(_) => break,
        };
        bytes = &bytes[size..];
    }
    (agree && !stamps.is_empty()) || ticks_like_a_clock(&stamps)
}

/// The time in the frame's last bytes, if they can be one.
pub fn time(frame: &Frame) -> Option<i64> {
    let stamp = u64::from_le_bytes(*frame.data.last_chunk()?);
    let (seconds, fraction) = ((stamp >> 32) as i64, i64::from(stamp as u32));
    (frame.missing == 0 && stamp != 0 && fraction < NANOSECONDS).then_some(seconds * NANOSECONDS + fraction)
}

/// For files whose records count from another origin than the card.
fn ticks_like_a_clock(stamps: &[i64]) -> bool {
    stamps.len() >= 4 && stamps.windows(2).all(|pair| (1..60 * NANOSECONDS).contains(&(pair[1] - pair[0])))
}
