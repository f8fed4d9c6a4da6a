//! What is kept of a QUIC connection while its datagrams pass.

use super::attempt::Attempt;
use super::finished::{SMALLEST, Shape};
use super::frames::Content;
use super::header::{Header, Kind};
use super::protection::{Keys, Opened};
use super::stream::Stream;
use super::versions::Version;
use super::{CLIENT, Datagram, Packet, SERVER, Sent, USUAL_DATAGRAM};
use crate::keys::{Keyring, Label, Random};
use crate::packet::Skip;
use crate::tcp::End;
use crate::tls::{self, ClientHello, Hello};

/// A real connection has a first attempt, one after Version Negotiation, and one after Retry.
const MOST_ATTEMPTS: usize = 4;
/// Each of a long ClientHello's datagrams draws a Retry with an ID of its own.
const MOST_IDS: usize = 64;

/// A repair may take so many times as long as the handshake before it: three timeouts, each twice the last.
const PATIENCE: i64 = 32;

/// Of the server's Handshake messages, enough for EncryptedExtensions.
const EXTENSIONS_BYTES: usize = 1024;

type Id = Box<[u8]>;

pub struct Connection {
    pub(super) client: End,
    pub(super) server: End,
    pub(super) sent: Vec<Sent>,
    pub(super) attempts: Vec<Attempt>,
    /// The client's messages in Handshake packets, with their keys.
    pub(super) last_flight: Stream,
    /// How the server's begin.
    pub(super) extensions: Stream,
    /// The snap length cut a datagram that has a long header.
    pub(super) is_cut: bool,
    /// The IDs to which each side sends.
    ids: [Vec<Id>; 2],
    retry_ids: Vec<Id>,
    was_refused: bool,
    /// The number of a version that cannot be read, until the client turns to one that can.
    foreign: Option<u32>,
    /// Random bytes can look like one packet of an unknown version, but not like two with the same IDs.
    is_confirmed: bool,
    /// Of the Handshake packets.
    version: Option<&'static Version>,
    /// For Handshake and 1-RTT packets, by side: the keys of each possible suite, until one has fitted.
    keys: [[Vec<Keys>; 2]; 2],
    /// That of an accepted ECH, and whether each side's packets have served to search for it.
    inner_random: Option<Random>,
    has_searched: [bool; 2],
    /// By level and side.
    expected: [[i64; 2]; 3],
    has_client_data: bool,
    is_closed: bool,
    /// How the client's last flight began, if it has.
    last_flight_is: Option<Shape>,
    settles_at: Option<i64>,
    /// Of its datagrams' times.
    latest: i64,
    packet_bytes: usize,
}

impl Connection {
    /// None unless `datagram`, which begins with `header`, is a client's first. It has yet to be pushed.
    pub fn open(datagram: &Datagram, header: &Header) -> Option<Self> {
        let attempts = match header.kind {
            Kind::Initial => vec![Attempt::opened_by(header, None)?],
            _ => Vec::new(),
        };
        Some(Self {
            client: datagram.source,
            server: datagram.destination,
            sent: Vec::with_capacity(16),
            attempts,
            last_flight: Stream::default(),
            extensions: Stream::default(),
            is_cut: false,
            ids: [vec![header.destination.into()], vec![header.source.into()]],
            retry_ids: Vec::new(),
            was_refused: false,
            foreign: header.version.is_none().then_some(header.number),
            is_confirmed: datagram.is_https() || header.is_early(),
            version: None,
            keys: Default::default(),
            inner_random: None,
            has_searched: [false; 2],
            expected: [[0; 2]; 3],
            has_client_data: false,
            is_closed: false,
            last_flight_is: None,
            settles_at: None,
            latest: i64::MIN,
            packet_bytes: 0,
        })
    }

    /// Whether a datagram between its two ends has one of its IDs. `header` is its long header, if any.
    pub fn owns(&self, datagram: &Datagram, header: Option<&Header>) -> bool {
        let mut ids = self.ids[self.side_of(datagram)].iter();
        let Some(header) = header else {
            return ids.any(|id| datagram.payload.get(1..=id.len()).is_some_and(|its| same(id, its)));
        };
        // After Version Negotiation, a client may start again with new IDs.
        let starts_again =
            self.was_refused && header.kind == Kind::Initial && self.side_of(datagram) == CLIENT;
        starts_again || ids.any(|id| same(id, header.destination))
    }

    /// Whether a packet to an unknown ID comes from a known one. The ends agree on new IDs in secret.
    pub fn may_own(&self, datagram: &Datagram, header: Option<&Header>) -> bool {
        header.is_none_or(|header| {
            self.ids[1 - self.side_of(datagram)].iter().any(|id| same(id, header.source))
        })
    }

    /// If it `may_wait`, and cannot be read before another datagram, nothing happens and the result is false.
    pub fn push(&mut self, datagram: &Datagram, may_wait: bool, keyring: &mut Keyring) -> bool {
        let &Datagram { time, ip_bytes, size, payload, .. } = datagram;
        let (side, mut rest, mut packets) = (self.side_of(datagram), payload, Vec::with_capacity(1));
        while let Some(header) = Header::take(&mut rest, self.latest_id(side), size > USUAL_DATAGRAM) {
            let may_wait = may_wait && packets.is_empty();
            if may_wait && !self.is_ready_for(side, &header) {
                return false;
            }
            let (attempt, content) = self.read(side, &header, keyring).unzip();
            if may_wait && header.kind == Kind::Initial && content.is_none() {
                return false;
            }
            self.is_cut |= header.kind != Kind::OneRtt && datagram.is_cut();
            self.is_confirmed |= header.kind != Kind::OneRtt && !self.sent.is_empty();
            self.packet_bytes += content.as_ref().map_or(0, Content::footprint);
            self.has_client_data |= side == CLIENT && header.kind == Kind::OneRtt;
            // Only the client's close shows that it has sent all of its last flight.
            self.is_closed |= side == CLIENT && content.as_ref().is_some_and(|content| content.closes);
            let (kind, length) = (header.kind, header.length as u32);
            packets.push(Packet {
                kind,
                header_bytes: header.number_at as u32,
                length,
                attempt: attempt.unwrap_or(0),
                content,
            });
        }
        self.packet_bytes += packets.capacity() * size_of::<Packet>();
        let sent = Sent { time, side, ip_bytes, size, packets };
        if side == CLIENT && matches!(self.last_flight_is, None | Some(Shape::Padded)) {
            self.last_flight_is = Shape::of(&sent, SMALLEST, USUAL_DATAGRAM).or(self.last_flight_is);
        }
        let goes_on =
            side == SERVER && time >= self.latest && self.has_client_data && !datagram.has_long_form();
        let is_over = goes_on
            && self.last_flight_is == Some(Shape::Last)
            && self.keys.iter().flatten().all(Vec::is_empty);
        self.sent.push(sent);
        self.latest = self.latest.max(time);
        let wait = self.latest.saturating_sub(self.sent[0].time).saturating_mul(PATIENCE);
        self.settles_at = is_over.then_some(self.latest.saturating_add(wait));
        true
    }

    /// Whether a datagram with a short header can still change its row.
    pub fn needs_data_at(&self, time: i64) -> bool {
        self.settles_at.is_none() || time < self.latest
    }

    /// Whether the server has sent an Initial packet.
    pub fn is_answered(&self) -> bool {
        self.expected[0][SERVER] > 0
    }

    /// Whether any of it could be decrypted, so that it is QUIC for certain.
    pub fn is_quic(&self) -> bool {
        self.foreign.is_none()
    }

    /// Why its datagrams are passed over, if it has no row.
    pub fn skip(&self) -> Skip {
        match self.foreign {
            Some(number) if self.is_confirmed => Skip::QuicVersion(number),
            Some(_) => Skip::UDP,
            None => Skip::Quic,
        }
    }

    /// Whether the client has the keys that follow the handshake.
    pub fn is_past_handshake(&self) -> bool {
        self.has_client_data
    }

    /// Some if there are no keys, and the server has gone on after Finished. It may do so while it waits for
    /// a repair, so a long header can change the row until that time.
    pub fn settles_at(&self) -> Option<i64> {
        self.settles_at
    }

    /// Without keys, a close cannot be seen.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Whether its 1-RTT packets can be read, and so may still tell of a response.
    pub fn shows_data(&self) -> bool {
        self.keys[1].iter().any(|keys| !keys.is_empty())
    }

    pub fn begins(&self) -> Option<i64> {
        self.sent.iter().map(|sent| sent.time).min()
    }

    pub fn datagrams(&self) -> usize {
        self.sent.len()
    }

    /// Memory in use, roughly.
    pub fn footprint(&self) -> usize {
        let streams = self
            .attempts
            .iter()
            .flat_map(|attempt| &attempt.streams)
            .chain([&self.last_flight, &self.extensions]);
        let keys = 2 * self.attempts.len() + self.keys.iter().flatten().map(Vec::capacity).sum::<usize>();
        size_of::<Self>()
            + streams.map(Stream::footprint).sum::<usize>()
            + keys * size_of::<Keys>()
            + self.sent.capacity() * size_of::<Sent>()
            + self.packet_bytes
            + (self.ids[CLIENT].len() + self.ids[SERVER].len() + self.retry_ids.len()) * 3 * size_of::<Id>()
    }

    /// All but what tells its late datagrams from those of a new connection.
    pub fn take(&mut self) -> Self {
        for ids in &mut self.ids {
            // The first, and the latest two.
            ids.drain(1..ids.len().saturating_sub(2).max(1));
            ids.shrink_to_fit();
        }
        Self {
            sent: std::mem::take(&mut self.sent),
            attempts: std::mem::take(&mut self.attempts),
            last_flight: std::mem::take(&mut self.last_flight),
            extensions: std::mem::take(&mut self.extensions),
            keys: std::mem::take(&mut self.keys),
            packet_bytes: std::mem::take(&mut self.packet_bytes),
            was_refused: std::mem::take(&mut self.was_refused),
            ids: Default::default(),
            retry_ids: std::mem::take(&mut self.retry_ids),
            ..*self
        }
    }

    fn side_of(&self, datagram: &Datagram) -> usize {
        usize::from(datagram.source != self.client)
    }

    fn latest_id(&self, side: usize) -> &[u8] {
        self.ids[side].last().map_or(&[], |id| id)
    }

    /// Whether the packets have come that must precede this one.
    fn is_ready_for(&self, side: usize, header: &Header) -> bool {
        let Some(attempt) = self.attempts.last() else {
            return header.kind != Kind::Initial || self.was_refused;
        };
        match header.kind {
            Kind::Initial if side == CLIENT => {
                attempt.number == header.number || self.was_refused || self.is_answered()
            }
            Kind::Handshake => self.is_answered() && tls::is_whole_message(attempt.streams[CLIENT].ordered()),
            Kind::OneRtt => self.version.is_some(),
            _ => true,
        }
    }

    /// Its attempt and its content, if it can be decrypted.
    fn read(&mut self, side: usize, header: &Header, keyring: &mut Keyring) -> Option<(usize, Content)> {
        match header.kind {
            Kind::Initial => return self.read_initial(side, header),
            Kind::Handshake | Kind::OneRtt => return Some((0, self.read_secret(side, header, keyring)?)),
            Kind::Retry if side == SERVER => {
                remember(&mut self.retry_ids, header.source);
                remember(&mut self.ids[CLIENT], header.source);
            }
            Kind::VersionNegotiation if side == SERVER => self.was_refused = self.attempts.len() < 2,
            _ => {}
        }
        None
    }

    fn read_initial(&mut self, side: usize, header: &Header) -> Option<(usize, Content)> {
        let expected = self.expected[0][side];
        let mut attempts = self.attempts.iter_mut().enumerate().rev();
        let is_refused =
            |attempt: &Attempt| self.was_refused && side == CLIENT && attempt.number != header.number;
        let opened = attempts.find_map(|(index, attempt)| {
            Some((index, (!is_refused(attempt)).then(|| attempt.open(side, header, expected))??))
        });
        let (index, opened) = opened.or_else(|| self.start_again(side, header))?;
        self.expected[0][side] = expected.max(opened.number + 1);
        self.was_refused &= side == CLIENT;
        remember(&mut self.ids[1 - side], header.source);
        let stream = &mut self.attempts[index].streams[side];
        Some((index, Content::read(&opened, |offset, bytes| stream.add(offset, bytes))))
    }

    /// A token alone proves no Retry, since it may be from an earlier connection. The Retry's ID does.
    fn start_again(&mut self, side: usize, header: &Header) -> Option<(usize, Opened)> {
        let answers = match self.retry_ids.iter().any(|id| same(id, header.destination)) {
            _ if side == SERVER || self.attempts.len() == MOST_ATTEMPTS => return None,
            true => Some(Kind::Retry),
            false => self.was_refused.then_some(Kind::VersionNegotiation),
        };
        let mut attempt = Attempt::opened_by(header, answers)?;
        let opened = attempt.open(side, header, 0)?;
        remember(&mut self.ids[CLIENT], header.destination);
        (self.was_refused, self.foreign) = (false, None);
        self.attempts.push(attempt);
        Some((self.attempts.len() - 1, opened))
    }

    fn read_secret(&mut self, side: usize, header: &Header, keyring: &mut Keyring) -> Option<Content> {
        self.version = header.version.or(self.version);
        if header.kind == Kind::Handshake {
            remember(&mut self.ids[1 - side], header.source);
            remember(&mut self.ids[side], header.destination);
        }
        let level = usize::from(header.kind == Kind::OneRtt);
        if self.keys[level][side].is_empty() && !keyring.is_empty() {
            self.keys[level][side] = self.find_keys(side, header, keyring)?;
        }
        let candidates = &mut self.keys[level][side];
        let expected = &mut self.expected[1 + level][side];
        let (index, opened) = (candidates.iter_mut().enumerate())
            .find_map(|(index, keys)| Some((index, keys.open(header, *expected)?)))?;
        candidates.swap(0, index);
        candidates.truncate(1);
        *expected = (*expected).max(opened.number + 1);
        Some(Content::read(&opened, |offset, bytes| match (header.kind, side) {
            (Kind::Handshake, CLIENT) => self.last_flight.add(offset, bytes),
            (Kind::Handshake, _) if offset < EXTENSIONS_BYTES as i64 => {
                self.extensions.add(offset, &bytes[..bytes.len().min(EXTENSIONS_BYTES)]);
            }
            _ => {}
        }))
    }

    /// Those that `header`'s packet can be under.
    fn find_keys(&mut self, side: usize, header: &Header, keyring: &mut Keyring) -> Option<Vec<Keys>> {
        let (hello, version) = (self.attempts.last()?.streams[CLIENT].ordered(), self.version?);
        let outer = tls::random(hello)?;
        let label =
            if header.kind == Kind::OneRtt { Label::Application(side) } else { Label::Handshake(side) };
        if header.kind == Kind::Handshake
            && self.inner_random.is_none()
            && keyring.get(outer).is_none()
            && !std::mem::replace(&mut self.has_searched[side], true)
            && ClientHello::parse(&Hello::within(hello, 0)?).ech
        {
            self.inner_random =
                keyring.search(label, |secret| Keys::new(secret, version).open(header, 0).is_some());
        }
        let secrets = keyring.get(self.inner_random.as_ref().map_or(outer, |inner| inner))?;
        Some(secrets.candidates(label).map(|secret| Keys::new(secret, version)).collect())
    }
}

fn remember(ids: &mut Vec<Id>, id: &[u8]) {
    if ids.len() < MOST_IDS && !ids.iter().any(|known| same(known, id)) {
        ids.push(id.into());
    }
}

/// Not `==`: IDs are often empty, and the C library is very slow to compare nothing at a pointer to nowhere.
fn same(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len() && (one.is_empty() || one == other)
}
