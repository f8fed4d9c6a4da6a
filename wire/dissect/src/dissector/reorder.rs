//! Datagrams that were written before those which bring their IDs or keys wait here, in order of time.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::connection::Ends;
use crate::quic::Datagram;

/// How long a datagram waits for earlier ones. A longer way back is a step of the clock.
const WINDOW_NS: i64 = 1_000_000_000;
const MOST_BYTES: usize = 16 << 20;
/// So many of a path's short headers wait for a handshake that may never come.
const MOST_STRAYS: u32 = 8;

#[derive(Default)]
pub struct Reorder {
    /// Earliest first.
    held: VecDeque<Held>,
    paths: HashMap<Ends, Count>,
    bytes: usize,
}

/// Of the datagrams that wait on one path.
#[derive(Default)]
struct Count {
    all: u32,
    blocking: u32,
}

pub struct Held {
    datagram: Datagram<'static>,
    payload: Box<[u8]>,
    is_blocking: bool,
}

impl Held {
    pub fn datagram(&self) -> Datagram<'_> {
        Datagram { payload: &self.payload, ..self.datagram }
    }

    fn footprint(&self) -> usize {
        size_of::<Self>() + self.payload.len()
    }
}

impl Reorder {
    pub fn has(&self, ends: &Ends) -> bool {
        !self.held.is_empty() && self.paths.contains_key(ends)
    }

    pub fn is_blocked(&self, ends: &Ends) -> bool {
        !self.held.is_empty() && self.paths.get(ends).is_some_and(|count| count.blocking > 0)
    }

    /// Takes a datagram of no known connection, if it may be data that was written before its handshake.
    pub fn keeps_stray(&mut self, datagram: &Datagram) -> bool {
        let keeps = matches!(datagram.payload, [0x40..0x80, ..])
            && self.paths.get(&datagram.ends()).is_none_or(|count| count.all < MOST_STRAYS);
        if keeps {
            self.push(datagram, false);
        }
        keeps
    }

    /// Whether it has to wait behind others of its path. A short header that merely queues holds up no other,
    /// or a download would wait for ever.
    pub fn blocks(&self, datagram: &Datagram) -> bool {
        if datagram.has_long_form() { self.has(&datagram.ends()) } else { self.is_blocked(&datagram.ends()) }
    }

    pub fn earliest(&self) -> Option<i64> {
        self.held.front().map(|held| held.datagram.time)
    }

    /// Whether the clock has stepped back, so that all that waits came before `time`.
    pub fn is_step(&self, time: i64) -> bool {
        self.held.back().is_some_and(|latest| latest.datagram.time.saturating_sub(time) > WINDOW_NS)
    }

    pub fn push(&mut self, datagram: &Datagram, is_blocking: bool) {
        let count = self.paths.entry(datagram.ends()).or_default();
        *count = Count { all: count.all + 1, blocking: count.blocking + u32::from(is_blocking) };
        let held = Held {
            datagram: Datagram { payload: &[], ..*datagram },
            payload: datagram.payload.into(),
            is_blocking,
        };
        self.bytes += held.footprint();
        let precedes = |other: &Held| other.datagram.time <= datagram.time;
        if self.held.back().is_none_or(precedes) {
            self.held.push_back(held);
        } else {
            self.held.insert(self.held.partition_point(precedes), held);
        }
    }

    /// The earliest datagram, if it has waited long enough by `now`, or if there is no room.
    pub fn pop(&mut self, now: i64) -> Option<Held> {
        if now.saturating_sub(self.earliest()?) <= WINDOW_NS && self.bytes <= MOST_BYTES {
            return None;
        }
        let held = self.held.pop_front()?;
        self.bytes -= held.footprint();
        if let Entry::Occupied(mut path) = self.paths.entry(held.datagram.ends()) {
            let &Count { all, blocking } = path.get();
            if all == 1 {
                path.remove();
            } else {
                path.insert(Count { all: all - 1, blocking: blocking - u32::from(held.is_blocking) });
            }
        }
        Some(held)
    }
}
