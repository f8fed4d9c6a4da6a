//! A window on a file's bytes, after decompression.

use std::io::{self, Cursor, ErrorKind, Read};

use super::ahead::Ahead;

/// Small enough to stay in a core's cache between the kernel's copy and our reading.
const WINDOW: usize = 128 << 10;

pub struct Source {
    input: Box<dyn Read>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    failure: Option<String>,
}

impl Source {
    pub fn new(mut input: impl Read + Send + 'static) -> io::Result<Self> {
        let mut magic = Vec::new();
        input.by_ref().take(4).read_to_end(&mut magic)?;
        let whole = Cursor::new(magic.clone()).chain(input);
        let input: Box<dyn Read> = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(Ahead::new(flate2::read::MultiGzDecoder::new(whole))?),
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                Box::new(Ahead::new(zstd::Decoder::new(whole)?)?)
            }
            _ => Box::new(whole),
        };
        Ok(Self { input, buffer: vec![0; WINDOW], start: 0, end: 0, failure: None })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Drops the first `count` of `bytes()`.
    pub fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Reads until `bytes()` holds `size` bytes; false if the input ends or fails first.
    pub fn fill(&mut self, size: usize) -> bool {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.buffer.len() < size {
            self.buffer.resize(size, 0);
        }
        while self.end < size && self.failure.is_none() {
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => self.failure = Some(format!("it cannot be read to its end ({error})")),
            }
        }
        self.end >= size
    }

    /// Why the input ended early, if it did.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}
