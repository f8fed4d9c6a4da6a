//! The ladder of a QUIC connection.

use super::acks::Acks;
use super::header::Kind;
use super::phases::{Finder, Phase};
use super::row::novelty;
use super::transcript::Transcript;
use super::waits::Sender;
use super::{CLIENT, LEVELS, Packet, SERVER, Sent};
use crate::ladder::{Ladder, MOST_STEPS, Stall, Step, Turn};
use crate::tcp::{Coverage, Span};

const MOST_PACKETS: usize = 16;
/// Some libraries begin to count at 0, some at 1, and some at random.
const FIRST_NUMBERS: Span = 0..8;

pub fn ladder(transcript: &Transcript) -> Ladder {
    let [(by_client, client), (by_server, server)] =
        [CLIENT, SERVER].map(|side| Acks::with_data(transcript, side));
    let acks = [by_client, by_server];
    let finder = Finder { transcript, acks: &acks };
    let turns = |phases: Vec<Phase>| {
        let sent = phases.into_iter().filter(|(_, parts)| !parts.is_empty());
        sent.filter_map(|(role, parts)| Turn::of(role, Sender::new(transcript, &acks, &parts).parts()))
            .collect()
    };
    let mut ladder = Ladder {
        steps: steps(transcript, &acks),
        to_finished: turns(finder.to_finished()),
        to_last_byte: turns(finder.to_last_byte()),
        turnarounds_ns: [client, server],
        stall: None,
    };
    for side in [CLIENT, SERVER].into_iter().filter(|side| !transcript.has_missed(*side)) {
        count_unseen(&mut ladder, transcript, side);
    }
    ladder.stall = stall(transcript, &acks, ladder.turns()).filter(|_| transcript.shows_failure());
    ladder
}

fn steps(transcript: &Transcript, acks: &[Acks; 2]) -> Vec<Step> {
    let datagrams = novelty(transcript.connection.sent.iter().enumerate().take(MOST_STEPS)).enumerate();
    let mut data = [Coverage::default(), Coverage::default()];
    let step = |(moment, (sent, mut repeats, _)): (usize, (&Sent, bool, i64))| {
        let names = sent.packets.iter().take(MOST_PACKETS).map(|it| name(transcript, moment, sent.side, it));
        let mut carries: Vec<_> = names.collect();
        carries.dedup();
        for span in sent.of_kind(Kind::OneRtt).flat_map(Packet::spans) {
            repeats |= data[sent.side].add(span.clone()) < span.end - span.start;
        }
        Step {
            time_ns: sent.time,
            from_client: sent.side == CLIENT,
            payload_bytes: sent.size,
            ip_bytes: sent.ip_bytes,
            repeats,
            unseen: None,
            unacknowledged: sent.packets.iter().any(|packet| acks[1 - sent.side].skip(packet)),
            carries,
        }
    };
    datagrams.map(step).collect()
}

/// Each level has a counter of its own, except in libraries that never use a number twice.
fn count_unseen(ladder: &mut Ladder, transcript: &Transcript, side: usize) {
    let levels = LEVELS.map(|kind| {
        let numbers = transcript.contents(side, kind).map(|(at, it)| (at, it.number..it.number + 1));
        numbers.collect::<Vec<_>>()
    });
    let (mut all, mut seen) = (levels.concat(), Coverage::default());
    all.sort_by_key(|(moment, numbers)| (*moment, numbers.start));
    let is_shared = all.iter().filter(|(_, numbers)| seen.add(numbers.clone()) == 0).count() == 0;
    // What cannot be read may have taken the numbers between.
    let sealed = transcript.sent_by(side).find(|(_, sent)| sent.packets.iter().any(Packet::is_sealed));
    let sealed = sealed.filter(|_| is_shared).map_or(usize::MAX, |(moment, _)| moment);
    let counts_from_0 = seen.contains(&(0..1));
    for mut numbered in if is_shared { vec![all] } else { levels.to_vec() } {
        numbered.retain(|(moment, _)| *moment <= sealed);
        let first = numbered.first().map(|(moment, numbers)| (*moment, numbers.start));
        if let Some((moment, _)) =
            first.filter(|(_, number)| FIRST_NUMBERS.contains(number) && (*number != 1 || counts_from_0))
        {
            numbered.insert(0, (moment, -1..0));
        }
        ladder.count_unseen(&numbered);
    }
}

/// The first datagram of the last turn whose bytes the peer did not acknowledge, or else the turn's last.
fn stall(transcript: &Transcript, acks: &[Acks; 2], turns: &[Turn]) -> Option<Stall> {
    let parts = &turns.last()?.parts;
    let datagram = |step: usize| &transcript.connection.sent[step];
    let side = datagram(parts[0].step).side;
    let mut delivered: [Coverage; 3] = Default::default();
    let packets = transcript.sent_by(side).flat_map(|(_, sent)| &sent.packets);
    for packet in packets.filter(|packet| acks[1 - side].cover(packet)) {
        packet.spans().for_each(|span| _ = delivered[packet.level()].add(span));
    }
    let spans =
        |step: usize| datagram(step).packets.iter().flat_map(|it| it.spans().map(|span| (it.level(), span)));
    let is_pending = |step: &usize| spans(*step).any(|(level, span)| !delivered[level].contains(&span));
    let pending = parts.iter().map(|part| part.step).find(is_pending);
    let step = pending.unwrap_or(parts[parts.len() - 1].step);
    let first = spans(step).next();
    let has_it = |other: usize| {
        let mut its = spans(other);
        first
            .as_ref()
            .is_some_and(|first| its.any(|(level, span)| level == first.0 && span.contains(&first.1.start)))
    };
    let is_readable =
        |side| transcript.sent_by(side).all(|(_, sent)| !sent.packets.iter().any(Packet::is_sealed));
    Some(Stall {
        step,
        copies: (parts.iter().filter(|part| has_it(part.step)).count() as u32).max(1),
        acknowledged: (is_readable(CLIENT) && is_readable(SERVER)).then_some(pending.is_none()),
        missing_bytes: [CLIENT, SERVER].map(|side| missing_bytes(transcript, side)),
    })
}

/// Of the first gap in what `side` sent.
fn missing_bytes(transcript: &Transcript, side: usize) -> i64 {
    let gap = |kind| {
        let spans = || transcript.packets(side, kind).flat_map(|(_, packet)| packet.spans());
        let mut seen = Coverage::default();
        spans().for_each(|span| _ = seen.add(span));
        let reach = seen.reach_from(0);
        spans().map(|span| span.start - reach).filter(|bytes| *bytes > 0).min()
    };
    LEVELS.into_iter().find_map(gap).unwrap_or(0)
}

fn name(transcript: &Transcript, moment: usize, side: usize, packet: &Packet) -> &'static str {
    let is_retry = transcript.retry.as_ref().is_some_and(|(span, _)| packet.carries(span));
    match (packet.kind, &packet.content) {
        (_, Some(content)) if content.closes => "CONNECTION_CLOSE",
        (Kind::Initial | Kind::Handshake, Some(it)) if it.crypto.is_empty() && it.acknowledged.is_empty() => {
            "probe"
        }
        (Kind::Initial, Some(content)) if content.crypto.is_empty() => "Initial ACK",
        (Kind::Initial, Some(_)) if side == CLIENT => "ClientHello",
        (Kind::Initial, Some(_)) if is_retry => "HelloRetryRequest",
        (Kind::Initial, Some(_)) => "ServerHello",
        (Kind::Handshake, Some(content)) if content.crypto.is_empty() => "Handshake ACK",
        (Kind::Handshake, _) if transcript.end() == Some(moment) => "Finished",
        (Kind::OneRtt, Some(content)) if !content.stream.is_empty() => ["request", "response"][side],
        (kind, _) => kind.name(),
    }
}
