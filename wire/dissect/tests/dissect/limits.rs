//! Long captures, and what happens past each limit on memory.

use pqtap_dissect::capture::Frame;
use pqtap_dissect::{Dissector, Limits, Status};

use crate::messages::*;
use crate::script::*;

/// Handshakes one after the other from the time 100, enough for several sweeps.
fn busy() -> Vec<Packet> {
    let mut script = Script::new();
    for start in (1..=10_000).map(|number| 100 * number) {
        script.initial_seq = [start as u32 * 100; 2];
        script.connect(start);
        script.handshake(start + 10);
        script.close(start + 40);
    }
    script.packets
}

/// A connection on another port that has sent only its ClientHello, at `time`.
fn stalled(port: u16, time: i64) -> Script {
    let mut script = Script::new();
    script.port = port;
    script.client(time, &client_hello(32));
    script
}

#[test]
fn rows_come_out_while_the_capture_is_still_being_read() {
    let mut dissector = Dissector::default();
    let push =
        |(time, data): &Packet| dissector.push(&Frame { time: *time, link: RAW_IP, data, missing: 0 }).len();
    assert!(busy().iter().map(push).sum::<usize>() > 4000);
}

#[test]
fn a_slow_handshake_keeps_its_place_among_fast_ones() {
    let mut slow = stalled(1, 10);
    slow.server(2_000_000, &server_hello(32));
    slow.client(2_000_001, &encrypted(&[FINISHED]));
    slow.packets.splice(1..1, busy());
    let rows = slow.rows();
    assert_eq!((rows.len(), rows[0].t_ch, rows[0].t_fin), (10_001, 10, Some(2_000_001)));
    assert!(rows.is_sorted_by_key(|row| row.t_ch));
}

#[test]
fn a_connection_that_holds_up_too_many_rows_is_truncated_and_no_other() {
    let packets = [stalled(1, 10).packets, busy()].concat();
    let (rows, counts) =
        dissect(&packets, RAW_IP, usize::MAX, Limits { waiting_bytes: 1 << 20, ..Limits::default() });
    assert_eq!((rows[0].status, counts.over_limit, counts.out_of_order), (Status::Truncated, 1, 0));
    assert_eq!(rows.iter().filter(|row| row.status == Status::Complete).count(), 10_000);
}

#[test]
fn too_many_connections_cost_the_oldest_their_end_but_not_their_row() {
    let packets: Vec<_> = (1..=200).flat_map(|port| stalled(port, port.into()).packets).collect();
    for limits in
        [Limits { connections: 100, ..Limits::default() }, Limits { bytes: 150_000, ..Limits::default() }]
    {
        let (rows, counts) = dissect(&packets, RAW_IP, usize::MAX, limits);
        assert_eq!(
            (rows.len(), rows[0].status, rows[199].status),
            (200, Status::Truncated, Status::NoServerHello)
        );
        assert_eq!(
            counts.over_limit,
            rows.iter().filter(|row| row.status == Status::Truncated).count() as u64
        );
    }
}

#[test]
fn a_flood_of_syns_does_not_push_out_a_running_handshake() {
    let mut script = Script::answered();
    for port in 1..1000 {
        script.port = port;
        script.flags(25, CLIENT, SYN);
    }
    script.port = Script::new().port;
    script.client(30, &encrypted(&[FINISHED]));
    let (rows, _) =
        dissect(&script.packets, RAW_IP, usize::MAX, Limits { connections: 100, ..Limits::default() });
    assert_eq!(only(rows).status, Status::Complete);
}

#[test]
fn a_gap_that_never_closes_cannot_take_more_than_its_share() {
    let mut script = Script::answered();
    script.write(SERVER, &encrypted(&[900]));
    (30..130).for_each(|time| script.server(time, &encrypted(&[1400])));
    let limits = Limits { bytes_per_connection: 100_000, ..Limits::default() };
    let (rows, counts) = dissect(&script.packets, RAW_IP, usize::MAX, limits);
    assert_eq!((only(rows).status, counts.over_limit), (Status::Truncated, 1));
}

#[test]
fn an_endless_download_keeps_its_handshake_but_has_no_last_byte() {
    let mut script = Script::answered();
    script.client(30, &encrypted(&[FINISHED, 60]));
    (40..140).for_each(|time| script.server(time, &encrypted(&[1400])));
    let limits = Limits { packets_per_connection: 50, ..Limits::default() };
    let row = only(dissect(&script.packets, RAW_IP, usize::MAX, limits).0);
    assert_eq!((row.t_fin, row.t_first_byte, row.t_last_byte), (Some(30), Some(40), None));
}

#[test]
fn a_clock_that_jumps_back_is_reported() {
    let (rows, counts) = dissect(&[busy(), plain_packets()].concat(), RAW_IP, usize::MAX, Limits::default());
    assert_eq!((rows.len(), counts.out_of_order), (10_001, 1));
}
