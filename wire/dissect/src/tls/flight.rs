//! Tells encrypted messages apart by their sizes, which is all that can be seen of them.

use super::{ENCRYPTED, MESSAGE_HEADER, RECORD_HEADER, Record};
use crate::tcp::Span;

/// Level and description.
const ALERT_BYTES: i64 = 2;
/// An EndOfEarlyData is only a message header.
const END_OF_EARLY_DATA_BYTES: i64 = MESSAGE_HEADER as i64;
/// With only the extension that accepts early data.
const SMALLEST_EXTENSIONS: i64 = MESSAGE_HEADER as i64 + 2 + 4;
/// How much longer a NewSessionTicket is than an earlier ticket of the same server.
const AROUND_A_TICKET: Span = -16..96;
/// No X.509 certificate is this small.
const SMALLEST_CERTIFICATE: i64 = 128;
/// With a signature of Ed25519.
const SMALLEST_CERTIFICATE_VERIFY: i64 = 72;

/// Records that belong together: full ones, and the one with the remainder.
pub struct Message {
    span: Span,
    /// Of the plaintext.
    bytes: i64,
    records: usize,
}

impl Message {
    pub fn is_alert(&self) -> bool {
        self.bytes == ALERT_BYTES
    }
}

pub struct Finished {
    pub span: Span,
    /// No record had Finished's size where Finished can be. The guess is right for a flight in one record.
    /// It is early for a certificate in padded or oddly sized records, or if the capture ends between messages.
    pub inferred: bool,
}

/// What a cipher suite adds to a record, and the size of its Finished.
#[derive(Clone, Copy)]
pub struct Sizes {
    overhead: i64,
    finished: i64,
}

impl Sizes {
    pub fn of(cipher: Option<u16>) -> Self {
        let (hash, tag) = match cipher {
            Some(0x1302) => (48, 16), // AES-256-GCM, SHA-384
            Some(0x1305) => (32, 8),  // AES-128-CCM-8
            Some(0xc0b4) => (32, 32), // integrity only (RFC 9150)
            Some(0xc0b5) => (48, 48),
            _ => (32, 16),
        };
        // One byte is the inner content type.
        Self { overhead: RECORD_HEADER as i64 + 1 + tag, finished: MESSAGE_HEADER as i64 + hash }
    }

    /// With its message header.
    pub fn finished_bytes(self) -> i64 {
        self.finished
    }

    /// With its record's header and tag.
    pub fn alert_bytes(self) -> i64 {
        self.overhead + ALERT_BYTES
    }

    /// Whether `record` is an encrypted one of an alert's size.
    pub fn is_alert(self, record: &Record) -> bool {
        record.kind == ENCRYPTED && self.plaintext(record) == ALERT_BYTES
    }

    pub fn is_end_of_early_data(self, record: &Record) -> bool {
        record.kind == ENCRYPTED && self.plaintext(record) == END_OF_EARLY_DATA_BYTES
    }

    /// Whether the record at `span` has the size of a Finished alone.
    pub fn is_finished(self, span: &Span) -> bool {
        span.end - span.start == self.overhead + self.finished
    }

    /// Whether `record` has the size of one or two messages with a ticket of about `ticket_bytes`.
    pub fn has_tickets(self, record: &Record, ticket_bytes: u16) -> bool {
        (1..=2).any(|count| {
            AROUND_A_TICKET.contains(&(self.plaintext(record) / count - i64::from(ticket_bytes)))
        })
    }

    /// Where a resuming server's EncryptedExtensions and Finished end, which take one record or two.
    pub fn resumed_flight_end(self, records: &[Record]) -> Option<i64> {
        let mut records = records.iter().filter(|record| record.kind == ENCRYPTED);
        let first = records.next()?;
        let joined = (self.plaintext(first) >= SMALLEST_EXTENSIONS + self.finished).then_some(first);
        records.next().filter(|second| self.is_finished(&second.span)).or(joined).map(|last| last.span.end)
    }

    /// The encrypted ones of `records` as messages, so that the remainder of a long one is never taken for a short one.
    pub fn messages(self, records: &[Record]) -> impl Iterator<Item = Message> {
        let mut records = records.iter().filter(|record| record.kind == ENCRYPTED);
        std::iter::from_fn(move || {
            let mut record = records.next()?;
            let mut message =
                Message { span: record.span.clone(), bytes: self.plaintext(record), records: 1 };
            while self.is_full(record)
                && let Some(next) = records.next()
            {
                record = next;
                message.span.end = record.span.end;
                message.bytes += self.plaintext(record);
                message.records += 1;
            }
            Some(message)
        })
    }

    /// Finds Finished among the client's `records` under its handshake keys. ChangeCipherSpec is no marker.
    ///
    /// `may_authenticate` is false for a resumed session. `ends_whole` is false if more is still on its way.
    pub fn finished(self, records: &[Record], may_authenticate: bool, ends_whole: bool) -> Option<Finished> {
        let found = |message: Message, inferred| Some(Finished { span: message.span, inferred });
        let mut messages = self.messages(records).take_while(|message| !message.is_alert());
        // What is too small to hold Finished precedes it: an empty Certificate, application settings.
        let first = messages.find(|message| message.bytes >= self.finished)?;
        if first.bytes == self.finished {
            return found(first, false);
        }
        if !may_authenticate || first.bytes < SMALLEST_CERTIFICATE {
            return found(first, true);
        }
        match (messages.next(), messages.next()) {
            // The Certificate happened to fill its last record, and so was joined with CertificateVerify.
            (Some(second), _) if second.bytes == self.finished && first.records > 1 => found(second, false),
            (Some(second), Some(third))
                if second.bytes >= SMALLEST_CERTIFICATE_VERIFY && third.bytes == self.finished =>
            {
                found(third, false)
            }
            (_, None) if !ends_whole => None,
            // Some libraries put the whole flight into one record.
            _ => found(first, true),
        }
    }

    fn plaintext(self, record: &Record) -> i64 {
        record.span.end - record.span.start - self.overhead
    }

    /// Limits on a record's size are powers of two, from 512 up (RFC 6066).
    fn is_full(self, record: &Record) -> bool {
        let bytes = self.plaintext(record);
        bytes >= 512 && bytes.count_ones() == 1
    }
}
