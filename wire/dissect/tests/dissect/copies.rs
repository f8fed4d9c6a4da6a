//! Packets that were captured twice, and packets that were sent twice.

use fastrand::Rng;
use pqtap_dissect::capture::Frame;
use pqtap_dissect::{Dissector, Handshake};

use crate::messages::*;
use crate::properties::{SEEDS, random_capture};
use crate::script::*;
use crate::wrapping::TUNNELS;

const MS: i64 = 1_000_000;

fn retransmissions(row: &Handshake) -> u32 {
    [row.from_client, row.from_server].map(|sent| sent.unwrap().retransmissions.unwrap()).iter().sum()
}

/// A handshake whose ClientHello is seen again `after` so long, as `change` leaves it.
fn with_hello_again(after: i64, change: impl Fn(&mut Vec<u8>)) -> Vec<Packet> {
    let mut script = Script::connected();
    script.client(10, &client_hello(32));
    script.server(1000 * MS, &[server_hello(32), encrypted(&[6, 900, 260, FINISHED])].concat());
    script.client(1001 * MS, &encrypted(&[FINISHED]));
    let mut again = script.packets[3].1.clone();
    change(&mut again);
    script.packets.insert(4, (10 + after, again));
    script.packets
}

/// The retransmissions in the row, and the copies.
fn counted(packets: &[Packet]) -> (u32, u64) {
    let (rows, counts) = dissect_whole(packets, RAW_IP);
    (retransmissions(&only(rows)), counts.copies)
}

/// As in IPv6, which has no identification.
fn without_id(mut packets: Vec<Packet>) -> Vec<Packet> {
    packets.iter_mut().for_each(|(_, packet)| packet[4..6].fill(0));
    packets
}

fn with_options(packet: &[u8], options: &[u8]) -> Vec<u8> {
    let mut packet = [&packet[..HEADERS], options, &packet[HEADERS..]].concat();
    let size = (packet.len() as u16).to_be_bytes();
    packet[2..4].copy_from_slice(&size);
    packet[32] += 4 * options.len() as u8;
    packet
}

#[test]
fn a_capture_with_every_packet_doubled_gives_the_plain_rows_with_their_retransmissions() {
    let mut repeats = 0;
    for seed in SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let plain = random_capture(rng);
        let (mut packets, copies) = (plain.clone(), rng.usize(1..=3));
        for (time, packet) in plain.iter().cycle().take(copies * plain.len()) {
            // A router has counted down the hops, and perhaps sent it into a tunnel.
            let mut copy = packet.clone();
            copy[8] -= rng.u8(..2);
            let copy = if rng.bool() { rng.choice(TUNNELS).unwrap().1(&copy) } else { copy };
            let lag = rng.choice([1, 100, 20 * MS]).unwrap();
            packets.push((time + rng.i64(0..lag), copy));
        }
        packets.sort_by_key(|(time, _)| *time);
        let ((rows, counts), (expected, none)) =
            (dissect_whole(&packets, RAW_IP), dissect_whole(&plain, RAW_IP));
        assert_eq!(
            (&rows, counts.copies, none.copies),
            (&expected, (copies * plain.len()) as u64, 0),
            "seed {seed}"
        );
        repeats += rows.iter().map(retransmissions).sum::<u32>();
    }
    assert!(repeats > 1000, "{repeats}");
}

#[test]
fn an_identical_packet_is_a_copy_soon_after_the_first_and_a_retransmission_later() {
    for (after, expected) in [(0, (0, 1)), (49 * MS, (0, 1)), (50 * MS, (1, 0)), (200 * MS, (1, 0))] {
        assert_eq!(counted(&with_hello_again(after, |_| {})), expected, "{after}");
    }
}

#[test]
fn a_new_id_makes_a_retransmission_however_soon() {
    assert_eq!(counted(&with_hello_again(1, |packet| packet[4] += 1)), (1, 0));
}

#[test]
fn without_an_id_the_tcp_timestamp_tells() {
    for (tick, expected) in [(1, (0, 1)), (2, (1, 0))] {
        let mut packets = without_id(with_hello_again(20 * MS, |_| {}));
        for (index, tick) in [(3, 1), (4, tick)] {
            packets[index].1 = with_options(&packets[index].1, &[1, 1, 8, 10, 0, 0, 0, tick, 0, 0, 0, 0]);
        }
        assert_eq!(counted(&packets), expected);
    }
}

#[test]
fn without_an_id_or_options_the_window_is_shorter() {
    for (after, expected) in [(9 * MS, (0, 1)), (10 * MS, (1, 0))] {
        assert_eq!(counted(&without_id(with_hello_again(after, |_| {}))), expected);
    }
}

#[test]
fn a_segment_that_the_peer_has_asked_for_is_no_copy() {
    let mut packets = with_hello_again(100, |_| {});
    let mut server = Script::connected();
    server.flags(50, SERVER, ACK);
    let sack = with_options(&server.packets[3].1, &[1, 1, 5, 10, 0, 0, 1, 0, 0, 0, 2, 0]);
    packets.insert(4, (50, sack));
    assert_eq!(counted(&without_id(packets)), (1, 0));
}

#[test]
fn at_a_known_tap_every_packet_counts() {
    let mut dissector = Dissector::default();
    dissector.keep_copies(true);
    for (time, data) in &with_hello_again(0, |_| {}) {
        dissector.push(&Frame { time: *time, link: RAW_IP, data, missing: 0 });
    }
    let (rows, counts) = dissector.finish();
    assert_eq!((retransmissions(&only(rows)), counts.copies), (1, 0));
}
