//! UDP that gave no row: why, and whether most of it is a tunnel on a port that nobody named.

use std::cmp::Reverse;
use std::net::SocketAddr;

use foldhash::HashMap;
use serde::Serialize;

use crate::packet::{self, Skip, Tunnel};
use crate::quic::{self, Datagram};

/// So many of a port's datagrams are tried as a tunnel's, since the first may carry no IP.
const TRIES: u64 = 32;

/// The datagrams to one port.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct UdpPort {
    pub port: u16,
    pub packets: u64,
    /// As which one of them holds a segment or a datagram.
    pub tunnel: Option<Tunnel>,
}

#[derive(Default)]
pub struct Strays(HashMap<u16, UdpPort>);

impl Strays {
    /// Takes a datagram of no connection, and returns the reason to give for it.
    pub fn add(&mut self, datagram: &Datagram) -> Skip {
        if quic::is_long_header(datagram.payload) {
            return Skip::Quic;
        }
        let port = SocketAddr::from(datagram.destination).port();
        let seen = self.0.entry(port).or_insert(UdpPort { port, packets: 0, tunnel: None });
        seen.packets += 1;
        if seen.tunnel.is_none() && seen.packets <= TRIES {
            seen.tunnel = packet::tunnel_of(datagram);
        }
        // A short header can be told only by its port.
        if datagram.is_https() && seen.tunnel.is_none() { Skip::Quic } else { Skip::UDP }
    }

    /// A tunnel goes before any other port.
    pub fn busiest(&self) -> Option<UdpPort> {
        self.0.values().copied().max_by_key(|seen| (seen.tunnel.is_some(), seen.packets, Reverse(seen.port)))
    }
}
