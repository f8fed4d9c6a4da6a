//! Flights: what each side sent in one go, whatever the transport.

use serde::Serialize;

/// Far more than any handshake has, short of heavy loss.
const MOST_FLIGHTS: usize = 64;

/// One side's burst of packets with payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Flight {
    pub from_client: bool,
    pub start_ns: i64,
    pub end_ns: i64,
    /// IP bytes.
    pub bytes: i64,
    pub packets: u32,
}

impl Flight {
    pub(crate) fn of_packet(from_client: bool, time: i64, ip_bytes: u32) -> Self {
        Self { from_client, start_ns: time, end_ns: time, bytes: ip_bytes.into(), packets: 1 }
    }

    /// Joins packets, in order of time, into the first flights. Each comes with whether its sender had waited.
    pub(crate) fn join(packets: impl Iterator<Item = (Self, bool)>) -> Vec<Self> {
        let mut flights: Vec<Self> = Vec::new();
        for (packet, waited) in packets {
            if let Some(last) =
                flights.last_mut().filter(|last| last.from_client == packet.from_client && !waited)
            {
                last.end_ns = packet.end_ns;
                last.bytes += packet.bytes;
                last.packets += packet.packets;
            } else if flights.len() < MOST_FLIGHTS {
                flights.push(packet);
            } else {
                break;
            }
        }
        flights
    }
}
