//! The server: one thread answers all connections, since they share a socket.

use std::collections::{HashMap, VecDeque};
use std::net::UdpSocket;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};
use pqtap_protocol::{Cpu, Failure, Log, Row, await_stop, emit, exit};
use quinn_proto::crypto::rustls::QuicServerConfig;
use quinn_proto::{
    Connection, ConnectionError, ConnectionHandle, DatagramEvent, Dir, Endpoint, EndpointEvent, Event,
    Incoming, ServerConfig, StreamId,
};

use super::secrets::{self, Secrets};
use super::{PROTOCOL, Port, http, initial_suite, transport};
use crate::server::configure;
use crate::{Options, ready, tls};

struct Server<'a> {
    options: &'a Options,
    port: Port,
    visitors: HashMap<ConnectionHandle, Visitor>,
    /// Those that the client has closed, and until when their late datagrams are to be ignored.
    draining: VecDeque<(Instant, ConnectionHandle)>,
    response: Vec<u8>,
    log: &'a Log,
}

struct Visitor {
    connection: Connection,
    deadline: Instant,
    /// When it next has something to do.
    due: Instant,
    has_left: bool,
    /// None once it is in the log. The connection stays, since a lost part must be sent again.
    row: Option<Row>,
    stream: Option<StreamId>,
    written: usize,
}

pub fn run(options: &Options) -> Result<()> {
    let mut tls = configure(options)?;
    (tls.alpn_protocols, tls.key_log) = (vec![PROTOCOL.to_vec()], Arc::new(Secrets::new(None)?));
    tls.ignore_client_order = options.cipher.is_some();
    let mut config =
        ServerConfig::with_crypto(Arc::new(QuicServerConfig::with_initial(Arc::new(tls), initial_suite()?)?));
    config.transport_config(transport(options)?).retry_token_lifetime(options.timeout());
    let address = options.address;
    let socket = UdpSocket::bind(address).with_context(|| format!("cannot listen at {address}"))?;
    socket.set_nonblocking(true)?;
    let (bound, log) = (socket.local_addr()?, &Log::open(&options.run, Cpu::own)?);
    let endpoint = Endpoint::new(Arc::default(), Some(Arc::new(config)), false, None);
    let (port, response) =
        (Port { socket, endpoint, buffer: Vec::new() }, http::response(options.page_bytes));
    let mut server =
        Server { options, port, visitors: HashMap::new(), draining: VecDeque::new(), response, log };
    log.start();
    emit(&ready(bound.port()))?;
    thread::scope(|scope| {
        scope.spawn(|| {
            await_stop();
            exit(log.finish())
        });
        loop {
            server.turn();
        }
    })
}

impl Server<'_> {
    fn turn(&mut self) {
        let timers = self.visitors.values().map(|visitor| visitor.due);
        let mut until = timers.min().unwrap_or_else(|| Instant::now() + self.options.timeout());
        while let Ok(Some(event)) = self.port.receive(until) {
            until = Instant::now();
            match event {
                DatagramEvent::NewConnection(incoming) => self.greet(incoming),
                DatagramEvent::ConnectionEvent(handle, event) => {
                    if let Some(visitor) = self.visitors.get_mut(&handle) {
                        visitor.connection.handle_event(event);
                        visitor.take_notes();
                        visitor.due = until;
                    }
                }
                DatagramEvent::Response(transmit) => self.port.send(transmit.size, transmit.destination),
            }
        }
        let now = Instant::now();
        self.visitors.retain(|handle, visitor| {
            if visitor.due > now {
                return true;
            }
            if let Some(outcome) = visitor.attend(&self.response)
                && let Some(row) = visitor.row.take()
            {
                self.log.add(row, outcome);
            }
            self.port.drive(*handle, &mut visitor.connection);
            let Some(due) = visitor.next_due() else { return false };
            visitor.due = due;
            if visitor.has_left {
                self.draining.push_back((due, *handle));
            }
            !visitor.has_left
        });
        while let Some(&(_, handle)) = self.draining.front().filter(|(end, _)| *end <= now) {
            self.port.endpoint.handle_event(handle, EndpointEvent::drained());
            self.draining.pop_front();
        }
    }

    fn greet(&mut self, incoming: Incoming) {
        let (port, now, row) = (&mut self.port, Instant::now(), Row::starting());
        let answer = if self.options.retry && !incoming.remote_address_validated() {
            port.endpoint.retry(incoming, &mut port.buffer).ok()
        } else {
            match port.endpoint.accept(incoming, now, &mut port.buffer, None) {
                Ok((handle, connection)) => {
                    let deadline = now + self.options.timeout();
                    let mut visitor = Visitor {
                        connection,
                        deadline,
                        due: now,
                        has_left: false,
                        row: Some(row),
                        stream: None,
                        written: 0,
                    };
                    visitor.take_notes();
                    self.visitors.insert(handle, visitor);
                    None
                }
                Err(refusal) => refusal.response,
            }
        };
        if let Some(transmit) = answer {
            port.send(transmit.size, transmit.destination);
        }
    }
}

impl Visitor {
    fn take_notes(&mut self) {
        if let Some(row) = &mut self.row {
            row.client_random = secrets::logged_random().or(row.client_random.take());
            tls::take_notes(row);
        }
    }

    /// None once it has drained.
    fn next_due(&mut self) -> Option<Instant> {
        let deadline = (!self.connection.is_closed()).then_some(self.deadline);
        self.connection
            .poll_timeout()
            .into_iter()
            .chain(deadline)
            .min()
            .filter(|_| !self.connection.is_drained())
    }

    /// How it has ended, if it has. Silence leaves no row: it is the client's timeout, or a late ClientHello.
    fn attend(&mut self, response: &[u8]) -> Option<Result<(), Failure>> {
        let connection = &mut self.connection;
        if Instant::now() >= self.deadline {
            connection.close(Instant::now(), http::NO_ERROR, Default::default());
        }
        while let Some(event) = connection.poll() {
            match event {
                Event::ConnectionLost { reason: ConnectionError::TransportError(error) } => {
                    return Some(Err(Failure::Other(error.to_string())));
                }
                Event::ConnectionLost { .. } => self.has_left = true,
                _ => {}
            }
        }
        self.row.as_mut()?.early_data = Some(connection.has_0rtt());
        let is_established = !connection.is_handshaking() && !connection.is_closed();
        self.stream = self.stream.or_else(|| connection.streams().accept(Dir::Bi));
        let mut stream = connection.send_stream(self.stream?);
        if self.written < response.len() {
            self.written += stream.write(&response[self.written..]).ok()?;
            (self.written == response.len()).then(|| stream.finish())?.ok()?;
        }
        // Early data is answered before Finished.
        is_established.then_some(Ok(()))
    }
}
