//! Reads on a thread of its own, so that decompressing takes another core.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{self, Receiver};
use std::thread;

const CHUNK: usize = 128 << 10;

pub struct Ahead {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Ahead {
    pub fn new(mut input: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, chunks) = mpsc::sync_channel(4);
        thread::Builder::new().spawn(move || {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK);
                let outcome = input.by_ref().take(CHUNK as u64).read_to_end(&mut chunk);
                // What came before an error is still good.
                sender.send(Ok(chunk)).ok()?;
                match outcome {
                    Ok(CHUNK) => {}
                    Ok(_) => return None,
                    Err(error) => return sender.send(Err(error)).ok(),
                }
            }
        })?;
        Ok(Self { chunks, current: Cursor::default() })
    }
}

impl Read for Ahead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Ok(chunk) = self.chunks.recv() else { return Ok(0) };
            self.current = Cursor::new(chunk?);
        }
        self.current.read(buffer)
    }
}
