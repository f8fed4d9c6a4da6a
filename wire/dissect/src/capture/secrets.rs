//! The key logs that a pcapng file holds. They may stand anywhere, but are needed before their packets.

use super::Reader;
use super::format::{Entry, Format};

/// How far a stream, which cannot be read twice, is read ahead.
const AHEAD_BYTES: usize = 32 << 20;

impl Reader {
    pub fn may_hold_secrets(&self) -> bool {
        matches!(self.format, Format::Pcapng(_))
    }

    /// Reads a file to its end for its key logs alone.
    pub fn all_secrets(mut self, mut learn: impl FnMut(&[u8])) {
        loop {
            let goes_on = self.advance().is_some();
            self.tell(&mut learn);
            if !goes_on {
                return;
            }
        }
    }

    /// The key logs in the beginning of a stream, of which nothing is used up. The report counts later ones.
    pub fn first_secrets(&mut self, mut learn: impl FnMut(&[u8])) {
        self.source.fill(AHEAD_BYTES);
        let (mut format, mut bytes, mut blocks) = (self.format.clone(), self.source.bytes(), 0);
        loop {
            let size = match format.parse(bytes) {
                Ok(Entry::Secrets(size, log)) => {
                    learn(&bytes[log]);
                    blocks += 1;
                    size
                }
                Ok(Entry::Packet(record)) => record.size,
                Ok(Entry::Untimed(size) | Entry::Other(size)) => size,
                Ok(Entry::Needs(_)) | Err(_) => break,
            };
            bytes = &bytes[size..];
        }
        self.secrets_told = blocks;
    }

    /// Passes over the key logs, since they are known or not needed.
    pub fn without_secrets(self) -> Self {
        Self { secrets_told: u64::MAX, ..self }
    }

    /// Hands over the key logs that have been read since the last call.
    #[inline(always)]
    pub(super) fn tell(&mut self, learn: &mut impl FnMut(&[u8])) {
        if !self.secrets.is_empty() {
            learn(&std::mem::take(&mut self.secrets));
        }
    }
}
