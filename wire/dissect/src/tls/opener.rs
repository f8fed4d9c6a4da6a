//! Decrypts a client's records until its Finished.

use super::{ClientHello, FINISHED, HANDSHAKE, Hello, MESSAGE_HEADER, RECORD_HEADER, Record};
use crate::keys::{Cipher, Keyring, Label};
use crate::tcp::Span;

const LABEL: Label = Label::Handshake(0);
/// With ECH, each of so many records is worth a search for its secret, where early data may precede Finished.
const MOST_SEARCHES: usize = 16;

#[derive(Default)]
pub struct Opener {
    /// Those that the secret can be for; only the right one, once a record has opened.
    ciphers: Vec<Cipher>,
    searches: usize,
    /// How many records have opened. Early data, under another key, does not.
    opened: u64,
    body: Vec<u8>,
    sealed: Vec<Sealed>,
    messages: Messages,
    /// The record in which Finished ends.
    pub finished: Option<Span>,
}

struct Sealed {
    span: Span,
    header: [u8; RECORD_HEADER],
    body: Vec<u8>,
}

impl Sealed {
    fn open(&self, cipher: &Cipher, number: u64) -> Option<Vec<u8>> {
        let mut plain = self.body.clone();
        let size = cipher.open(number, &self.header, &mut plain)?;
        plain.truncate(size);
        Some(plain)
    }
}

impl Opener {
    /// Takes the next bytes of an encrypted record.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.body.extend_from_slice(bytes);
    }

    /// All of `record` has passed.
    pub fn close(&mut self, record: &Record, header: [u8; RECORD_HEADER]) {
        self.sealed.push(Sealed { span: record.span.clone(), header, body: std::mem::take(&mut self.body) });
    }

    /// Decrypts the records that have passed since the last call. False if there is no secret for them.
    pub fn open(&mut self, hello: &Hello, keyring: &mut Keyring) -> bool {
        for record in std::mem::take(&mut self.sealed) {
            if self.ciphers.is_empty() && !self.find_ciphers(&record, hello, keyring) {
                return false;
            }
            if self.finished.is_none() {
                self.read(&record);
            }
        }
        true
    }

    /// Whether the secret is right, so that a Finished which it has not found is not there.
    pub fn has_opened(&self) -> bool {
        self.opened > 0
    }

    /// Heap memory in use.
    pub fn footprint(&self) -> usize {
        size_of::<Self>() + self.ciphers.capacity() * size_of::<Cipher>() + self.body.capacity()
    }

    /// False if a later record would not help either.
    fn find_ciphers(&mut self, record: &Sealed, hello: &Hello, keyring: &mut Keyring) -> bool {
        let ciphers = |keyring: &mut Keyring, random: Option<&[u8]>| -> Vec<_> {
            let secrets = random.and_then(|random| keyring.get(random));
            secrets
                .iter()
                .flat_map(|secrets| secrets.candidates(LABEL))
                .map(|secret| secret.cipher(""))
                .collect()
        };
        self.ciphers = ciphers(keyring, super::random(&hello.bytes));
        let offer = ClientHello::parse(hello);
        if self.ciphers.is_empty() && offer.ech {
            self.searches += 1;
            let inner = keyring.search(LABEL, |secret| record.open(&secret.cipher(""), 0).is_some());
            self.ciphers = ciphers(keyring, inner.as_ref().map(|random| &random[..]));
        }
        !self.ciphers.is_empty() || (offer.ech && offer.early_data && self.searches < MOST_SEARCHES)
    }

    fn read(&mut self, record: &Sealed) {
        let mut ciphers = self.ciphers.iter().enumerate();
        let opened = ciphers.find_map(|(index, cipher)| Some((index, record.open(cipher, self.opened)?)));
        let Some((index, plain)) = opened else { return };
        self.ciphers = vec![self.ciphers.swap_remove(index)];
        self.opened += 1;
        if let Some(type_at) = plain.iter().rposition(|byte| *byte != 0)
            && plain[type_at] == HANDSHAKE
            && self.messages.finished_ends_in(&plain[..type_at]).is_some()
        {
            self.finished = Some(record.span.clone());
        }
    }
}

/// Follows handshake messages by their headers.
#[derive(Default)]
pub struct Messages {
    header: Vec<u8>,
    /// Bytes of the present message's body that have passed.
    passed: usize,
}

impl Messages {
    /// Takes the next `bytes`, and returns how many of them lead to the end of Finished, if they do.
    pub fn finished_ends_in(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut rest = bytes;
        loop {
            self.header.extend(rest.split_off(..rest.len().min(MESSAGE_HEADER - self.header.len()))?);
            let &[kind, high, middle, low] = self.header.first_chunk()?;
            let lacking = u32::from_be_bytes([0, high, middle, low]) as usize - self.passed;
            self.passed += rest.len();
            rest.split_off(..lacking)?;
            *self = Self::default();
            if kind == FINISHED {
                return Some(bytes.len() - rest.len());
            }
        }
    }
}
