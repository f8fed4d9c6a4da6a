//! An entry in the table of connections.

use crate::connection::{Connection, is_distant_hello};
use crate::tcp::{Flags, Segment};

pub struct Flow {
    pub last_time: i64,
    /// The latest sequence number from each side.
    pub last_seq: [u32; 2],
    pub closed: bool,
    /// The connection's footprint after its latest segment.
    pub bytes: usize,
    /// None once it has ended. The flow stays, so that late repeats do not count as a new connection.
    pub connection: Option<Box<Connection>>,
}

impl Flow {
    pub fn open() -> Self {
        let connection = Some(Box::new(Connection::new()));
        Self { last_time: 0, last_seq: [0; 2], closed: false, bytes: 0, connection }
    }

    #[inline(always)]
    pub fn is_replaced_by(&self, side: bool, segment: &Segment) -> bool {
        match &self.connection {
            Some(connection) => connection.is_replaced_by(side, segment),
            None if segment.flags.has(Flags::SYN) => !segment.flags.has(Flags::ACK),
            None => is_distant_hello(segment, self.last_seq[usize::from(side)]),
        }
    }

    pub fn open_bytes(&self) -> usize {
        if self.connection.is_some() { self.bytes } else { 0 }
    }

    /// How much is lost by ending it now: nothing, little, or a running handshake.
    pub fn worth(&self) -> u8 {
        let Some(connection) = &self.connection else { return 0 };
        match connection.client() {
            Some(client) if !self.closed && !connection.is_past_handshake(client) => 2,
            _ => 1,
        }
    }

    /// When its row will begin, at the earliest; None while it shows no sign of having one.
    pub fn begins(&self) -> Option<i64> {
        let connection = self.connection.as_ref()?;
        connection.client()?;
        connection.packets.iter().filter(|packet| packet.size > 0).map(|packet| packet.time).min()
    }
}
