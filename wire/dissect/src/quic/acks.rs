//! The acknowledgements that one side sent, and how quickly.

use foldhash::HashMap;

use super::header::Kind;
use super::transcript::Transcript;
use super::{CLIENT, LEVELS, Packet, SERVER};
use crate::tcp::Coverage;

pub struct Acks {
    /// The numbers of the other side's packets, and where they end, by level.
    numbers: [(Coverage, i64); 3],
    /// The shortest time from a datagram passing the tap to this side's reaction passing it.
    /// Computing can only lengthen it.
    pub turnaround: i64,
}

impl Acks {
    /// Those of the handshake. None if `side` shows no reaction, or one that is stamped before its cause.
    pub fn of(transcript: &Transcript, side: usize) -> Option<Self> {
        let (acks, turnaround) = Self::read(transcript, side, &LEVELS[..2]);
        turnaround.map(|_| acks)
    }

    /// Those in 1-RTT packets too, and the turnaround if there is one. Otherwise it counts as 0.
    pub fn with_data(transcript: &Transcript, side: usize) -> (Self, Option<i64>) {
        Self::read(transcript, side, &LEVELS)
    }

    fn read(transcript: &Transcript, side: usize, kinds: &[Kind]) -> (Self, Option<i64>) {
        let mut numbers: [(Coverage, i64); 3] = Default::default();
        for ((numbers, end), &kind) in numbers.iter_mut().zip(kinds) {
            for range in transcript.contents(side, kind).flat_map(|(_, content)| &content.acknowledged) {
                numbers.add(range.clone());
                *end = range.end.max(*end);
            }
        }
        let reactions = kinds.iter().map(|&kind| quickest_ack(transcript, side, kind));
        // The first acknowledgements can include computing, or come late for a loss. What follows a flight
        // may have crossed it, so acknowledgements of 1-RTT packets tell more.
        let is_acknowledged = numbers[2].1 > 0;
        let reply = reply_to_flight(transcript, side).filter(|_| !is_acknowledged);
        let turnaround = reactions.chain([reply]).flatten().min();
        let turnaround = turnaround.filter(|time| *time >= 0);
        (Self { numbers, turnaround: turnaround.unwrap_or(0) }, turnaround)
    }

    pub fn cover(&self, packet: &Packet) -> bool {
        let (numbers, _) = &self.numbers[packet.level()];
        packet.content.as_ref().is_some_and(|content| numbers.contains(&(content.number..content.number + 1)))
    }

    /// Whether they leave out `packet`, which has data, and go on to a later one.
    pub fn skip(&self, packet: &Packet) -> bool {
        let (_, end) = self.numbers[packet.level()];
        let is_passed = packet.content.as_ref().is_some_and(|content| content.number < end);
        is_passed && packet.spans().next().is_some() && !self.cover(packet)
    }
}

/// From the highest packet that an acknowledgement names to that acknowledgement.
fn quickest_ack(transcript: &Transcript, side: usize, kind: Kind) -> Option<i64> {
    let timed = |side| transcript.contents(side, kind).map(|(at, content)| (transcript.time(at), content));
    let passed: HashMap<_, _> = timed(1 - side).map(|(time, content)| (content.number, time)).collect();
    timed(side)
        .filter_map(|(time, content)| Some(time - passed.get(&(content.acknowledged.first()?.end - 1))?))
        .min()
}

/// From the end of the other side's last flight to the reply of `side`.
fn reply_to_flight(transcript: &Transcript, side: usize) -> Option<i64> {
    let flight = transcript.last_flight?;
    let mut from_server = transcript.sent_by(SERVER);
    let (end, reply) = if side == CLIENT {
        let earlier = from_server.take_while(|(moment, _)| *moment < flight.begin);
        let parts =
            earlier.filter(|(_, sent)| sent.packets.iter().any(|packet| packet.may_have_handshake_data()));
        (parts.last()?.0, flight.begin)
    } else if transcript.early_data.is_some() {
        // What follows Finished may be the response to early data.
        return None;
    } else {
        (flight.end, from_server.find(|(moment, _)| *moment > flight.end)?.0)
    };
    Some(transcript.time(reply) - transcript.time(end))
}
