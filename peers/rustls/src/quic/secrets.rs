//! The key log, and the ClientHello's random bytes, which QUIC hides from the socket.

use std::cell::Cell;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use rustls::KeyLog;
use rustls::crypto::{GetRandomFailed, SecureRandom, aws_lc_rs};

thread_local! {
    static DRAWN: Cell<Option<String>> = const { Cell::new(None) };
    static LOGGED: Cell<Option<String>> = const { Cell::new(None) };
}

/// For a client that has just made its ClientHello. Over QUIC, nothing else in that has 32 random bytes.
pub fn drawn_random() -> Option<String> {
    DRAWN.take()
}

/// For a server that has just answered one.
pub fn logged_random() -> Option<String> {
    LOGGED.take()
}

#[derive(Debug)]
pub struct Noting;

impl SecureRandom for Noting {
    fn fill(&self, bytes: &mut [u8]) -> Result<(), GetRandomFailed> {
        static SOURCE: LazyLock<&dyn SecureRandom> =
            LazyLock::new(|| aws_lc_rs::default_provider().secure_random);
        SOURCE.fill(bytes)?;
        if bytes.len() == 32 {
            DRAWN.set(Some(hex::encode(&bytes[..8])));
        }
        Ok(())
    }
}

/// Lines wait in memory, so that no handshake waits for the file.
#[derive(Debug)]
pub struct Secrets {
    file: Option<File>,
    lines: Mutex<String>,
}

impl Secrets {
    pub fn new(path: Option<&Path>) -> io::Result<Self> {
        let create = |path| OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path);
        Ok(Self { file: path.map(create).transpose()?, lines: Mutex::default() })
    }

    pub fn flush(&self) -> io::Result<()> {
        match (self.file.as_ref(), self.lines.lock()) {
            (Some(mut file), Ok(mut lines)) => file.write_all(std::mem::take(&mut *lines).as_bytes()),
            _ => Ok(()),
        }
    }
}

impl KeyLog for Secrets {
    fn log(&self, label: &str, random: &[u8], secret: &[u8]) {
        match (&self.file, self.lines.lock()) {
            (Some(_), Ok(mut lines)) => {
                *lines += &format!("{label} {} {}\n", hex::encode(random), hex::encode(secret))
            }
            _ => LOGGED.set(Some(hex::encode(&random[..8]))),
        }
    }
}
