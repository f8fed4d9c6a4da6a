//! A handshake's flights, and how often it waited for the peer.

use super::Transcript;
use super::transcript::from;
use crate::flight::Flight;
use crate::tcp::{Acks, Packet, Sender, Span};
use crate::tls;

pub const ETHERNET_MSS: u32 = 1460;
const SMALLEST_MSS: u32 = 536;

#[derive(Default)]
pub struct Rounds {
    pub flights: Vec<Flight>,
    pub round_trips: Option<u32>,
}

impl Rounds {
    pub fn of(transcript: &Transcript) -> Self {
        let waits = waits(transcript);
        let packets = window(transcript).map(|(moment, packet)| {
            let from_client = packet.side == transcript.timeline.client;
            let waited = waits.as_ref().is_some_and(|waits| waits.binary_search(&moment).is_ok());
            let data_bytes = transcript.data_in(packet).count() as u32;
            (Flight::of_packet(from_client, packet.time, packet.ip_bytes.saturating_sub(data_bytes)), waited)
        });
        // Each ClientHello waits for its answer.
        let answers = 1 + u32::from(transcript.retried);
        Self { flights: Flight::join(packets), round_trips: waits.map(|waits| answers + waits.len() as u32) }
    }
}

/// Those with handshake bytes, from the ClientHello through Finished, or to the end if there is none.
fn window<'a>(transcript: &'a Transcript) -> impl Iterator<Item = (usize, &'a Packet)> {
    let packets = transcript.timeline.packets.iter().enumerate();
    let through_end = packets.take(transcript.end.map_or(usize::MAX, |end| end + 1));
    through_end.skip(transcript.begin).filter(|(_, packet)| packet.size > 0 && !transcript.is_data(packet))
}

/// The moments at which a side went on after waiting for an ACK, in order. None if the capture cannot tell.
fn waits(transcript: &Transcript) -> Option<Vec<usize>> {
    let Transcript { timeline, connection, first_hello, last_hello, .. } = transcript;
    let (client, server) = (timeline.client, !timeline.client);
    let (answer, end) = (transcript.answer?, transcript.end?);
    let in_order = timeline.all_seen(client, &last_hello.span)? < answer && answer < end;
    if !in_order || transcript.has_missed(client, end) || transcript.has_missed(server, end) {
        return None;
    }
    let acks_by = |side: bool| Acks::of(timeline, side, connection.stream(!side));
    let (by_client, by_server) = (acks_by(client)?, acks_by(server)?);
    let waits_in = |side, span: Span| {
        let (own, peers) = if side == client { (&by_client, &by_server) } else { (&by_server, &by_client) };
        let packets =
            || window(transcript).filter(|(_, packet)| packet.side == side && packet.carries(&span));
        sender(transcript, side, packets, own, peers).waits()
    };

    let mut waits = waits_in(client, first_hello.span.clone())?;
    let replies = &transcript.records(server).hellos;
    if transcript.retried {
        waits.extend(waits_in(server, replies.first()?.span.clone())?);
        waits.extend(waits_in(client, last_hello.span.clone())?);
    }
    let last_flight = last_flight(transcript)?;
    // The server's Finished is hidden, but the client has acknowledged it when its own last flight begins.
    let (begins, _) = timeline.sent_by(client).find(|(_, packet)| packet.carries(&last_flight))?;
    let acknowledged = by_client.list.iter().find(|ack| ack.moment >= begins)?.reach;
    let needed = transcript.early_data.response_from.unwrap_or(acknowledged);
    waits.extend(waits_in(server, replies.get(usize::from(transcript.retried))?.span.start..needed)?);
    waits.extend(waits_in(client, last_flight)?);
    waits.sort_unstable();
    Some(waits)
}

/// `side`, while it sends `packets`. The acknowledgements are those that it sent, and those that its peer did.
pub(super) fn sender<'a, Packets: Iterator<Item = (usize, &'a Packet)>>(
    transcript: &Transcript,
    side: bool,
    packets: impl Fn() -> Packets,
    own: &Acks,
    peers: &'a Acks,
) -> Sender<'a> {
    let full_size = full_size(transcript.connection.mss, packets().map(|(_, packet)| packet));
    let records = &transcript.records(side).list;
    let ends_record = |offset| records.binary_search_by_key(&offset, |record| record.span.end).is_ok();
    Sender::new(packets(), full_size, ends_record, peers, own.turnaround)
}

/// The client's records that answer the server's Finished.
pub(super) fn last_flight(transcript: &Transcript) -> Option<Span> {
    let finished = &transcript.finished.as_ref()?.span;
    let since = transcript.last_hello.span.end.max(transcript.early_data.request.end);
    let records = from(&transcript.records(transcript.timeline.client).list, since);
    Some(records.iter().find(|record| record.kind == tls::ENCRYPTED)?.span.start..finished.end)
}

/// How much payload fills a segment. Without an announced size, the largest of `packets` that fits Ethernet tells.
fn full_size<'a>(mss: Option<u16>, packets: impl Iterator<Item = &'a Packet>) -> impl Fn(&Packet) -> u32 {
    let with_options = packets.map(|packet| packet.size.saturating_add(packet.option_bytes.into()));
    let largest = with_options.filter(|size| (SMALLEST_MSS..=ETHERNET_MSS).contains(size)).max();
    let mss = mss.map(u32::from).or(largest).unwrap_or(ETHERNET_MSS);
    move |packet| mss.saturating_sub(packet.option_bytes.into())
}
