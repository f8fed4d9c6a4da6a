//! A QUIC connection written as a timed list of datagrams, with real encryption.

use pqtap_dissect::capture::Frame;
use pqtap_dissect::{Counts, Detail, Dissector, Handshake, Limits};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey, quic};
use ring::hmac;

pub const CLIENT: usize = 0;
pub const SERVER: usize = 1;
pub const V1: u32 = 1;
pub const V2: u32 = 0x6b33_43cf;
pub const T051: u32 = 0x5430_3531;
pub const PING: &[u8] = &[1];
pub const CLOSE: &[u8] = &[0x1c, 0x41, 0x28, 0, 0];

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Initial,
    Handshake,
    OneRtt,
}

/// Each salt, with the numbers of its versions.
pub const SALTS: [(&str, &[u32]); 11] = [
    ("38762cf7f55934b34d179ae6a4c80cadccbb7f0a", &[V1, 0xff00_0021, 0xff00_0022, 0xface_b003, 0xface_feed]),
    ("0dede3def700a6db819381be6e269dcbf9bd2ed9", &[V2]),
    ("a707c203a59b47184a1d62ca570406ea7ae3e5d3", &[V2_DRAFT]),
    ("afbfec289993d24c9e9786f19c6111e04390a899", &[0xff00_001d, 0xff00_0020, 0xabcd_0000]),
    ("c3eef712c72ebb5a11a7d2432bb46365bef9f502", &[0xff00_0017, 0xff00_001c, 0xface_b002, 0xface_b00e]),
    ("7fbcdb0e7c66bbe9193a96cd21519ebd7a02644a", &[0xff00_0015, 0xff00_0016, 0xface_b001]),
    ("ef4fb0abb47470c41befcf8031334fae485e09a0", &[0xff00_0011, 0xff00_0014, 0xface_b000]),
    ("ca6b74a5ce82fc04436bf2ea75e78c56c8c08d24", &[0xface_b014]),
    ("306716d76375d5554b2f605eef78d8333dc1ca36", &[0x5043_5130]),
    ("7ff579e5acd072915580304c43a2367c60488310", &[T051 - 1]),
    ("7a4edef4e7ccee5fa4506c19124fc8ccda6e033d", &[T051]),
];
const V2_DRAFT: u32 = 0x709a_50c4;

pub struct Quic {
    pub version: u32,
    /// The ID that the Initial keys come from, and those to which each side sends.
    pub first_id: Vec<u8>,
    pub ids: [Vec<u8>; 2],
    pub token: Vec<u8>,
    /// How often the 1-RTT keys have been updated.
    pub updates: usize,
    pub datagrams: Vec<(i64, Vec<u8>)>,
    name: u8,
    numbers: [[u16; 2]; 3],
}

impl Quic {
    /// Each `name` gives other IDs.
    pub fn new(name: u8) -> Self {
        let (first_id, token, datagrams) = (vec![name; 8], Vec::new(), Vec::new());
        let ids = [first_id.clone(), vec![name, 0xcc, 0xcc, 0xcc]];
        Self { version: V1, first_id, ids, token, updates: 0, datagrams, name, numbers: [[0; 2]; 3] }
    }

    /// The next packet of `side`. Once the server has spoken, the client sends to its ID.
    pub fn packet(&mut self, side: usize, level: Level, frames: &[u8]) -> Vec<u8> {
        if side == SERVER {
            self.ids[CLIENT] = vec![self.name, 0x55, 0x55, 0x55, 0x55];
        }
        let counter = &mut self.numbers[level as usize][side];
        let number = std::mem::replace(counter, counter.wrapping_add(1));
        let mut body = [frames, &[0; 2][frames.len().min(2)..]].concat();
        let mut header = match level {
            Level::OneRtt => [&[0x41 | (self.updates as u8 & 1) << 2], &self.ids[side][..]].concat(),
            Level::Handshake => [self.long(side, 2), varint(body.len() + 18)].concat(),
            Level::Initial => {
                let token = if side == CLIENT { &self.token[..] } else { &[] };
                [&self.long(side, 0), &varint(token.len()), token, &varint(body.len() + 18)].concat()
            }
        };
        let at = header.len();
        header.extend(number.to_be_bytes());
        let prefix = if self.is_v2() { "quicv2" } else { "quic" };
        let first = self.secret(side, level);
        let updates = if level == Level::OneRtt { self.updates } else { 0 };
        let is_old = matches!(self.version, 0xff00_0011..=0xff00_0017 | 0xface_b000 | 0xface_b001);
        let update = if is_old { "traffic upd".to_owned() } else { format!("{prefix} ku") };
        let secret = (0..updates).fold(first.clone(), |secret, _| expand(&secret, &update, 32));
        seal(&secret, &format!("{prefix} "), number.into(), &header, &mut body);
        let key =
            quic::HeaderProtectionKey::new(&quic::AES_128, &expand(&first, &format!("{prefix} hp"), 16));
        let mask = key.unwrap().new_mask(&body[2..18]).unwrap();
        header[0] ^= mask[0] & if level == Level::OneRtt { 0x1f } else { 0x0f };
        header[at] ^= mask[1];
        header[at + 1] ^= mask[2];
        [header, body].concat()
    }

    /// The server's Retry, with a tag of filler. The client follows it.
    pub fn retry(&mut self, time: i64, id: &[u8]) {
        (self.first_id, self.ids[CLIENT], self.token) = (id.to_vec(), id.to_vec(), vec![7; 20]);
        let packet = [&self.long(SERVER, 3), &self.token[..], &[0; 16]].concat();
        self.send(time, SERVER, &packet);
    }

    /// A 0-RTT packet of filler, in a datagram of its own.
    pub fn say_early(&mut self, time: i64) {
        let packet = [self.long(CLIENT, 1), varint(60), vec![0; 60]].concat();
        self.send(time, CLIENT, &packet);
    }

    /// One packet in a datagram of its own.
    pub fn say(&mut self, time: i64, side: usize, level: Level, frames: &[u8]) {
        let packet = self.packet(side, level, frames);
        self.send(time, side, &packet);
    }

    pub fn send(&mut self, time: i64, side: usize, payload: &[u8]) {
        let (hosts, ports) = ([[10, 0, 0, 1], [10, 0, 0, 2]], [50_000_u16, 8443].map(u16::to_be_bytes));
        let size = |headers: usize| ((headers + payload.len()) as u16).to_be_bytes();
        let ip = [&[0x45, 0][..], &size(28), &[0, 0, 0x40, 0, 64, 17, 0, 0], &hosts[side], &hosts[1 - side]];
        let udp = [ports[side], ports[1 - side], size(8), [0; 2]];
        self.datagrams.push((time, [&ip.concat(), udp.as_flattened(), payload].concat()));
    }

    fn is_v2(&self) -> bool {
        matches!(self.version, V2 | V2_DRAFT)
    }

    fn long(&self, side: usize, kind: u8) -> Vec<u8> {
        let kind = (kind + u8::from(self.is_v2())) % 4;
        let (to, from) = (&self.ids[side][..], &self.ids[1 - side][..]);
        let ids = match (self.version, to.len() as u8, from.len() as u8) {
            (0xff00_0011..=0xff00_0015 | 0xface_b000, one, other) => {
                [&[(one - 3) << 4 | (other - 3)], to, from].concat()
            }
            (_, one, other) => [&[one], to, &[other], from].concat(),
        };
        [&[0xc1 | kind << 4][..], &self.version.to_be_bytes(), &ids].concat()
    }

    fn secret(&self, side: usize, level: Level) -> Vec<u8> {
        if level != Level::Initial {
            return vec![2 * level as u8 + side as u8; 32];
        }
        let (salt, _) =
            SALTS.iter().find(|(_, numbers)| numbers.contains(&self.version)).unwrap_or(&SALTS[0]);
        let common =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &hex::decode(salt).unwrap()), &self.first_id);
        expand(common.as_ref(), ["client in", "server in"][side], 32)
    }
}

/// For a ClientHello whose random is all 0xc1.
pub fn key_log() -> Vec<u8> {
    let labels = ["CLIENT_HANDSHAKE_TRAFFIC_SECRET", "SERVER_HANDSHAKE_TRAFFIC_SECRET"];
    let labels = labels.into_iter().chain(["CLIENT_TRAFFIC_SECRET_0", "SERVER_TRAFFIC_SECRET_0"]);
    let line = |(label, byte)| format!("{label} {} {}\n", "c1".repeat(32), hex::encode([byte; 32]));
    labels.zip(2_u8..).map(line).collect::<String>().into_bytes()
}

/// With AES-128-GCM, as TLS does too.
pub fn seal(secret: &[u8], prefix: &str, number: u64, header: &[u8], body: &mut Vec<u8>) {
    let key = UnboundKey::new(&AES_128_GCM, &expand(secret, &format!("{prefix}key"), 16)).unwrap();
    let mut nonce = expand(secret, &format!("{prefix}iv"), 12);
    nonce[4..].iter_mut().zip(number.to_be_bytes()).for_each(|(byte, other)| *byte ^= other);
    let nonce = Nonce::try_assume_unique_for_key(&nonce).unwrap();
    LessSafeKey::new(key).seal_in_place_append_tag(nonce, Aad::from(header), body).unwrap();
}

fn expand(secret: &[u8], label: &str, size: u8) -> Vec<u8> {
    let info = [&[0, size, 6 + label.len() as u8][..], b"tls13 ", label.as_bytes(), &[0, 1]].concat();
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), &info).as_ref()[..size.into()].to_vec()
}

pub fn varint(number: usize) -> Vec<u8> {
    match number {
        ..64 => vec![number as u8],
        64..16_384 => (number as u16 | 1 << 14).to_be_bytes().to_vec(),
        _ => (number as u32 | 1 << 31).to_be_bytes().to_vec(),
    }
}

pub fn crypto(offset: usize, bytes: &[u8]) -> Vec<u8> {
    [&[6][..], &varint(offset), &varint(bytes.len()), bytes].concat()
}

/// Of the packets from 0 through `largest`.
pub fn ack(largest: u8) -> Vec<u8> {
    vec![2, largest, 0, 0, largest]
}

/// A part of the first stream.
pub fn stream(offset: usize, size: usize, ends: bool) -> Vec<u8> {
    [vec![0x0e | u8::from(ends), 0], varint(offset), varint(size), vec![b'x'; size]].concat()
}

pub fn dissect(datagrams: &[(i64, Vec<u8>)], log: &[u8], limits: Limits) -> (Vec<Handshake>, Counts) {
    const RAW_IP: u16 = 101;
    let mut dissector = Dissector::new(limits, Detail::Ladder, 0);
    dissector.learn(log);
    let push = |(time, data): &(i64, Vec<u8>)| {
        dissector.push(&Frame { time: *time, link: RAW_IP, data, missing: 0 })
    };
    let rows: Vec<_> = datagrams.iter().flat_map(push).collect();
    let (rest, counts) = dissector.finish();
    ([rows, rest].concat(), counts)
}
