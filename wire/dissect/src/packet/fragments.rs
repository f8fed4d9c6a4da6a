//! Joins fragments. A tunnel makes them of every full segment that its path has no room for.

use foldhash::HashMap;

use super::copies::WINDOW_NS;
use super::layers::Layer;

/// Numbers come round within seconds on a busy tunnel, so older fragments must not be joined with new ones.
const PATIENCE_NS: u64 = 1_000_000_000;
const MOST_BYTES: usize = 8 << 20;
const MOST_PARTS: usize = 64;
/// What a fragment costs besides its bytes.
const OVERHEAD: usize = 256;

pub struct Fragment<'a> {
    pub id: u32,
    pub offset: usize,
    pub is_last: bool,
    /// What the whole begins with.
    pub content: Layer,
    pub bytes: &'a [u8],
}

pub enum Joined {
    /// The same fragment has just been seen.
    Copy,
    Part,
    /// With the number of its fragments.
    Whole(Vec<u8>, u64),
}

#[derive(Default)]
pub struct Fragments {
    packets: HashMap<([u128; 2], u32, Layer), Parts>,
    /// At least what `packets` hold.
    bytes: usize,
}

#[derive(Default)]
struct Parts {
    began: i64,
    /// By offset.
    list: Vec<(usize, Vec<u8>)>,
    size: Option<usize>,
    /// It stays, so that a copy of its last fragment begins no other packet.
    joined: bool,
}

impl Fragments {
    pub fn add(&mut self, time: i64, addresses: [u128; 2], fragment: &Fragment) -> Joined {
        if self.bytes > MOST_BYTES {
            self.make_room(time);
        }
        let parts = self.packets.entry((addresses, fragment.id, fragment.content)).or_default();
        let age = time.abs_diff(parts.began);
        let earlier = parts.list.iter().find(|(offset, _)| *offset == fragment.offset);
        if earlier.is_some_and(|(_, bytes)| bytes == fragment.bytes) && age < WINDOW_NS {
            return Joined::Copy;
        }
        let is_spent = parts.joined || age > PATIENCE_NS || !(1..MOST_PARTS).contains(&parts.list.len());
        if is_spent || earlier.is_some() {
            *parts = Parts { began: time, ..Parts::default() };
        }
        self.bytes += OVERHEAD + fragment.bytes.len();
        let at = parts.list.partition_point(|(offset, _)| *offset < fragment.offset);
        parts.list.insert(at, (fragment.offset, fragment.bytes.to_vec()));
        if fragment.is_last {
            parts.size = Some(fragment.offset + fragment.bytes.len());
        }
        let follow = |end, (offset, bytes): &(usize, Vec<u8>)| (*offset == end).then_some(end + bytes.len());
        parts.joined = parts.size.is_some() && parts.list.iter().try_fold(0, follow) == parts.size;
        if !parts.joined {
            return Joined::Part;
        }
        let whole: Vec<_> = parts.list.iter().map(|(_, bytes)| &bytes[..]).collect();
        Joined::Whole(whole.concat(), whole.len() as u64)
    }

    fn make_room(&mut self, time: i64) {
        self.packets.retain(|_, parts| !parts.joined && time.abs_diff(parts.began) <= PATIENCE_NS);
        let waiting = self.packets.values().flat_map(|parts| &parts.list);
        self.bytes = waiting.map(|(_, bytes)| OVERHEAD + bytes.len()).sum();
        if self.bytes > MOST_BYTES / 2 {
            *self = Self::default();
        }
    }
}
