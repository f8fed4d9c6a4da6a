//! The frames with which Google's versions T050 and T051 shake hands.

use super::frames::Content;

impl Content {
    pub(super) fn read_google_frame(
        &mut self,
        frames: &mut &[u8],
        crypto: &mut impl FnMut(i64, &[u8]),
    ) -> Option<()> {
        match *frames.split_off_first()? {
            0x02 => {
                self.closes = true;
                None
            }
            0x07 => Some(()), // PING
            0x08 => self.read_crypto(frames, crypto),
            kind @ 0x40..0x80 => self.read_google_ack(kind, frames),
            _ => None,
        }
    }

    /// The type's bits give the sizes of its fields.
    fn read_google_ack(&mut self, kind: u8, frames: &mut &[u8]) -> Option<()> {
        let [largest, block] = [kind >> 2, kind].map(|bits| [1, 2, 4, 6][usize::from(bits & 3)]);
        let (mut end, _delay) = (number(frames, largest)? + 1, number(frames, 2)?);
        let further = if kind & 0x20 == 0 { 0 } else { number(frames, 1)? };
        for range in 0..=further {
            if range > 0 {
                end -= number(frames, 1)?;
            }
            let start = Some(end - number(frames, block)?).filter(|start| *start >= 0)?;
            // An empty block only lengthens a gap.
            self.acknowledged.extend((start < end).then_some(start..end));
            end = start;
        }
        // The first timestamp has five bytes, and each other three.
        let timestamps = number(frames, 1)? as usize;
        frames.split_off(..3 * timestamps + 2 * timestamps.min(1)).map(drop)
    }
}

fn number(frames: &mut &[u8], size: usize) -> Option<i64> {
    Some(frames.split_off(..size)?.iter().fold(0, |value, byte| value << 8 | i64::from(*byte)))
}
