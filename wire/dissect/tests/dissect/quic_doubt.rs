//! Client certificates under loss, without keys: a Finished that may be wrong says so.

use std::ops::Range;

use fastrand::Rng;

use crate::messages::message;
use crate::quic::*;
use crate::quic_script::Level::{Handshake as Secret, Initial, OneRtt};
use crate::quic_script::*;

/// The server's flight has passed at 10 ms. The client's has `size` bytes.
struct Mutual {
    quic: Quic,
    flight: Vec<u8>,
}

impl Mutual {
    fn new(size: usize) -> Self {
        let mut quic = plain(1, 0);
        quic.datagrams.pop();
        Self { quic, flight: [message(11, &vec![0; size - 40]), finished()].concat() }
    }

    /// A part of the flight, with the packets of those levels before and after it.
    fn send(&mut self, time: i64, part: Range<usize>, beside: &[Level]) {
        let frames = crypto(part.start, &self.flight[part]);
        let mut datagram = self.quic.packet(CLIENT, Secret, &frames);
        if beside.contains(&OneRtt) {
            datagram.extend(self.quic.packet(CLIENT, OneRtt, &stream(0, 30, true)));
        }
        if beside.contains(&Initial) {
            let padding = vec![0; 1200_usize.saturating_sub(datagram.len() + 43)];
            datagram.splice(..0, self.quic.packet(CLIENT, Initial, &[ack(0), padding].concat()));
        }
        self.quic.send(time, CLIENT, &datagram);
    }

    fn say(&mut self, time: i64, side: usize) {
        self.quic.say(time, side, OneRtt, &[PING, &[0; 20]].concat());
    }

    /// Whether the rule is right, and whether it says that it may not be.
    fn verdict(&self) -> (bool, bool) {
        let [by_rule, decrypted] = both(&self.quic);
        (by_rule.t_fin == decrypted.t_fin, by_rule.fin_inferred)
    }
}

#[test]
fn a_certificate_beside_an_initial_packet_and_its_repeat_are_not_told_apart() {
    for request_is_seen in [true, false] {
        let mut mutual = Mutual::new(1040);
        mutual.send(20 * MS, 0..1040, &[Initial]);
        if request_is_seen {
            mutual.say(21 * MS, CLIENT);
        }
        mutual.send(80 * MS, 0..1040, &[]);
        mutual.say(90 * MS, SERVER);
        mutual.say(99 * MS, CLIENT);
        assert_eq!(mutual.verdict(), (false, true));
    }
}

#[test]
fn a_repair_is_seen_after_the_server_has_sent_data() {
    let mut mutual = Mutual::new(1200);
    mutual.send(20 * MS, 1150..1200, &[OneRtt]);
    mutual.say(30 * MS, SERVER);
    mutual.send(80 * MS, 0..1150, &[]);
    mutual.say(90 * MS, SERVER);
    assert_eq!(mutual.verdict(), (false, true));
}

#[test]
fn the_rest_of_a_certificate_may_be_shorter_than_finished() {
    let mut mutual = Mutual::new(1160);
    mutual.send(20 * MS, 0..1150, &[]);
    mutual.send(21 * MS, 1150..1160, &[OneRtt]);
    mutual.say(30 * MS, SERVER);
    assert_eq!(mutual.verdict(), (false, true));
}

#[test]
fn without_loss_a_certificate_leaves_no_doubt() {
    let mut mutual = Mutual::new(2800);
    mutual.send(20 * MS, 0..1100, &[Initial]);
    mutual.send(20 * MS + 1, 1100..2250, &[]);
    mutual.send(20 * MS + 2, 2250..2800, &[]);
    mutual.say(21 * MS, CLIENT);
    mutual.say(30 * MS, SERVER);
    assert_eq!(mutual.verdict(), (true, false));
}

#[test]
fn whatever_is_lost_before_the_tap_or_behind_it_no_wrong_time_is_sure() {
    let mut outcomes = [[0; 2]; 2];
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let (size, has_initial, coalesces) = (rng.usize(400..3600), rng.bool(), rng.bool());
        let (mut mutual, mut time) = (Mutual::new(size), 20 * MS);
        let first = size.min(if has_initial { 1100 } else { 1150 });
        let rest = (first..size).step_by(1150).map(|start| start..size.min(start + 1150));
        let mut lacking: Vec<_> = std::iter::once(0..first).chain(rest).collect();
        while !lacking.is_empty() {
            let last = lacking.last().unwrap().clone();
            lacking.retain(|part| {
                let initial = (has_initial && time == 20 * MS).then_some(Initial);
                let data = (coalesces && *part == last && part.len() < 1000).then_some(OneRtt);
                let (passes, arrives) = (rng.u8(..5) > 0, rng.u8(..5) > 0);
                if passes {
                    mutual.send(
                        time,
                        part.clone(),
                        &[initial, data].into_iter().flatten().collect::<Vec<_>>(),
                    );
                }
                time += 1000;
                !(passes && arrives)
            });
            for (side, delay) in [(CLIENT, MS), (SERVER, 10 * MS)] {
                if lacking.is_empty() || rng.bool() {
                    mutual.say(time + delay, side);
                }
            }
            time += 60 * MS;
        }
        let [by_rule, decrypted] = both(&mutual.quic);
        let (is_right, is_flagged) = (by_rule.t_fin == decrypted.t_fin, by_rule.fin_inferred);
        assert!(is_right || is_flagged || by_rule.t_fin.is_none(), "seed {seed}");
        outcomes[usize::from(is_right)][usize::from(is_flagged)] += 1;
    }
    assert!(outcomes[0][1] > 100 && outcomes[1][0] > 400, "{outcomes:?}");
}
