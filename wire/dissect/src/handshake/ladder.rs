//! The ladder of a TCP connection.

use super::Transcript;
use super::rounds::{ETHERNET_MSS, last_flight, sender};
use crate::ladder::{Ladder, MOST_STEPS, Part, Reason, Role, Stall, Step, Turn};
use crate::tcp::{Acks, Coverage, Flags, Packet, Span, overlap};
use crate::tls::{self, Record};

const MOST_RECORDS: usize = 16;
const FLAGS: [(u8, &str); 3] = [(Flags::SYN, "SYN"), (Flags::FIN, "FIN"), (Flags::RST, "RST")];

pub fn ladder(transcript: &Transcript) -> Ladder {
    let client = transcript.timeline.client;
    let finder = Finder::new(transcript);
    let (to_finished, to_last_byte) = finder.turns();
    let turnarounds_ns = [client, !client].map(|side| finder.turnarounds[usize::from(side)]);
    let mut ladder = Ladder { steps: finder.steps(), to_finished, to_last_byte, turnarounds_ns, stall: None };
    for side in [client, !client] {
        ladder.count_unseen(&finder.numbered(side));
    }
    ladder.stall = finder.stall(ladder.turns()).filter(|_| transcript.shows_failure());
    ladder
}

/// Its arrays go by `side`.
struct Finder<'a> {
    transcript: &'a Transcript<'a>,
    packets: &'a [Packet],
    /// Whether each packet has any that was seen before, and whether it has nothing else.
    repeats: Vec<(bool, bool)>,
    /// Those that each side sent.
    acks: [Acks; 2],
    turnarounds: [Option<i64>; 2],
    request: Option<Span>,
    response: Option<Span>,
}

impl<'a> Finder<'a> {
    fn new(transcript: &'a Transcript<'a>) -> Self {
        let Transcript { timeline, connection, .. } = transcript;
        let packets = &timeline.packets[..timeline.packets.len().min(MOST_STEPS)];
        let mut seen = [Coverage::default(), Coverage::default()];
        let repeats = packets.iter().map(|packet| {
            let room = room(packet);
            let (size, new) = (room.end - room.start, seen[usize::from(packet.side)].add(room));
            (new < size, new == 0 && size > 0)
        });
        let mut finder = Self {
            transcript,
            packets,
            repeats: repeats.collect(),
            acks: [false, true].map(|side| Acks::read(timeline, side, connection.stream(!side)).0),
            turnarounds: [None; 2],
            request: transcript.request(),
            response: transcript.response_span(),
        };
        finder.turnarounds = [false, true].map(|side| finder.turnaround(side));
        for (acks, turnaround) in finder.acks.iter_mut().zip(finder.turnarounds) {
            acks.turnaround = turnaround.unwrap_or(0);
        }
        finder
    }

    fn sent_by(&self, side: bool) -> impl Iterator<Item = (usize, &'a Packet)> + use<'a> {
        self.packets.iter().enumerate().filter(move |(_, packet)| packet.side == side)
    }

    /// When the peer first acknowledged all of `packet`.
    fn acknowledged_at(&self, packet: &Packet) -> Option<i64> {
        Some(self.acks[usize::from(!packet.side)].covering(room(packet).end - 1)?.time)
    }

    /// From first copies only, since the ACK that follows a repeat may answer the original.
    fn turnaround(&self, side: bool) -> Option<i64> {
        let firsts =
            self.sent_by(!side).filter(|(at, packet)| !room(packet).is_empty() && !self.repeats[*at].0);
        let times = firsts.filter_map(|(_, packet)| Some(self.acknowledged_at(packet)? - packet.time));
        times.filter(|time| *time >= 0).min()
    }

    /// Whether the peer had the packet's bytes already, since its ACK for them was under way.
    fn is_needless(&self, moment: usize) -> bool {
        let packet = &self.packets[moment];
        let lead = self.acks[usize::from(!packet.side)].turnaround / 2;
        self.repeats[moment].1 && self.acknowledged_at(packet).is_some_and(|time| time - packet.time <= lead)
    }

    fn steps(&self) -> Vec<Step> {
        let mut steps: Vec<_> = (self.packets.iter().zip(&self.repeats))
            .map(|(packet, (repeats, _))| Step {
                time_ns: packet.time,
                from_client: packet.side == self.transcript.timeline.client,
                payload_bytes: packet.size,
                ip_bytes: packet.ip_bytes,
                repeats: *repeats,
                unseen: None,
                unacknowledged: false,
                carries: self.contents(packet),
            })
            .collect();
        let mut needed_again = [Coverage::default(), Coverage::default()];
        for (moment, packet) in self.packets.iter().enumerate().rev() {
            let (again, room) = (&mut needed_again[usize::from(packet.side)], room(packet));
            let is_repeated = !room.is_empty() && again.contains(&room);
            steps[moment].unacknowledged =
                is_repeated || (self.repeats[moment].1 && self.acknowledged_at(packet).is_none());
            if self.repeats[moment].1 && !self.is_needless(moment) {
                again.add(room);
            }
        }
        steps
    }

    /// The IP identifications of `side`, if it counts the connection's packets with them, as Linux does.
    fn numbered(&self, side: bool) -> Vec<(usize, Span)> {
        let mss = self.transcript.connection.mss.map_or(ETHERNET_MSS, u32::from);
        // What a listening or a closed socket sends is not counted.
        let is_counted = |packet: &Packet| match packet.flags {
            flags if flags.has(Flags::SYN) => !flags.has(Flags::ACK),
            flags => !flags.has(Flags::RST),
        };
        let mut numbered: Vec<(usize, Span)> = Vec::new();
        let (mut in_sequence, mut astray) = (0, 0);
        for (moment, packet) in self.sent_by(side).filter(|(_, packet)| is_counted(packet)) {
            let next = numbered.last().map_or(packet.id.into(), |(_, numbers)| numbers.end);
            let jump = packet.id.wrapping_sub(next as u8) as i8;
            in_sequence += usize::from(jump == 0);
            astray += usize::from(jump.unsigned_abs() > 16);
            let segments = packet.size.div_ceil(mss.saturating_sub(packet.option_bytes.into()).max(1));
            numbered
                .push((moment, next + i64::from(jump)..next + i64::from(jump) + i64::from(segments.max(1))));
        }
        let is_counter = in_sequence > 1 && 2 * in_sequence >= numbered.len() && astray < in_sequence / 2 + 1;
        let has_missed = self.transcript.has_missed(side, self.transcript.end.unwrap_or(usize::MAX));
        if is_counter && !has_missed { numbered } else { Vec::new() }
    }

    /// To Finished, and to the response's last byte.
    fn turns(&self) -> (Vec<Turn>, Vec<Turn>) {
        let transcript @ Transcript { timeline, first_hello, last_hello, early_data, .. } = self.transcript;
        let (client, server) = (timeline.client, !timeline.client);
        let replies = &transcript.records(server).hellos;
        let mut greeting = Vec::new();
        if let Some(request) = replies.first().filter(|_| transcript.retried) {
            greeting.push((Role::Refused, client, first_hello.span.clone()));
            greeting.push((Role::Refused, server, request.span.clone()));
        }
        if !transcript.retried || last_hello.span != first_hello.span {
            greeting.push((Role::Data, client, last_hello.span.start..self.end_of_hello()));
        }
        let Some(reply) = replies.get(usize::from(transcript.retried)).map(|reply| reply.span.start) else {
            return (self.chain(&greeting, [], None), Vec::new());
        };
        let Some(flight) = last_flight(transcript) else {
            let is_tls13 = transcript.version.is_none_or(|version| version.is_tls13());
            let answer = (Role::Data, server, reply..self.before_alert(server));
            let begun = self.begun_flight().filter(|_| is_tls13).map(|span| (Role::Data, client, span));
            return (self.chain(&greeting, [answer].into_iter().chain(begun), None), Vec::new());
        };
        // The server's Finished is hidden, but the client has acknowledged it when its own last flight begins.
        let begins = self.sent_by(client).find(|(_, packet)| packet.carries(&flight)).map_or(0, |(at, _)| at);
        let acknowledged = self.acks[usize::from(client)].list.iter().find(|ack| ack.moment >= begins);
        let reach = acknowledged.map(|ack| ack.reach).filter(|reach| *reach > reply);
        let answer = (Role::Data, server, reply..early_data.response_from.or(reach).unwrap_or(i64::MAX));
        let to_finished =
            self.chain(&greeting, [answer.clone(), (Role::Data, client, flight.clone())], transcript.end);
        let last_byte = transcript.response().and_then(|(_, last)| last);
        let rest = match (&self.request, &self.response) {
            (_, Some(response)) if early_data.response_from.is_some() && !early_data.request.is_empty() => {
                vec![(Role::Data, server, reply..response.end)]
            }
            (Some(request), response) => [answer, (Role::Data, client, flight.start..request.end)]
                .into_iter()
                .chain(response.clone().map(|response| (Role::Data, server, response)))
                .collect(),
            _ => return (to_finished, Vec::new()),
        };
        (to_finished, self.chain(&greeting, rest, last_byte))
    }

    /// A hello that lacks a part may go on in segments behind the gap.
    fn end_of_hello(&self) -> i64 {
        let Transcript { last_hello, timeline, .. } = self.transcript;
        if last_hello.is_whole() { last_hello.span.end } else { self.before_alert(timeline.client) }
    }

    /// Where the alert begins with which `side` gave up.
    fn before_alert(&self, side: bool) -> i64 {
        let last = self.transcript.records(side).list.last();
        last.filter(|record| self.is_alert(record)).map_or(i64::MAX, |record| record.span.start)
    }

    fn is_alert(&self, record: &Record) -> bool {
        record.kind == tls::ALERT
            || (record.kind == tls::ENCRYPTED && self.transcript.sizes().is_alert(record))
    }

    /// The client's last flight, if it has no Finished.
    fn begun_flight(&self) -> Option<Span> {
        let (client, since) = (self.transcript.timeline.client, self.transcript.reach_before_answer());
        let mut records = self.transcript.records(client).list.iter();
        let first = records.find(|record| record.kind == tls::ENCRYPTED && record.span.start >= since)?;
        Some(first.span.start..self.before_alert(client))
    }

    /// Each turn ends where the next begins, and the last one at `end`.
    fn chain(
        &self,
        greeting: &[(Role, bool, Span)],
        rest: impl IntoIterator<Item = (Role, bool, Span)>,
        end: Option<usize>,
    ) -> Vec<Turn> {
        let spans: Vec<_> = greeting.iter().cloned().chain(rest).collect();
        let (mut turns, mut until) = (Vec::new(), end.map_or(usize::MAX, |end| end + 1));
        for (role, side, span) in spans.into_iter().rev() {
            let packets = (self.sent_by(side))
                .filter(|(at, packet)| *at < until && packet.carries(&span) && !self.is_needless(*at));
            let (own, peers) = (&self.acks[usize::from(side)], &self.acks[usize::from(!side)]);
            let packets: Vec<_> = packets.collect();
            let parts = sender(self.transcript, side, || packets.iter().copied(), own, peers).parts();
            turns.extend(Turn::of(role, parts).inspect(|turn| until = turn.parts[0].step));
        }
        // Another protocol may come first, as with STARTTLS.
        if let Some(hello) = turns.last_mut()
            && self.packets[..until].iter().any(|packet| packet.size > 0)
        {
            hello.parts[0].reason = Reason::Unknown;
        }
        let client = self.transcript.timeline.client;
        for side in [!client, client] {
            let syns = (self.sent_by(side))
                .filter(|(at, packet)| *at < until && packet.flags.has(Flags::SYN) && !self.is_needless(*at));
            let parts = syns.map(|(step, _)| {
                let advances = !self.repeats[step].0;
                Part {
                    step,
                    reason: if advances { Reason::Burst } else { Reason::Repair },
                    advances,
                    limited: false,
                }
            });
            turns.extend(Turn::of(Role::Connect, parts).inspect(|turn| until = turn.parts[0].step));
        }
        turns.reverse();
        turns
    }

    /// The first packet of the last turn that the peer did not acknowledge, or else the last one that it did.
    fn stall(&self, turns: &[Turn]) -> Option<Stall> {
        let parts = turns.last()?.parts.iter().map(|part| (part.step, &self.packets[part.step]));
        let mut in_order: Vec<_> = parts.collect();
        in_order.sort_by_key(|(step, packet)| (packet.offset, *step));
        let side = in_order[0].1.side;
        let lost = in_order.iter().position(|(_, packet)| self.acknowledged_at(packet).is_none());
        // Behind a gap, the peer may well have a packet that it cannot acknowledge.
        let follows_gap = |at: usize| at > 0 && in_order[at - 1].1.span().end < in_order[at].1.offset;
        let at = lost.map_or(in_order.len() - 1, |at| at - usize::from(follows_gap(at)));
        let first_byte = in_order[at].1.offset..in_order[at].1.offset + 1;
        let mut copies = self.sent_by(side).filter(|(_, packet)| packet.carries(&first_byte));
        let (step, packet) = copies.next().unwrap_or(in_order[at]);
        let Transcript { connection, timeline, .. } = self.transcript;
        Some(Stall {
            step,
            copies: 1 + copies.count() as u32,
            acknowledged: Some(self.acknowledged_at(packet).is_some()),
            missing_bytes: [timeline.client, !timeline.client]
                .map(|side| connection.stream(side).missing_bytes()),
        })
    }

    fn contents(&self, packet: &Packet) -> Vec<&'static str> {
        let flags = FLAGS.iter().filter(|(flag, _)| packet.flags.has(*flag)).map(|(_, name)| *name);
        let flags =
            flags.chain((packet.flags.has(Flags::SYN) && packet.flags.has(Flags::ACK)).then_some("ACK"));
        let records = &self.transcript.records(packet.side).list;
        let records = records[records.partition_point(|record| record.span.end <= packet.offset)..].iter();
        let carried = records.take_while(|record| packet.carries(&record.span)).take(MOST_RECORDS);
        let mut names: Vec<_> = flags.chain(carried.map(|record| self.name(packet.side, record))).collect();
        names.dedup();
        names
    }

    fn name(&self, side: bool, record: &Record) -> &'static str {
        let transcript = self.transcript;
        let from_client = side == transcript.timeline.client;
        let is_part_of = |span: &Span| !overlap(&record.span, span).is_empty();
        let mut hellos = transcript.records(side).hellos.iter().take(1 + usize::from(transcript.retried));
        let hello = hellos.position(|hello| is_part_of(&hello.span));
        let is_finished = transcript.finished.as_ref().is_some_and(|finished| is_part_of(&finished.span));
        let data = if from_client { &self.request } else { &self.response };
        match (record.kind, hello, from_client) {
            (tls::HANDSHAKE, Some(_), true) => "ClientHello",
            (tls::HANDSHAKE, Some(0), _) if transcript.retried => "HelloRetryRequest",
            (tls::HANDSHAKE, Some(_), _) => "ServerHello",
            (tls::HANDSHAKE, ..) => "handshake",
            (tls::CHANGE_CIPHER_SPEC, ..) => "ChangeCipherSpec",
            (.., true) if is_finished => "Finished",
            (.., true) if is_part_of(&transcript.early_data.request) => "early data",
            (.., true) if data.as_ref().is_some_and(is_part_of) => "request",
            _ if data.as_ref().is_some_and(is_part_of) => "response",
            (tls::ALERT, ..) => "alert",
            _ if record.span.start == self.before_alert(side) => "alert",
            _ => "encrypted",
        }
    }
}

/// Its sequence numbers, of which a SYN takes one.
fn room(packet: &Packet) -> Span {
    packet.offset - i64::from(packet.flags.has(Flags::SYN))..packet.span().end
}
