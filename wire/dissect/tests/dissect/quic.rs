//! QUIC: the three times, with and without keys, under reordering, loss and coalescing.

use fastrand::Rng;
use pqtap_dissect::{Handshake, Limits, Skip, Status};

use crate::messages::{GROUP, client_hello_message, hello_retry_request, message, server_hello};
use crate::quic_script::Level::{Handshake as Secret, Initial, OneRtt};
use crate::quic_script::*;
use crate::script::only;

pub const MS: i64 = 1_000_000;

pub fn hello() -> Vec<u8> {
    client_hello_message(1216, &[])
}

pub fn reply() -> Vec<u8> {
    server_hello(1120)[5..].to_vec()
}

pub fn finished() -> Vec<u8> {
    message(20, &[1; 32])
}

/// Frames in a datagram of 1,200 bytes.
pub fn say_full(quic: &mut Quic, time: i64, side: usize, level: Level, frames: &[u8]) {
    let header = 7 + quic.ids[0].len().max(5) + 4 + usize::from(level == Initial) * (1 + quic.token.len());
    let mut frames = frames.to_vec();
    frames.resize((1200 - header - 20).max(frames.len()), 0);
    quic.say(time, side, level, &frames);
}

pub fn greet(quic: &mut Quic, time: i64) {
    say_full(quic, time, CLIENT, Initial, &crypto(0, &hello()[..1000]));
    say_full(quic, time + 1, CLIENT, Initial, &crypto(1000, &hello()[1000..]));
}

/// The server's hello and a short flight at `time`, and Finished with a request 10 ms later.
pub fn conclude(quic: &mut Quic, time: i64, acknowledged: u8, offset: usize) {
    quic.say(time, SERVER, Initial, &[ack(acknowledged), crypto(offset, &reply())].concat());
    quic.say(time + 1, SERVER, Secret, &crypto(0, &[0; 900]));
    let last = quic.packet(CLIENT, Secret, &[ack(0), crypto(0, &finished())].concat());
    let request = quic.packet(CLIENT, OneRtt, &stream(0, 30, true));
    quic.send(time + 10 * MS, CLIENT, &[last, request].concat());
}

pub fn plain(name: u8, time: i64) -> Quic {
    let mut quic = Quic::new(name);
    greet(&mut quic, time);
    conclude(&mut quic, time + 10 * MS, 1, 0);
    quic
}

/// Without keys, and with them.
pub fn both(quic: &Quic) -> [Handshake; 2] {
    [Vec::new(), key_log()].map(|log| only(dissect(&quic.datagrams, &log, Limits::default()).0))
}

pub fn times(row: &Handshake) -> (i64, Option<i64>, Option<i64>) {
    (row.t_ch, row.t_sh, row.t_fin)
}

#[test]
fn both_versions_give_the_three_times_and_keys_add_the_tls_bytes() {
    for version in [V1, V2] {
        let mut quic = Quic::new(1);
        quic.version = version;
        greet(&mut quic, 0);
        conclude(&mut quic, 10 * MS, 1, 0);
        let rows = both(&quic);
        for row in &rows {
            assert_eq!(times(row), (0, Some(10 * MS), Some(20 * MS)));
            assert_eq!((row.group, row.fin_inferred, row.round_trips), (Some(GROUP), false, Some(1)));
        }
        let tls_bytes = rows.map(|row| row.from_server.unwrap().tls_bytes);
        assert_eq!(tls_bytes, [None, Some(reply().len() as i64 + 900)]);
    }
}

#[test]
fn after_retry_and_hello_retry_the_first_attempt_still_counts() {
    let mut quic = Quic::new(1);
    greet(&mut quic, 0);
    quic.retry(10 * MS, &[9; 12]);
    greet(&mut quic, 20 * MS);
    let request = &hello_retry_request()[5..];
    quic.say(30 * MS, SERVER, Initial, &[ack(3), crypto(0, request)].concat());
    quic.say(40 * MS, CLIENT, Initial, &[ack(0), crypto(hello().len(), &hello())].concat());
    conclude(&mut quic, 50 * MS, 4, request.len());
    for row in both(&quic) {
        assert_eq!(times(&row), (0, Some(50 * MS), Some(60 * MS)));
        assert_eq!((row.quic.unwrap().retry, row.hello_retry, row.round_trips), (true, true, Some(3)));
    }
}

#[test]
fn a_token_alone_is_no_retry() {
    let mut quic = Quic::new(1);
    quic.token = vec![7; 20];
    greet(&mut quic, 0);
    conclude(&mut quic, 10 * MS, 1, 0);
    let found = both(&quic)[0].quic.unwrap();
    assert_eq!((found.retry, found.token), (false, true));
}

#[test]
fn version_negotiation_begins_the_connection_and_is_no_second_one() {
    let mut quic = Quic::new(1);
    quic.version = V2;
    greet(&mut quic, 0);
    let ids = [&[4][..], &quic.ids[SERVER], &[8], &quic.ids[CLIENT]].concat();
    quic.send(10 * MS, SERVER, &[&[0x80, 0, 0, 0, 0][..], &ids, &V1.to_be_bytes()].concat());
    let mut again = plain(2, 20 * MS);
    again.datagrams.splice(..0, quic.datagrams);
    for row in both(&again) {
        assert_eq!((times(&row), row.round_trips), ((0, Some(30 * MS), Some(40 * MS)), Some(2)));
    }
}

/// The server sends `bursts` of full datagrams, each when the one before is acknowledged.
fn waits(bursts: &[u8]) -> [(Option<u32>, Option<u32>, Option<u32>); 2] {
    let mut quic = Quic::new(1);
    greet(&mut quic, 0);
    say_full(&mut quic, 10 * MS, SERVER, Initial, &[ack(1), crypto(0, &server_hello(32)[5..])].concat());
    let (mut sent, mut time) = (0, 10 * MS);
    for burst in bursts {
        if sent > 0 {
            quic.say(time + 10 * MS, CLIENT, Secret, &ack(sent - 1));
            time += 20 * MS;
        }
        for _ in 0..*burst {
            time += 10_000;
            say_full(&mut quic, time, SERVER, Secret, &crypto(1100 * usize::from(sent), &[0; 1100]));
            sent += 1;
        }
    }
    quic.say(time + 10 * MS, CLIENT, Secret, &[ack(sent - 1), crypto(0, &finished())].concat());
    quic.say(time + 10 * MS, CLIENT, OneRtt, PING);
    both(&quic)
        .map(|row| (row.round_trips, row.quic.unwrap().amplification_waits, row.quic.unwrap().window_waits))
}

#[test]
fn each_wait_has_its_cause() {
    assert_eq!(waits(&[5]), [(Some(1), Some(0), Some(0)); 2]);
    assert_eq!(waits(&[5, 1]), [(Some(2), Some(1), Some(0)); 2]);
    assert_eq!(waits(&[5, 10, 20, 3]), [(Some(4), Some(1), Some(2)); 2]);
    // Below its limits it may have been signing, or a datagram was lost.
    assert_eq!(waits(&[2, 1])[0], (None, None, None));
}

#[test]
fn a_client_that_gives_up_has_no_sure_finished() {
    let mut quic = plain(1, 0);
    quic.datagrams.pop();
    quic.say(20 * MS, CLIENT, Secret, &[CLOSE, &[0; 50]].concat());
    let [by_rule, decrypted] = both(&quic);
    assert!(by_rule.fin_inferred);
    assert_eq!((decrypted.status, decrypted.t_fin), (Status::Alert, None));
    quic.datagrams.pop();
    let closes = [Initial, Secret].map(|level| quic.packet(CLIENT, level, &[CLOSE, &[0; 50]].concat()));
    quic.send(20 * MS, CLIENT, &closes.concat());
    assert_eq!(both(&quic).map(|row| row.status), [Status::Alert; 2]);
}

#[test]
fn a_padded_acknowledgement_is_no_sure_finished_where_the_capture_lacks_that() {
    let mut quic = plain(1, 0);
    quic.datagrams.pop();
    let padded = [Initial, Secret].map(|level| quic.packet(CLIENT, level, &[ack(0), vec![0; 560]].concat()));
    quic.send(20 * MS, CLIENT, &padded.concat());
    quic.say(30 * MS, SERVER, Secret, &crypto(900, &[0; 800]));
    quic.say(41 * MS, CLIENT, OneRtt, PING);
    let [by_rule, decrypted] = both(&quic);
    assert_eq!((by_rule.fin_inferred, decrypted.status), (true, Status::Truncated));
}

#[test]
fn a_few_bytes_at_a_far_offset_push_no_handshake_out() {
    let mut slow = Quic::new(0);
    greet(&mut slow, 0);
    for name in 1..=200 {
        let mut other = Quic::new(name);
        other.say(name.into(), CLIENT, Initial, &crypto(2_000_000, &[1]));
        slow.datagrams.append(&mut other.datagrams);
    }
    conclude(&mut slow, 10 * MS, 1, 0);
    assert_eq!(both(&slow).map(|row| row.status), [Status::Complete; 2]);
}

#[test]
fn a_response_is_followed_through_key_updates_and_a_loss() {
    let mut quic = plain(1, 0);
    quic.say(30 * MS, SERVER, OneRtt, &stream(0, 1000, false));
    let late = quic.packet(SERVER, OneRtt, &stream(1000, 1000, false));
    quic.updates = 1;
    quic.say(31 * MS, SERVER, OneRtt, &stream(3000, 10, true));
    quic.send(32 * MS, SERVER, &late);
    quic.updates = 2;
    quic.say(50 * MS, SERVER, OneRtt, &stream(2000, 1000, false));
    assert_eq!(
        both(&quic).map(|row| (row.t_first_byte, row.t_last_byte)),
        [(None, None), (Some(30 * MS), Some(50 * MS))]
    );
}

#[test]
fn connections_between_the_same_ports_are_told_apart_and_copies_count_once() {
    let mut datagrams: Vec<_> =
        (1..=50).flat_map(|name| plain(name, i64::from(name) * 100).datagrams).collect();
    datagrams.sort_by_key(|(time, _)| *time);
    let (rows, _) = dissect(&datagrams, b"", Limits::default());
    assert!(rows.len() == 50 && rows.iter().all(|row| row.t_fin == Some(row.t_ch + 20 * MS)));
    let doubled: Vec<_> = datagrams.iter().flat_map(|one| [one.clone(), one.clone()]).collect();
    let (again, counts) = dissect(&doubled, b"", Limits::default());
    assert_eq!((again, counts.copies), (rows, datagrams.len() as u64));
}

#[test]
fn too_many_connections_cost_running_handshakes_last() {
    let mut slow = Quic::new(0);
    greet(&mut slow, 0);
    slow.datagrams.extend((1..=250).flat_map(|name| plain(name, i64::from(name) * 30 * MS).datagrams));
    conclude(&mut slow, 9000 * MS, 1, 0);
    for limits in
        [Limits { connections: 20, ..Limits::default() }, Limits { bytes: 200_000, ..Limits::default() }]
    {
        let (rows, counts) = dissect(&slow.datagrams, b"", limits);
        assert_eq!((rows.len(), counts.over_limit), (251, 0));
        assert!(rows.iter().all(|row| row.status == Status::Complete));
    }
}

#[test]
fn a_connection_without_its_beginning_is_counted() {
    let (rows, counts) = dissect(&plain(1, 0).datagrams[1..], b"", Limits::default());
    assert_eq!((rows.len(), counts.skipped), (0, [(Skip::Quic, 4)].into()));
}

/// Sends `bytes` in random pieces and order, some lost and repeated, some twice, and with any coalescing.
/// Returns when their first byte was first seen, and when all were.
fn scatter(
    quic: &mut Quic,
    rng: &mut Rng,
    time: &mut i64,
    (side, level): (usize, Level),
    bytes: &[u8],
) -> (i64, i64) {
    let (mut seen, mut first, mut all) = (vec![false; bytes.len()], None, None);
    while all.is_none() || rng.u8(..4) == 0 {
        *time += rng.i64(1..MS);
        let mut datagram = Vec::new();
        for _ in 0..rng.u8(1..4) {
            let mut frames = Vec::new();
            for _ in 0..rng.u8(1..4) {
                let lacking = seen.iter().position(|seen| !seen).filter(|_| rng.bool());
                let start = lacking.unwrap_or(rng.usize(..bytes.len()));
                let end = (start + rng.usize(1..500)).min(bytes.len());
                frames.extend([PING, &crypto(start, &bytes[start..end]), &vec![0; rng.usize(..20)]].concat());
                seen[start..end].fill(true);
            }
            // Its number is used up, as by a packet that was lost before the tap.
            if rng.u8(..5) == 0 {
                quic.packet(side, level, PING);
            }
            datagram.extend(quic.packet(side, level, &frames));
        }
        quic.send(*time, side, &datagram);
        first = first.or(seen[0].then_some(*time));
        all = all.or(seen.iter().all(|seen| *seen).then_some(*time));
    }
    (first.unwrap(), all.unwrap())
}

#[test]
fn any_order_loss_and_coalescing_give_the_times_of_their_definitions() {
    for seed in 0..300 {
        let (mut rng, mut quic, mut time) = (Rng::with_seed(seed), Quic::new(1), 0);
        let (t_ch, t_ch_end) = scatter(&mut quic, &mut rng, &mut time, (CLIENT, Initial), &hello());
        let (t_sh, _) = scatter(&mut quic, &mut rng, &mut time, (SERVER, Initial), &reply());
        scatter(&mut quic, &mut rng, &mut time, (SERVER, Secret), &[0; 3000]);
        let flight = [message(11, &vec![20; rng.usize(..4000)]), message(15, &[20; 70]), finished()].concat();
        let (_, t_fin) = scatter(&mut quic, &mut rng, &mut time, (CLIENT, Secret), &flight);
        let [by_rule, decrypted] = both(&quic);
        for row in [&by_rule, &decrypted] {
            assert_eq!((row.t_ch, row.t_ch_end, row.t_sh), (t_ch, Some(t_ch_end), Some(t_sh)), "seed {seed}");
            assert_eq!((row.group, row.client_share_bytes), (Some(GROUP), Some(1216)), "seed {seed}");
        }
        assert_eq!(decrypted.t_fin, Some(t_fin), "seed {seed}");
        assert_eq!(decrypted.from_client.unwrap().tls_bytes, Some((hello().len() + flight.len()) as i64));
        assert!(by_rule.t_fin.is_none() || by_rule.fin_inferred, "seed {seed}");
    }
}

#[test]
fn datagrams_that_an_offload_has_joined_give_the_same_times() {
    let mut quic = plain(1, 0);
    quic.datagrams.pop();
    let acknowledgement = quic.packet(CLIENT, Secret, &ack(0));
    let early = quic.packet(CLIENT, OneRtt, &stream(0, 1100, false));
    let last = quic.packet(CLIENT, Secret, &crypto(0, &finished()));
    let request = quic.packet(CLIENT, OneRtt, &stream(1100, 30, true));
    quic.send(20 * MS, CLIENT, &[acknowledgement, early, last, request].concat());
    let page =
        [stream(0, 1170, false), stream(1170, 500, true)].map(|part| quic.packet(SERVER, OneRtt, &part));
    quic.send(30 * MS, SERVER, &page.concat());
    let [by_rule, decrypted] = both(&quic);
    assert_eq!(
        [by_rule.t_fin, decrypted.t_fin, decrypted.t_last_byte],
        [Some(20 * MS), Some(20 * MS), Some(30 * MS)]
    );
}
