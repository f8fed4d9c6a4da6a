//! A TCP socket that notes the ClientHello's random bytes.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use pqtap_protocol::Row;

/// After the headers of the record and the message, and the version.
const RANDOM: Range<usize> = 11..19;
const SILENCE: Duration = Duration::from_millis(25);

pub struct Wire {
    pub socket: TcpStream,
    /// Once set, silence counts as the end if all that was sent is acknowledged.
    pub leaving: bool,
    /// Close with a reset.
    pub abandoned: bool,
    /// A client's, at which its every wait ends. A server's socket does not wait.
    deadline: Option<Instant>,
    hello: Vec<u8>,
}

impl Wire {
    pub fn new(socket: TcpStream, deadline: Option<Instant>) -> Self {
        Self { socket, leaving: false, abandoned: false, deadline, hello: Vec::new() }
    }

    /// Discards input until the peer closes or something goes wrong.
    pub fn await_close(&mut self) {
        io::copy(self, &mut io::sink()).ok();
    }

    pub fn close(self, row: &mut Row) {
        row.client_random = self.hello.get(RANDOM).map(hex::encode);
        row.retransmissions = self.info().map(|info| info.tcpi_total_retrans);
        if self.abandoned {
            socket2::SockRef::from(&self.socket).set_linger(Some(Duration::ZERO)).ok();
        }
    }

    fn note(&mut self, bytes: &[u8]) {
        self.hello.extend(bytes.iter().take(RANDOM.end - self.hello.len()));
    }

    fn info(&self) -> Option<libc::tcp_info> {
        let mut length = size_of::<libc::tcp_info>() as libc::socklen_t;
        // SAFETY: the struct is all integers, and the kernel writes at most `length` bytes of it.
        unsafe {
            let mut info: libc::tcp_info = std::mem::zeroed();
            let (socket, target) = (self.socket.as_raw_fd(), (&raw mut info).cast());
            let status = libc::getsockopt(socket, libc::IPPROTO_TCP, libc::TCP_INFO, target, &mut length);
            (status == 0).then_some(info)
        }
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(deadline) = self.deadline else {
            return self.socket.read(buffer).inspect(|length| self.note(&buffer[..*length]));
        };
        let mut acknowledged = false;
        while !self.abandoned {
            let left = time_until(deadline)?;
            self.socket.set_read_timeout(Some(if self.leaving { left.min(SILENCE) } else { left }))?;
            match self.socket.read(buffer) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    self.abandoned = self.leaving && acknowledged;
                    acknowledged = self.info().is_some_and(|info| info.tcpi_unacked == 0);
                }
                result => return result,
            }
        }
        Ok(0)
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice]) -> io::Result<usize> {
        let Some(deadline) = self.deadline else { return self.socket.write_vectored(parts) };
        if let Some(first) = parts.first() {
            self.note(first);
        }
        self.socket.set_write_timeout(Some(time_until(deadline)?))?;
        self.socket.write_vectored(parts).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => ErrorKind::TimedOut.into(),
            _ => error,
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn time_until(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { Ok(left) }
}
