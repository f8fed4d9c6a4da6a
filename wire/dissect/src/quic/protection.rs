//! Removes header and packet protection (RFC 9001, 5 and 6).

use ring::aead::quic::HeaderProtectionKey;

use super::header::{Header, Kind};
use super::versions::{Frames, Version};
use crate::keys::{Cipher, Secret};

const KEY_PHASE: u8 = 0x04;

pub struct Opened {
    pub number: i64,
    /// How many of them the packet has.
    pub number_bytes: u32,
    pub frames: Vec<u8>,
    pub layout: Frames,
}

/// One side's keys at one level of encryption.
pub struct Keys {
    version: &'static Version,
    header: HeaderProtectionKey,
    cipher: Cipher,
    /// Of `cipher`, which a key update replaces.
    secret: Secret,
    phase: u8,
    /// For packets that an update has overtaken.
    earlier: Option<Box<Cipher>>,
}

impl Keys {
    pub fn new(secret: Secret, version: &'static Version) -> Self {
        let (header, cipher) = (secret.header_key(version.prefix), secret.cipher(version.prefix));
        Self { version, header, cipher, secret, phase: 0, earlier: None }
    }

    /// The client's and the server's, from the ID to which the client first sent.
    pub fn initial(connection_id: &[u8], version: &'static Version) -> [Self; 2] {
        let secret = Secret::initial(&version.salt, connection_id);
        ["client in", "server in"].map(|label| Self::new(secret.derive(label), version))
    }

    /// `expected` is the number after the highest so far.
    pub fn open(&mut self, packet: &Header, expected: i64) -> Option<Opened> {
        let at = packet.number_at;
        let mask = self.header.new_mask(packet.bytes.get(at + 4..at + 20)?).ok()?;
        let is_short = packet.kind == Kind::OneRtt;
        let first = packet.bytes[0] ^ mask[0] & if is_short { 0x1f } else { 0x0f };
        let (header, body) = packet.bytes.split_at(at + 1 + usize::from(first & 3));
        let mut header = header.to_vec();
        header[0] = first;
        header[at..].iter_mut().zip(&mask[1..]).for_each(|(byte, mask)| *byte ^= mask);
        let number = whole_number(&header[at..], expected);
        let layout = self.version.frames;
        let open = |cipher: &Cipher| {
            let mut frames = body.to_vec();
            let size = cipher.open(number as u64, &header, &mut frames)?;
            frames.truncate(size);
            Some(Opened { number, number_bytes: 1 + u32::from(first & 3), frames, layout })
        };
        if !is_short || first & KEY_PHASE == self.phase {
            return open(&self.cipher);
        }
        self.earlier.as_deref().and_then(open).or_else(|| {
            let secret = self.secret.derive(self.version.update);
            let cipher = secret.cipher(self.version.prefix);
            let opened = open(&cipher)?;
            self.earlier = Some(Box::new(std::mem::replace(&mut self.cipher, cipher)));
            (self.secret, self.phase) = (secret, first & KEY_PHASE);
            Some(opened)
        })
    }
}

/// The number that ends in these bytes and lies nearest to `expected`.
fn whole_number(bytes: &[u8], expected: i64) -> i64 {
    let window = 1_i64 << (8 * bytes.len());
    let ending = bytes.iter().fold(0, |number, byte| number << 8 | i64::from(*byte));
    let lowest = (expected - window / 2 + 1).max(0);
    lowest + (ending - lowest).rem_euclid(window)
}
