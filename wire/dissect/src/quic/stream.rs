//! One side's TLS messages at one level of encryption, put together from CRYPTO frames.

use crate::tcp::Coverage;

/// Twice the largest certificate that pqtap makes.
const MOST_BYTES: usize = 2 << 20;
/// How far a frame may lie beyond twice the bytes that have come. A few bytes must not claim much memory.
const AHEAD: usize = 32 << 10;

#[derive(Default)]
pub struct Stream {
    bytes: Vec<u8>,
    seen: Coverage,
    count: usize,
}

impl Stream {
    pub fn add(&mut self, offset: i64, part: &[u8]) {
        let (start, end) = (offset as usize, offset as usize + part.len());
        if end <= MOST_BYTES.min(2 * self.count + AHEAD) && self.seen.add(offset..end as i64) > 0 {
            self.count += part.len();
            self.bytes.resize(self.bytes.len().max(end), 0);
            self.bytes[start..end].copy_from_slice(part);
        }
    }

    /// Its beginning, up to the first gap.
    pub fn ordered(&self) -> &[u8] {
        &self.bytes[..self.seen.reach_from(0) as usize]
    }

    /// Heap memory in use, roughly.
    pub fn footprint(&self) -> usize {
        self.bytes.capacity()
    }
}
