//! Finds where TLS begins in a stream, and follows its records from there.

use super::beginning::{self, SIGNATURE_BYTES, parse_header};
use super::{CLIENT_HELLO, ENCRYPTED, HANDSHAKE, MESSAGE_HEADER, Opener, RECORD_HEADER};
use crate::keys::Keyring;
use crate::tcp::Span;

/// How far into a stream TLS may begin, after STARTTLS, a proxy's greeting or the like.
pub const SEARCH_BYTES: usize = 128 << 10;
/// How much of a hello is kept. Its extensions, which come last, have 64 kB at most.
const HELLO_BYTES: usize = 256 << 10;

pub struct Record {
    pub kind: u8,
    /// With the header.
    pub span: Span,
}

/// A ClientHello, ServerHello or HelloRetryRequest, which may span records.
pub struct Hello {
    /// From the header of its first record to its last byte so far.
    pub span: Span,
    /// The message with its header, as far as it was captured without a gap.
    pub bytes: Vec<u8>,
    /// The bytes of it that have passed, captured or not.
    passed: usize,
    /// Its size, if it has SSLv2's format. `bytes` then begin with that record's header.
    ssl2: Option<usize>,
}

impl Hello {
    /// The message at `offset` of a stream that has no records, as QUIC's; it may lack its end.
    pub fn within(stream: &[u8], offset: i64) -> Option<Self> {
        let bytes = stream.get(offset as usize..).filter(|bytes| !bytes.is_empty())?;
        let mut hello = Self { span: offset..offset, bytes: Vec::new(), passed: 0, ssl2: None };
        hello.extend(offset, bytes, bytes.len());
        Some(hello)
    }

    pub fn kind(&self) -> Option<u8> {
        self.bytes.get(if self.is_ssl2() { 2 } else { 0 }).copied()
    }

    pub fn is_ssl2(&self) -> bool {
        self.ssl2.is_some()
    }

    /// Whether all of it has passed.
    pub fn is_whole(&self) -> bool {
        self.size() == Some(self.passed)
    }

    /// Whether the snap length took a part of it.
    pub fn is_cut(&self) -> bool {
        self.bytes.len() < self.passed
    }

    /// Whether `bytes` hold all of it.
    pub fn is_kept(&self) -> bool {
        self.size() == Some(self.bytes.len())
    }

    fn size(&self) -> Option<usize> {
        let &[_, high, middle, low] = self.bytes.first_chunk()?;
        self.ssl2.or(Some(MESSAGE_HEADER + u32::from_be_bytes([0, high, middle, low]) as usize))
    }

    /// Takes what belongs to this message of the `size` bytes at `offset`, which begin with `captured`.
    fn extend(&mut self, offset: i64, captured: &[u8], size: usize) {
        let before = self.passed;
        if !self.is_cut() && before < HELLO_BYTES {
            self.bytes.extend_from_slice(captured);
        }
        self.passed = (before + size).min(self.size().unwrap_or(usize::MAX));
        self.bytes.truncate(self.passed);
        self.span.end = offset + (self.passed - before) as i64;
    }
}

#[derive(Default, PartialEq)]
enum State {
    /// The stream so far is in `searched`.
    #[default]
    Searching,
    Header,
    Body,
    /// No TLS within `SEARCH_BYTES`, or what should be a record header is none.
    NotTls,
    OpenVpn,
    /// A record header fell to the snap length.
    Cut,
}

#[derive(Default)]
pub struct Records {
    state: State,
    /// The offset of the next byte to be read; while searching, that of the first one searched.
    position: i64,
    searched: Vec<u8>,
    header: [u8; RECORD_HEADER],
    header_bytes: usize,
    /// Every record whose header has passed.
    pub list: Vec<Record>,
    /// The first two at most: there is a second only after a HelloRetryRequest.
    pub hellos: Vec<Hello>,
    /// With a key log, until the stream shows that it is no client's whose secret is there.
    pub opener: Option<Box<Opener>>,
}

impl Records {
    /// Takes the stream's next bytes, which are followed by `missing` ones that were not captured.
    pub fn feed(&mut self, captured: &[u8], missing: usize) {
        if self.state == State::Searching {
            self.search(captured, missing);
        } else {
            self.follow(captured, missing);
        }
    }

    /// Decrypts what was fed since the last call.
    #[cold]
    pub fn decrypt(&mut self, keyring: &mut Keyring) {
        self.opener.take_if(|opener| match self.hellos.first() {
            Some(hello) => {
                hello.kind().is_some_and(|kind| kind != CLIENT_HELLO) || !opener.open(hello, keyring)
            }
            None => self.list.iter().any(|record| record.kind == ENCRYPTED),
        });
    }

    /// Searches anew from an earlier offset, and hands back what was searched so far.
    pub fn restart(&mut self, offset: i64) -> Vec<u8> {
        self.position = offset;
        std::mem::take(&mut self.searched)
    }

    pub fn is_searching(&self) -> bool {
        self.state == State::Searching
    }

    /// Whether TLS has not begun, not even with too few bytes to tell.
    pub fn is_before_tls(&self) -> bool {
        let latest = &self.searched[self.searched.len().saturating_sub(SIGNATURE_BYTES)..];
        self.is_searching() && !latest.contains(&HANDSHAKE)
    }

    /// Whether the search has ended without a find.
    pub fn has_no_tls(&self) -> bool {
        self.is_openvpn() || (self.state == State::NotTls && self.list.is_empty())
    }

    pub fn is_openvpn(&self) -> bool {
        self.state == State::OpenVpn
    }

    /// Whether TLS began, and was followed by something else.
    pub fn is_interrupted(&self) -> bool {
        self.state == State::NotTls && !self.list.is_empty()
    }

    pub fn is_cut(&self) -> bool {
        self.state == State::Cut
    }

    /// Whether the stream so far ends with a whole record.
    pub fn is_between_records(&self) -> bool {
        self.state == State::Header && self.header_bytes == 0
    }

    /// The records of which all bytes have passed.
    pub fn whole(&self) -> &[Record] {
        &self.list[..self.list.len() - usize::from(self.state == State::Body)]
    }

    /// Heap memory in use.
    pub fn footprint(&self) -> usize {
        let hellos: usize = self.hellos.iter().map(|hello| hello.bytes.capacity()).sum();
        let opener = self.opener.as_ref().map_or(0, |opener| opener.footprint());
        hellos + opener + self.searched.capacity() + self.list.capacity() * size_of::<Record>()
    }

    fn search(&mut self, captured: &[u8], missing: usize) {
        if self.searched.is_empty() && beginning::starts_tls(captured) {
            self.state = State::Header;
            // Room for a typical handshake spares the list from growing.
            self.list.reserve(12);
            return self.follow(captured, missing);
        }
        if beginning::is_openvpn(captured, captured.len() + missing) {
            self.state = State::OpenVpn;
            return;
        }
        let from = self.searched.len().saturating_sub(SIGNATURE_BYTES);
        self.searched.extend_from_slice(captured);
        if let Some(at) = beginning::find(&self.searched[from..]).map(|at| from + at) {
            let searched = std::mem::take(&mut self.searched);
            self.position += at as i64;
            self.state = State::Header;
            if let ssl2 @ Some(size) = beginning::ssl2_hello_size(&searched[at..]) {
                let start = self.position;
                self.list.push(Record { kind: HANDSHAKE, span: start..start + size as i64 });
                self.hellos.push(Hello { span: start..start, bytes: Vec::new(), passed: 0, ssl2 });
                self.state = State::Body;
            }
            self.follow(&searched[at..], missing);
        } else if self.searched.len() + missing > SEARCH_BYTES {
            self.searched = Vec::new();
            self.state = State::NotTls;
        } else {
            // Filler keeps the offsets true, and is never part of a version.
            self.searched.resize(self.searched.len() + missing, 0xff);
        }
    }

    fn follow(&mut self, mut captured: &[u8], missing: usize) {
        let end = self.position + (captured.len() + missing) as i64;
        while self.position < end {
            let size = match self.state {
                State::Header => self.read_header(captured),
                State::Body => self.read_body(captured, end),
                _ => return,
            };
            captured = captured.get(size..).unwrap_or_default();
            self.position += size as i64;
        }
    }

    fn read_header(&mut self, captured: &[u8]) -> usize {
        let start = self.position - self.header_bytes as i64;
        let size = captured.len().min(RECORD_HEADER - self.header_bytes);
        self.header[self.header_bytes..][..size].copy_from_slice(&captured[..size]);
        self.header_bytes += size;
        if self.header_bytes == RECORD_HEADER {
            self.header_bytes = 0;
            self.state = match parse_header(&self.header) {
                Some((kind, body)) => {
                    self.list.push(Record { kind, span: start..start + (RECORD_HEADER + body) as i64 });
                    if body == 0 { State::Header } else { State::Body }
                }
                None => State::NotTls,
            };
        } else if size == 0 {
            self.state = State::Cut;
        }
        size
    }

    fn read_body(&mut self, captured: &[u8], end: i64) -> usize {
        let Some(record) = self.list.last() else { return 0 };
        let size = (end.min(record.span.end) - self.position) as usize;
        if end >= record.span.end {
            self.state = State::Header;
        }
        if record.kind == HANDSHAKE {
            let unfinished = |hellos: &[Hello]| hellos.last().is_some_and(|hello| !hello.is_whole());
            let begins_record = self.position == record.span.start + RECORD_HEADER as i64;
            if begins_record && self.hellos.len() < 2 && !unfinished(&self.hellos) {
                let span = record.span.start..self.position;
                self.hellos.push(Hello { span, bytes: Vec::new(), passed: 0, ssl2: None });
            }
            if let Some(hello) = self.hellos.last_mut().filter(|hello| !hello.is_whole()) {
                hello.extend(self.position, &captured[..size.min(captured.len())], size);
            }
        } else if let Some(opener) = &mut self.opener
            && record.kind == ENCRYPTED
            && opener.finished.is_none()
        {
            opener.extend(&captured[..size.min(captured.len())]);
            if self.state == State::Header {
                opener.close(record, self.header);
            }
        }
        size
    }
}
