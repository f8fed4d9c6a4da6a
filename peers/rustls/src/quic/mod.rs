//! Both ends over QUIC, on quinn's state machine. docs/links.md describes a connection.

pub mod client;
mod http;
pub mod secrets;
pub mod server;

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::BytesMut;
use quinn_proto::congestion::{BbrConfig, ControllerFactory, CubicConfig, NewRenoConfig};
use quinn_proto::{Connection, ConnectionHandle, DatagramEvent, Endpoint, TransportConfig};
use rustls::crypto::aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256;
use rustls::quic::Suite;

use crate::Options;

const PROTOCOL: &[u8] = b"h3";
const DATAGRAM_BYTES: u64 = 1200;

/// It protects Initial packets, whichever suite TLS is to use.
fn initial_suite() -> Result<Suite> {
    TLS13_AES_128_GCM_SHA256.tls13().and_then(|suite| suite.quic_suite()).context("rustls lacks QUIC")
}

fn transport(options: &Options) -> Result<Arc<TransportConfig>> {
    let window = options.window * DATAGRAM_BYTES;
    let controller: Arc<dyn ControllerFactory + Send + Sync> = match options.congestion.as_str() {
        "cubic" => Arc::new(CubicConfig::default().initial_window(window).clone()),
        "reno" => Arc::new(NewRenoConfig::default().initial_window(window).clone()),
        "bbr" => Arc::new(BbrConfig::default().initial_window(window).clone()),
        other => bail!("quinn has no congestion control {other}"),
    };
    let mut config = TransportConfig::default();
    // Only the deadline ends a silent connection, and a long chain may arrive in any order.
    config.max_idle_timeout(None).crypto_buffer_size(1 << 21);
    config.congestion_controller_factory(controller).mtu_discovery_config(None);
    Ok(Arc::new(config))
}

/// A socket, and what quinn knows of the connections on it.
struct Port {
    socket: UdpSocket,
    endpoint: Endpoint,
    buffer: Vec<u8>,
}

impl Port {
    /// Waits for a datagram, at most `until` then. Socket timeouts go by the kernel's coarse ticks, so this polls.
    fn receive(&mut self, until: Instant) -> io::Result<Option<DatagramEvent>> {
        let mut data = [0; 1500];
        let (size, sender) = loop {
            match self.socket.recv_from(&mut data) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                received => break received?,
            }
            if !self.becomes_readable(until.saturating_duration_since(Instant::now())) {
                return Ok(None);
            }
        };
        let data = BytesMut::from(&data[..size]);
        self.buffer.clear();
        Ok(self.endpoint.handle(Instant::now(), sender, None, None, data, &mut self.buffer))
    }

    fn becomes_readable(&self, within: Duration) -> bool {
        let fd = std::os::fd::AsRawFd::as_raw_fd(&self.socket);
        let mut watched = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let time = libc::timespec { tv_sec: within.as_secs() as _, tv_nsec: within.subsec_nanos().into() };
        // SAFETY: both pointers are to live values, and the first is to one entry.
        unsafe { libc::ppoll(&mut watched, 1, &time, std::ptr::null()) > 0 }
    }

    /// Sends what quinn has put into the buffer. It sends again what a full socket loses.
    fn send(&mut self, size: usize, to: SocketAddr) {
        self.socket.send_to(&self.buffer[..size], to).ok();
    }

    /// Runs the connection's timers, and sends what it has, one datagram at a time.
    fn drive(&mut self, handle: ConnectionHandle, connection: &mut Connection) {
        connection.handle_timeout(Instant::now());
        while let Some(event) = connection.poll_endpoint_events() {
            if let Some(answer) = self.endpoint.handle_event(handle, event) {
                connection.handle_event(answer);
            }
        }
        self.buffer.clear();
        while let Some(transmit) = connection.poll_transmit(Instant::now(), 1, &mut self.buffer) {
            self.send(transmit.size, transmit.destination);
            self.buffer.clear();
        }
    }
}
