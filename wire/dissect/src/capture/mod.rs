//! Capture files: pcap and pcapng, plain or compressed, told by their content.

mod ahead;
mod foreign;
mod format;
mod merged;
mod secrets;
mod source;
mod trailer;

use std::io::{self, Read};
use std::net::IpAddr;

use serde::Serialize;

use crate::packet;
use format::{Entry, Format, Record};
pub use merged::Merged;
use source::Source;

const NANOSECONDS: i64 = 1_000_000_000;
const MOST_SENDERS: usize = 16;

/// A captured frame.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// Nanoseconds on the capture's clock.
    pub time: i64,
    /// The `LINKTYPE_` number.
    pub link: u16,
    pub data: &'a [u8],
    /// Bytes that the snap length cut off.
    pub missing: usize,
}

/// What was read from one file.
#[derive(Clone, Default, Serialize)]
pub struct Report {
    pub packets: u64,
    /// Why reading stopped before the end.
    pub damage: Option<String>,
    /// Whether the times come from MoonSniff's trailers.
    pub trailers: bool,
    /// Frames that lacked a trailer where others have one, and so keep the time of their record.
    pub unstamped: u64,
    /// pcapng packets without a time, which are passed over.
    pub untimed: u64,
    /// Blocks of secrets that came after a packet, and that had not been read ahead.
    pub late_secrets: u64,
    /// The first distinct sources of segments and datagrams. Empty unless asked for.
    pub senders: Vec<IpAddr>,
}

/// Reads one file's frames. Damage ends the reading, and is named in the report.
pub struct Reader {
    source: Source,
    format: Format,
    current: Record,
    report: Report,
    for_merge: bool,
    /// The key log that the file has held since this was last taken.
    secrets: Vec<u8>,
    /// So many of the next blocks of secrets have been handed over already.
    secrets_told: u64,
}

impl Reader {
    /// Fails, with words for the user, unless `input` starts like a capture.
    pub fn new(input: impl Read + Send + 'static) -> io::Result<Self> {
        let mut source = Source::new(input)?;
        source.fill(trailer::PROBE_BYTES);
        let (format, header) =
            Format::detect(source.bytes()).map_err(|complaint| match foreign::advice(source.bytes()) {
                Some(advice) => io::Error::new(io::ErrorKind::Unsupported, advice),
                None => io::Error::other(source.failure().unwrap_or(complaint)),
            })?;
        source.consume(header);
        let report =
            Report { trailers: trailer::present(format.clone(), source.bytes()), ..Report::default() };
        let (current, secrets) = (Record::default(), Vec::new());
        Ok(Self { source, format, current, report, for_merge: false, secrets, secrets_told: 0 })
    }

    /// Fills [`Report::senders`], which costs parsing each frame, and keeps no key log.
    pub fn for_merge(self) -> Self {
        Self { for_merge: true, ..self.without_secrets() }
    }

    /// Moves to the next frame and returns its time.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<i64> {
        self.source.consume(std::mem::take(&mut self.current.size));
        while self.report.damage.is_none() {
            match self.format.parse(self.source.bytes()) {
                Ok(Entry::Packet(record)) => return Some(self.accept(record)),
                Ok(Entry::Untimed(size)) => {
                    self.report.untimed += 1;
                    self.source.consume(size);
                }
                Ok(Entry::Secrets(size, log)) => {
                    if self.secrets_told > 0 {
                        self.secrets_told -= 1;
                    } else {
                        self.report.late_secrets += u64::from(self.report.packets > 0);
                        self.secrets.extend([&self.source.bytes()[log], b"\n"].concat());
                    }
                    self.source.consume(size);
                }
                Ok(Entry::Other(size)) => self.source.consume(size),
                Ok(Entry::Needs(size)) if self.source.fill(size) => {}
                Ok(Entry::Needs(_)) => {
                    let cut = (!self.source.bytes().is_empty()).then_some("it ends within a packet");
                    self.report.damage = self.source.failure().or(cut).map(str::to_owned);
                    break;
                }
                Err(damage) => self.report.damage = Some(damage.to_owned()),
            }
        }
        None
    }

    /// The frame that `advance` moved to.
    pub fn frame(&self) -> Frame<'_> {
        self.current.frame(self.source.bytes())
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    #[inline(always)]
    fn accept(&mut self, record: Record) -> i64 {
        self.current = record;
        self.report.packets += 1;
        if self.report.trailers {
            match trailer::time(&self.frame()) {
                Some(time) => {
                    self.current.time = time;
                    self.current.data.end -= trailer::SIZE;
                }
                None => self.report.unstamped += 1,
            }
        }
        if self.for_merge && self.report.senders.len() < MOST_SENDERS {
            self.note_sender();
        }
        self.current.time
    }

    #[inline(never)]
    fn note_sender(&mut self) {
        let sender = packet::ends(&self.frame()).map(|[source, _]| source.ip());
        if let Some(sender) = sender
            && !self.report.senders.contains(&sender)
        {
            self.report.senders.push(sender);
        }
    }
}
