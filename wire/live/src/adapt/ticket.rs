//! Keeps the full handshake that brings a client its ticket out of a server's CPU time.
//!
//! A program does not tell when that is over. But the client opens its second connection only then.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::OnceLock;
use std::thread;

use anyhow::Result;
use nix::sys::socket::{MsgFlags, recv};
use pqtap_protocol::Cpu;

use super::family;
use crate::filter::Connections;
use crate::socket::{PacketSocket, field};

const HEADERS_BYTES: usize = 80;
const SYN: u8 = 0x02;
const QUIC_LONG_HEADER: u8 = 0x80;

/// The user and system time that it took.
static FETCH_NS: OnceLock<(i64, i64)> = OnceLock::new();

/// What the server has used, without that handshake once it is known.
pub fn cpu_without_fetch() -> Cpu {
    let (all, (user_ns, system_ns)) = (family::cpu(), FETCH_NS.get().copied().unwrap_or_default());
    Cpu { user_ns: all.user_ns - user_ns, system_ns: all.system_ns - system_ns, ..all }
}

/// Notes what the processes `pids` use from now until the second connection begins.
pub fn time_fetch(connections: &Connections, udp: bool, pids: Vec<u32>) -> Result<()> {
    let socket = PacketSocket::on_any_interface(connections, HEADERS_BYTES as u32)?;
    let before = family::cpu_of_pids(&pids);
    thread::spawn(move || {
        let (mut packet, mut first) = ([0; HEADERS_BYTES], None);
        while let Ok(length) = recv(socket.as_fd().as_raw_fd(), &mut packet, MsgFlags::empty()) {
            if opening_port(&packet[..length], udp).is_some_and(|port| *first.get_or_insert(port) != port) {
                FETCH_NS.get_or_init(|| family::cpu_of_pids(&pids).since(&before));
                return;
            }
        }
    });
    Ok(())
}

/// The source port of an IP packet that may open a connection. Those of an earlier run may still be closing.
fn opening_port(packet: &[u8], udp: bool) -> Option<[u8; 2]> {
    let [first] = field(packet, 0)?;
    let start = if first >> 4 == 4 { 4 * usize::from(first & 0xf) } else { 40 };
    let (flags_at, opens) = if udp { (8, QUIC_LONG_HEADER) } else { (13, SYN) };
    let [flags] = field(packet, start + flags_at)?;
    field(packet, start).filter(|_| flags & opens != 0)
}
