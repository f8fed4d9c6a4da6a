//! One connection of the server over TCP. It never waits, and goes on where it was.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::task::Poll;

use pqtap_protocol::Row;
use rustls::ServerConnection;

use crate::server::Server;
use crate::wire::Wire;
use crate::{http, tls};

const LONGEST_REQUEST: usize = 4096;

pub struct Conversation<'a> {
    server: &'a Server<'a>,
    tls: ServerConnection,
    wire: Wire,
    row: Row,
    request: Vec<u8>,
    /// How much of the response rustls has taken.
    written: usize,
    /// The client has sent close_notify.
    is_dismissed: bool,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    Serving,
    /// Only close_notify is left to send.
    Leaving,
    /// The page may still be on its way, and its retransmissions count.
    AwaitingClose,
}

impl<'a> Conversation<'a> {
    pub fn new(server: &'a Server, socket: TcpStream) -> io::Result<Self> {
        let row = Row::starting();
        socket.set_nonblocking(true)?;
        let tls = ServerConnection::new(server.config.clone()).map_err(io::Error::other)?;
        let (wire, request) = (Wire::new(socket, None), Vec::new());
        Ok(Self { server, tls, wire, row, request, written: 0, is_dismissed: false, stage: Stage::Serving })
    }

    pub fn socket(&self) -> &TcpStream {
        &self.wire.socket
    }

    pub fn advance(&mut self) -> Poll<io::Result<()>> {
        match self.converse() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Poll::Pending,
            result => Poll::Ready(result),
        }
    }

    /// Closes it and adds its row. A failure does not count once the client has all that it is owed.
    pub fn end(mut self, result: io::Result<()>) {
        let is_served = self.stage != Stage::Serving || !(self.tls.is_handshaking() || self.owes_page());
        let result = if is_served { Ok(()) } else { result };
        // An alert must arrive, but a dead connection must not go on loading the link.
        self.wire.abandoned = result.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut);
        self.wire.close(&mut self.row);
        tls::note_handshake(&self.tls, &mut self.row);
        self.row.early_data = Some(self.tls.early_data().is_some());
        self.server.log.add(self.row, result.map_err(Into::into));
    }

    fn converse(&mut self) -> io::Result<()> {
        let response = &self.server.response;
        loop {
            while self.tls.wants_write() {
                self.tls.write_tls(&mut self.wire)?;
            }
            match self.stage {
                Stage::Serving if http::is_whole_head(&self.request) && self.written < response.len() => {
                    self.written += self.tls.writer().write(&response[self.written..])?;
                }
                Stage::Serving if self.tls.is_handshaking() || self.awaits_request() => self.receive()?,
                Stage::Serving => {
                    // It tells the client that its Finished was accepted.
                    self.tls.send_close_notify();
                    self.stage = Stage::Leaving;
                }
                Stage::Leaving if self.written == 0 => return Ok(()),
                Stage::Leaving => {
                    self.wire.socket.shutdown(Shutdown::Write)?;
                    self.stage = Stage::AwaitingClose;
                }
                Stage::AwaitingClose => return io::copy(&mut self.wire, &mut io::sink()).map(drop),
            }
        }
    }

    fn owes_page(&self) -> bool {
        self.server.options.has_page() || !self.request.is_empty()
    }

    /// A program may ask at any time until it says that it will not.
    fn awaits_request(&self) -> bool {
        self.written == 0 && (self.owes_page() || (self.server.options.foreign && !self.is_dismissed))
    }

    fn receive(&mut self) -> io::Result<()> {
        if self.tls.read_tls(&mut self.wire)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let processed = self.tls.process_new_packets();
        tls::take_notes(&mut self.row);
        let state =
            processed.inspect_err(|_| _ = self.tls.write_tls(&mut self.wire)).map_err(io::Error::other)?;
        self.is_dismissed = state.peer_has_closed();
        if let Some(mut early) = self.tls.early_data() {
            early.read_to_end(&mut self.request)?;
        }
        self.tls.reader().take(state.plaintext_bytes_to_read() as u64).read_to_end(&mut self.request)?;
        if self.request.len() > LONGEST_REQUEST {
            return Err(io::Error::other("the request is too long"));
        }
        Ok(())
    }
}
