//! A client's attempt to connect: its first, or one after Retry or Version Negotiation.

use super::CLIENT;
use super::header::{Header, Kind};
use super::protection::{Keys, Opened};
use super::stream::Stream;

/// The Initial packets under one pair of keys.
pub(super) struct Attempt {
    id: Box<[u8]>,
    /// The number of the latest packet's version, which the server may change (RFC 9368), and its keys.
    pub number: u32,
    keys: Option<Box<[Keys; 2]>>,
    pub streams: [Stream; 2],
    /// Retry or Version Negotiation, if one of them caused it.
    pub answers: Option<Kind>,
    pub has_token: bool,
}

impl Attempt {
    /// None unless the client's packet opens with the keys of its own destination.
    pub fn opened_by(header: &Header, answers: Option<Kind>) -> Option<Self> {
        let mut attempt = Self {
            id: header.destination.into(),
            number: header.number,
            keys: None,
            streams: Default::default(),
            answers,
            has_token: header.has_token,
        };
        attempt.open(CLIENT, header, 0).map(|_| attempt)
    }

    pub fn open(&mut self, side: usize, header: &Header, expected: i64) -> Option<Opened> {
        let version = header.version?;
        if let Some(keys) = self.keys.as_mut().filter(|_| self.number == header.number) {
            return keys[side].open(header, expected);
        }
        let mut keys = Box::new(Keys::initial(&self.id, version));
        let opened = keys[side].open(header, expected)?;
        (self.number, self.keys) = (header.number, Some(keys));
        Some(opened)
    }
}
