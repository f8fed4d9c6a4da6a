//! Passing stdin on to a command, without ever blocking on one that does not read.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ChildStdin;

use anyhow::Result;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub struct Feed {
    /// Absent after its end has been read.
    source: Option<File>,
    /// Absent once closed.
    sink: Option<ChildStdin>,
    pending: Vec<u8>,
    /// Whether the caller has closed our stdin. What it wrote before is still passed on.
    pub ended: bool,
}

impl Feed {
    pub fn new(sink: Option<ChildStdin>) -> Result<Self> {
        if let Some(sink) = &sink {
            fcntl(sink, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        let source = Some(io::stdin().as_fd().try_clone_to_owned()?.into());
        Ok(Self { source, sink, pending: Vec::new(), ended: false })
    }

    /// Closes the command's stdin now.
    pub fn close(&mut self) {
        self.sink = None;
        self.pending.clear();
    }

    /// Sleeps until data can move, one of `others` has news or the time is up, and moves what it can.
    pub fn pump(&mut self, others: &[BorrowedFd], timeout: PollTimeout) -> Result<()> {
        let reading = self.pending.is_empty();
        let hang_up = PollFlags::from_bits_retain(libc::POLLRDHUP);
        let source = self.source.as_ref().filter(|_| reading || !self.ended);
        let source =
            source.map(|file| PollFd::new(file.as_fd(), if reading { PollFlags::POLLIN } else { hang_up }));
        let sink = self.sink.as_ref().filter(|_| !reading);
        let sink = sink.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLOUT));
        let watches_source = source.is_some();
        let mut watched: Vec<_> = source.into_iter().chain(sink).collect();
        watched.extend(others.iter().map(|fd| PollFd::new(*fd, PollFlags::POLLIN)));
        match poll(&mut watched, timeout) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        if watches_source && watched[0].any() != Some(false) {
            if reading { self.read() } else { self.ended = true }
        }
        self.write();
        Ok(())
    }

    fn read(&mut self) {
        let mut buffer = [0; 1 << 16];
        match self.source.as_ref().map(|mut file| file.read(&mut buffer)) {
            Some(Ok(bytes @ 1..)) => self.pending.extend(&buffer[..bytes]),
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
            _ => {
                (self.source, self.ended) = (None, true);
                self.close();
            }
        }
    }

    fn write(&mut self) {
        match self.sink.as_mut().map(|pipe| pipe.write(&self.pending)) {
            Some(Ok(bytes)) => drop(self.pending.drain(..bytes)),
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
            _ => self.close(),
        }
    }
}
