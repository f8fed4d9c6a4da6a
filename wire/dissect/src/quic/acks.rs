//! The acknowledgements that one side sent, and how quickly.

use foldhash::HashMap;

use super::header::Kind;
use super::transcript::Transcript;
use super::{CLIENT, SERVER};
use crate::tcp::Coverage;

const KINDS: [Kind; 2] = [Kind::Initial, Kind::Handshake];

pub struct Acks {
    /// The numbers of the other side's Initial packets, and of its Handshake packets.
    numbers: [Coverage; 2],
    /// The shortest time from a datagram passing the tap to this side's reaction passing it.
    /// Computing can only lengthen it.
    pub turnaround: i64,
}

impl Acks {
    /// None if `side` shows no reaction, or one that is stamped before its cause.
    pub fn of(transcript: &Transcript, side: usize) -> Option<Self> {
        let mut numbers: [Coverage; 2] = Default::default();
        for (numbers, kind) in numbers.iter_mut().zip(KINDS) {
            for range in transcript.contents(side, kind).flat_map(|(_, content)| &content.acknowledged) {
                numbers.add(range.clone());
            }
        }
        let reactions = KINDS.map(|kind| quickest_ack(transcript, side, kind));
        // The first acknowledgements can include computing, or come late for a loss.
        let turnaround = reactions.into_iter().chain([reply_to_flight(transcript, side)]).flatten().min()?;
        (turnaround >= 0).then_some(Self { numbers, turnaround })
    }

    pub fn cover(&self, kind: Kind, number: i64) -> bool {
        self.numbers[usize::from(kind == Kind::Handshake)].contains(&(number..number + 1))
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
