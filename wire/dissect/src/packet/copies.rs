//! Tells a packet that was captured twice from one that was sent twice.
//!
//! A copy agrees in all that a router leaves alone. What a sender repeats has a new IP id or TCP timestamp,
//! or comes late, or was asked for. Copies on the two sides of a NAT have other addresses, and give two rows.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

use foldhash::fast::FixedState;

use crate::quic::Datagram;
use crate::tcp::Segment;

/// Longer than a packet waits between two ports of a device, and a quarter of Linux's shortest timeout.
pub const WINDOW_NS: u64 = 50_000_000;
/// For a packet with neither an id nor options, whose repeat would look the same.
const BARE_WINDOW_NS: u64 = 10_000_000;
/// A generation ends once it spans the window and has the first of these sizes, or else at the second.
const GENERATION: [usize; 2] = [512, 200_000];

/// When each recent packet was seen, by a hash of it, in two generations.
#[derive(Default)]
pub struct Copies {
    young: Times,
    old: Times,
    young_since: i64,
}

type Times = HashMap<u64, i64, BuildHasherDefault<Hashed>>;

impl Copies {
    #[inline(always)]
    pub fn is_copy(&mut self, segment: &Segment) -> bool {
        let &Segment { time, source, destination, id, seq, ack, flags, window, size, options, .. } = segment;
        self.age(time);
        let numbers = u128::from(seq) << 96 | u128::from(ack) << 64 | u128::from(size) << 40;
        let numbers = numbers | u128::from(flags.0) << 32 | u128::from(id) << 16 | u128::from(window);
        let mut hasher = FixedState::default().build_hasher();
        hasher.write(options);
        // The options go apart from the rest, so that the processor can do both at once.
        let key = hash((source, destination, numbers)) ^ hasher.finish();
        let seen = self.young.insert(key, time).or_else(|| self.seen_earlier(key, time));
        if let Some(seen) = seen
            && self.repeats(segment, seen)
        {
            // The window counts from the first sight, however many copies follow.
            self.young.insert(key, seen);
            return true;
        }
        if segment.reports_gap() {
            self.young.insert(hash((destination, source, ack)), time);
        }
        false
    }

    /// QUIC encrypts what it repeats anew, so equal datagrams are copies. Their ends have the authentication tag.
    pub fn is_copied(&mut self, datagram: &Datagram) -> bool {
        let &Datagram { time, source, destination, size, payload, .. } = datagram;
        self.age(time);
        let key =
            hash((source, destination, size, &payload[..payload.len().min(64)], payload.last_chunk::<16>()));
        let seen = self.young.get(&key).copied().or_else(|| self.seen_earlier(key, time));
        let seen = seen.filter(|seen| time.abs_diff(*seen) < WINDOW_NS);
        self.young.insert(key, seen.unwrap_or(time));
        seen.is_some()
    }

    #[inline(always)]
    fn age(&mut self, time: i64) {
        let spans_window = time.abs_diff(self.young_since) >= WINDOW_NS;
        if self.young.len() >= GENERATION[usize::from(!spans_window)] {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            self.young_since = time;
        }
    }

    /// Whether `segment` is the very packet that was `seen` at that time.
    fn repeats(&self, segment: &Segment, seen: i64) -> bool {
        let &Segment { time, source, destination, id, seq, size, options, .. } = segment;
        let request = hash((source, destination, seq));
        let asked = self.young.get(&request).copied().or_else(|| self.seen_earlier(request, time));
        let window = if id == 0 && options.is_empty() { BARE_WINDOW_NS } else { WINDOW_NS };
        time.abs_diff(seen) < window && !(id == 0 && size > 0 && asked > Some(seen))
    }

    #[inline(always)]
    fn seen_earlier(&self, key: u64, time: i64) -> Option<i64> {
        if time.abs_diff(self.young_since) < WINDOW_NS { self.old.get(&key).copied() } else { None }
    }
}

#[inline(always)]
fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// For keys that are hashes already.
#[derive(Default)]
struct Hashed(u64);

impl Hasher for Hashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().map_or(0, |key| u64::from_ne_bytes(*key));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
