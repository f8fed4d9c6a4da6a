//! Decrypts a client's records until its Finished.

use super::{FINISHED, HANDSHAKE, MESSAGE_HEADER, RECORD_HEADER, Record};
use crate::keys::{Cipher, Secret};
use crate::tcp::Span;

pub struct Opener {
    /// Only the right one, once a record has opened.
    ciphers: Vec<Cipher>,
    /// How many records have opened. Early data, under another key, does not.
    opened: u64,
    body: Vec<u8>,
    messages: Messages,
    /// The record in which Finished ends.
    pub finished: Option<Span>,
}

impl Opener {
    pub fn new(secret: &[u8]) -> Self {
        let ciphers = Secret::candidates(secret).map(|secret| secret.cipher("")).collect();
        Self { ciphers, opened: 0, body: Vec::new(), messages: Messages::default(), finished: None }
    }

    /// Takes the next bytes of an encrypted record.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.body.extend_from_slice(bytes);
    }

    /// All of `record` has passed.
    pub fn open(&mut self, record: &Record, header: &[u8; RECORD_HEADER]) {
        let body = std::mem::take(&mut self.body);
        let opened = self.ciphers.iter().enumerate().find_map(|(index, cipher)| {
            let mut plain = body.clone();
            let size = cipher.open(self.opened, header, &mut plain)?;
            plain.truncate(size);
            Some((index, plain))
        });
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

    /// Whether the secret is right, so that a Finished which it has not found is not there.
    pub fn has_opened(&self) -> bool {
        self.opened > 0
    }

    /// Heap memory in use.
    pub fn footprint(&self) -> usize {
        size_of::<Self>() + self.ciphers.capacity() * size_of::<Cipher>() + self.body.capacity()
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
