//! What a program prints. It is kept in memory, so that nothing on the program's core must read it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::Result;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

const TAIL_BYTES: u64 = 1500;
const MOST_BYTES: u64 = 1 << 22;

pub struct Output(File);

impl Output {
    pub fn new() -> Result<Self> {
        let file = memfd_create("output", MFdFlags::MFD_CLOEXEC)?;
        fcntl(&file, FcntlArg::F_SETFL(OFlag::O_APPEND))?;
        Ok(Self(file.into()))
    }

    pub fn share(&self) -> io::Result<File> {
        self.0.try_clone()
    }

    /// Whole words only: a piece of a key would not be recognised, and withheld.
    pub fn tail(&self) -> String {
        let (text, is_cut) = (self.last(TAIL_BYTES), self.length() > TAIL_BYTES);
        text.split_once(char::is_whitespace)
            .filter(|_| is_cut)
            .map_or(&*text, |(_, rest)| rest)
            .trim()
            .to_owned()
    }

    pub fn contains(&self, text: &str) -> bool {
        text.is_empty() || self.last(self.length()).contains(text)
    }

    pub fn clear(&self) -> io::Result<()> {
        self.0.set_len(0)
    }

    /// Keeps only the tail of a talkative program's output.
    pub fn trim(&self) -> Result<()> {
        if self.length() > MOST_BYTES {
            let tail = self.tail();
            self.clear()?;
            self.0.write_all_at(tail.as_bytes(), 0)?;
        }
        Ok(())
    }

    fn last(&self, count: u64) -> String {
        let mut bytes = vec![0; count as usize];
        let length = self.0.read_at(&mut bytes, self.length().saturating_sub(count)).unwrap_or(0);
        String::from_utf8_lossy(&bytes[..length]).into_owned()
    }

    fn length(&self) -> u64 {
        self.0.metadata().map_or(0, |metadata| metadata.len())
    }
}
