//! Early data (0-RTT): what became of it, and which records are application data amid the handshake.

use super::transcript::from;
use super::{EarlyData, Transcript};
use crate::tcp::Span;
use crate::tls::{self, ClientHello, Record};

#[derive(Default)]
pub struct Early {
    /// None unless the first ClientHello offers it.
    pub fate: Option<EarlyData>,
    /// In the client's stream.
    pub request: Span,
    /// Where the server's Finished ends, if it has accepted. All that follows is data or tickets.
    pub response_from: Option<i64>,
}

impl Early {
    pub fn of(transcript: &Transcript) -> Self {
        let Transcript { first_hello, server_hello, finished, .. } = transcript;
        let is_offered = match transcript.retried {
            true => ClientHello::parse(first_hello).early_data,
            false => transcript.client_hello.early_data,
        };
        if !is_offered {
            return Self::default();
        }
        let sizes = transcript.sizes();
        let records = from(transcript.records(transcript.timeline.client).whole(), first_hello.span.end);
        let unanswered = transcript.reach_before_answer();
        let marker = from(records, unanswered)
            .iter()
            .take_while(|record| finished.as_ref().is_none_or(|it| record.span.end <= it.span.start))
            .find(|record| sizes.is_end_of_early_data(record));
        // A client that pads its records hides EndOfEarlyData, and Finished shows whether it does.
        let is_unpadded = finished.as_ref().is_some_and(|finished| sizes.is_finished(&finished.span));
        let (fate, until) = match (server_hello.resumed, marker) {
            _ if transcript.retried => (EarlyData::Rejected, transcript.last_hello.span.start),
            (Some(true), Some(marker)) => (EarlyData::Accepted, marker.span.start),
            (Some(false), _) => (EarlyData::Rejected, unanswered),
            _ if is_unpadded => (EarlyData::Rejected, unanswered),
            _ => (EarlyData::Offered, unanswered),
        };
        let mut early = records.iter().filter(|it| it.kind == tls::ENCRYPTED && it.span.start < until);
        let first = early.next();
        let flight = transcript.records(!transcript.timeline.client).list.as_slice();
        Self {
            fate: Some(fate),
            request: first
                .map_or(0..0, |first| first.span.start..early.next_back().unwrap_or(first).span.end),
            response_from: sizes.resumed_flight_end(flight).filter(|_| fate == EarlyData::Accepted),
        }
    }
}

/// An early response without the session tickets around it. Those that follow it come an RTT later.
pub fn without_tickets<'a>(transcript: &Transcript, records: &'a [Record]) -> &'a [Record] {
    let (sizes, ticket_bytes) = (transcript.sizes(), transcript.client_hello.ticket_bytes);
    let is_page = |record: &Record| !ticket_bytes.is_some_and(|bytes| sizes.has_tickets(record, bytes));
    // A page may happen to have a ticket's size.
    let (first, last) = (records.iter().position(is_page), records.iter().rposition(is_page));
    records.get(first.unwrap_or(0)..=last.unwrap_or(0)).unwrap_or_default()
}
