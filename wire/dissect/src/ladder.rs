//! One handshake, packet by packet.

use serde::Serialize;

use crate::handshake::Transcript;
use crate::tcp::{Coverage, Flags, Packet, overlap};
use crate::tls::{self, Record};

/// No one reads more, and a ladder must not outgrow the limits on memory.
pub(crate) const MOST_STEPS: usize = 5000;
const MOST_RECORDS: usize = 16;
const FLAGS: [(u8, &str); 3] = [(Flags::SYN, "SYN"), (Flags::FIN, "FIN"), (Flags::RST, "RST")];

/// A packet.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub time_ns: i64,
    pub from_client: bool,
    pub payload_bytes: u32,
    /// Whether some of the payload had been seen before.
    pub repeats: bool,
    /// The notable flags, and the records of which it has a part.
    pub carries: Vec<&'static str>,
}

/// The packets through Finished, or all if there is none.
pub(crate) fn steps(transcript: &Transcript) -> Vec<Step> {
    let timeline = &transcript.timeline;
    let mut seen = [Coverage::default(), Coverage::default()];
    let count = transcript.end.map_or(usize::MAX, |end| end + 1).min(MOST_STEPS);
    let step = |packet: &Packet| Step {
        time_ns: packet.time,
        from_client: packet.side == timeline.client,
        payload_bytes: packet.size,
        repeats: seen[usize::from(packet.side)].add(packet.span()) < packet.size.into(),
        carries: contents(transcript, packet),
    };
    timeline.packets.iter().take(count).map(step).collect()
}

fn contents(transcript: &Transcript, packet: &Packet) -> Vec<&'static str> {
    let flags = FLAGS.iter().filter(|(flag, _)| packet.flags.has(*flag)).map(|(_, name)| *name);
    let flags = flags.chain((packet.flags.has(Flags::SYN) && packet.flags.has(Flags::ACK)).then_some("ACK"));
    let records = &transcript.records(packet.side).list;
    let records = records[records.partition_point(|record| record.span.end <= packet.offset)..].iter();
    let carried = records.take_while(|record| packet.carries(&record.span)).take(MOST_RECORDS);
    let mut names: Vec<_> =
        flags.chain(carried.map(|record| name(transcript, packet.side, record))).collect();
    names.dedup();
    names
}

fn name(transcript: &Transcript, side: bool, record: &Record) -> &'static str {
    let from_client = side == transcript.timeline.client;
    let is_part_of = |span| !overlap(&record.span, span).is_empty();
    let mut hellos = transcript.records(side).hellos.iter().take(1 + usize::from(transcript.retried));
    let hello = hellos.position(|hello| is_part_of(&hello.span));
    match (record.kind, hello, &transcript.finished) {
        (tls::HANDSHAKE, Some(_), _) if from_client => "ClientHello",
        (tls::HANDSHAKE, Some(0), _) if transcript.retried => "HelloRetryRequest",
        (tls::HANDSHAKE, Some(_), _) => "ServerHello",
        (tls::HANDSHAKE, ..) => "handshake",
        (tls::CHANGE_CIPHER_SPEC, ..) => "ChangeCipherSpec",
        (tls::ALERT, ..) => "alert",
        (_, _, Some(finished)) if from_client && is_part_of(&finished.span) => "Finished",
        _ => "encrypted",
    }
}
