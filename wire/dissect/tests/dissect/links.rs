//! The same handshakes under every kind of header.

use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;
use pqtap_dissect::capture::Frame;
use pqtap_dissect::{Counts, DEEPEST, DecodeAs, Dissector, Handshake, Limits, Skip};

use crate::files::LITTLE;
use crate::messages::client_hello;
use crate::properties::{SEEDS, random_capture};
use crate::script::*;
use crate::wrapping::*;

fn wrap_each(packets: &[Packet], wrap: impl Fn(&[u8]) -> Vec<u8>) -> Vec<Packet> {
    packets.iter().map(|(time, packet)| (*time, wrap(packet))).collect()
}

fn wrapped(link: u16, wrap: impl Fn(&[u8]) -> Vec<u8>) -> (Vec<Handshake>, Counts) {
    dissect_whole(&wrap_each(&plain_packets(), wrap), link)
}

fn bare() -> Handshake {
    only(wrapped(RAW_IP, <[u8]>::to_vec).0)
}

#[test]
fn no_link_with_up_to_two_tunnels_in_it_changes_the_row() {
    let none: (&str, Wrap) = ("none", <[u8]>::to_vec);
    let tunnels = || TUNNELS.iter().chain([&none]);
    let plain = [bare()];
    for (name, link, frame) in LINKS {
        for ((first, outer), (second, inner)) in
            tunnels().flat_map(|outer| tunnels().map(move |inner| (outer, inner)))
        {
            let (rows, _) = wrapped(*link, |packet| frame(&outer(&inner(packet))));
            assert_eq!(rows, plain, "{name}, {first}, {second}");
        }
    }
}

#[test]
fn scrambled_handshakes_in_random_layers_give_the_plain_rows() {
    for seed in SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut packets = random_capture(rng);
        let (plain, _) = dissect_whole(&packets, RAW_IP);
        for _ in 0..rng.u8(..=4) {
            packets = wrap_each(&packets, rng.choice(TUNNELS).unwrap().1);
        }
        let (_, link, frame) = rng.choice(LINKS).unwrap();
        assert_eq!(dissect_whole(&wrap_each(&packets, frame), *link).0, plain, "seed {seed}");
    }
}

#[test]
fn tshark_too_finds_the_client_hello_under_each_of_these_headers() {
    // It takes CAPWAP's 802.11 frames to be in one byte order or the other, by a setting.
    let tunnels = TUNNELS.iter().filter(|(name, _)| *name != "802.11 in CAPWAP");
    let all = LINKS.iter().copied().chain(tunnels.map(|&(name, wrap)| (name, RAW_IP, wrap)));
    let (mut names, mut frames) = (Vec::new(), Vec::new());
    for (port, (name, link, wrap)) in (50_000..).zip(all) {
        let mut script = Script::new();
        script.port = port;
        script.client(0, &client_hello(32));
        names.push(name);
        frames.push((link, wrap(&script.packets[0].1)));
    }
    let mut tshark = Command::new("tshark")
        .args(["-n", "-r", "-", "-T", "fields", "-e", "tls.handshake.type"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("tshark, which `make test` installs");
    tshark.stdin.take().unwrap().write_all(&LITTLE.pcapng(&frames)).unwrap();
    let types = String::from_utf8(tshark.wait_with_output().unwrap().stdout).unwrap();
    let found: Vec<_> =
        names.iter().zip(types.lines()).filter(|(_, kind)| *kind == "1").map(|(name, _)| *name).collect();
    assert_eq!(found, names);
}

#[test]
fn a_tunnel_on_another_port_is_recognised_and_read_once_it_is_named() {
    let in_udp = TUNNELS.iter().filter(|(_, wrap)| wrap(&[0; 20])[9] == 17);
    // The last is another tunnel's own.
    for ((name, wrap), port) in in_udp.flat_map(|tunnel| [14_789_u16, 443, 8472].map(|port| (tunnel, port))) {
        let moved = |packet: &[u8], port| udp(port, &wrap(packet)[28..]);
        let unnamed = if port == 8472 { 9 } else { port };
        let (rows, counts) = wrapped(RAW_IP, |packet| moved(packet, unnamed));
        let seen = counts.udp_port.unwrap();
        assert_eq!((rows.len(), seen.port, counts.skipped), (0, unnamed, [(Skip::UDP, seen.packets)].into()));
        let mut dissector = Dissector::default();
        dissector.decode_as(&[DecodeAs { port, tunnel: seen.tunnel.expect(name) }]);
        for (time, packet) in plain_packets() {
            dissector.push(&Frame { time, link: RAW_IP, data: &moved(&packet, port), missing: 0 });
        }
        assert_eq!(dissector.finish().0, [bare()], "{name}");
    }
}

#[test]
fn headers_are_read_to_the_stated_depth_and_no_further() {
    let nested =
        |tunnels| wrapped(RAW_IP, |packet| (0..tunnels).fold(packet.to_vec(), |inner, _| ip(4, &inner)));
    // The packet's own two headers count.
    assert_eq!(only(nested(DEEPEST - 2).0), bare());
    let (rows, counts) = nested(DEEPEST - 1);
    assert_eq!((rows.len(), counts.skipped), (0, [(Skip::TooDeep, plain_packets().len() as u64)].into()));
}

#[test]
fn a_snap_length_takes_as_much_from_a_wrapped_packet_as_from_a_plain_one() {
    let plain = dissect(&plain_packets(), RAW_IP, 140, Limits::default()).0;
    for (name, tunnel) in TUNNELS {
        let packets = wrap_each(&plain_packets(), tunnel);
        let headers = packets[0].1.len() - plain_packets()[0].1.len();
        assert_eq!(dissect(&packets, RAW_IP, headers + 140, Limits::default()).0, plain, "{name}");
    }
}

#[test]
fn the_fragments_of_a_tunnel_are_joined_in_any_order_and_despite_copies() {
    for seed in SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (plain, (_, tunnel)) = (random_capture(rng), rng.choice(TUNNELS).unwrap());
        let mut packets = Vec::new();
        for (id, (time, packet)) in (0..).zip(&plain) {
            let mut parts = fragments(&tunnel(packet), id, 8 * rng.usize(30..185));
            parts.extend(rng.bool().then(|| parts[0].clone()));
            rng.shuffle(&mut parts);
            packets.extend(parts.into_iter().map(|part| (*time, part)));
        }
        let (rows, counts) = dissect_whole(&packets, RAW_IP);
        assert_eq!((rows, counts.skipped), (dissect_whole(&plain, RAW_IP).0, [].into()), "seed {seed}");
    }
}

#[test]
fn capwaps_own_fragments_are_joined() {
    let mut packets = Vec::new();
    for (id, (time, packet)) in (0..).zip(plain_packets()) {
        let frame = ethernet(&packet);
        for (flags, at, part) in [(0x80, 0, &frame[..40]), (0xc0, 40, &frame[40..])] {
            packets.push((time, udp(5247, &[&[0, 0x10, 0x42, flags, 0, id, 0, at], part].concat())));
        }
    }
    assert_eq!(only(dissect_whole(&packets, RAW_IP).0), bare());
}

#[test]
fn ipv4_options_count_as_ip_bytes_only() {
    let (rows, _) = wrapped(RAW_IP, |packet| {
        [&[0x46, 0][..], &(packet.len() as u16 + 4).to_be_bytes(), &packet[4..20], &[1; 4], &packet[20..]]
            .concat()
    });
    let (sent, bare) = (only(rows).from_client.unwrap(), bare().from_client.unwrap());
    assert_eq!((sent.ip_bytes, sent.tls_bytes), (bare.ip_bytes + 2 * 4, bare.tls_bytes));
}

#[test]
fn ipv6_is_read_through_its_extension_headers() {
    let (rows, _) = wrapped(RAW_IP, |packet| {
        let size = (packet.len() as u16 - 20 + 8).to_be_bytes();
        let [source, destination] = [packet[15], packet[19]].map(|host| u128::from(host).to_be_bytes());
        let hop_by_hop = [6, 0, 1, 4, 0, 0, 0, 0];
        [&[0x60, 0, 0, 0][..], &size, &[0, 64], &source, &destination, &hop_by_hop, &packet[20..]].concat()
    });
    let row = only(rows);
    assert_eq!((row.client.to_string(), row.t_fin), ("[::1]:50000".into(), Some(30)));
    assert_eq!(row.from_client.unwrap().ip_bytes, bare().from_client.unwrap().ip_bytes + 2 * 28);
}

#[test]
fn each_frame_that_is_passed_over_is_counted_with_its_reason() {
    let mut protected = wifi(&ip(6, &[0; 20]));
    protected[1] |= 0x40;
    let frames = [
        (147, vec![0; 60], Skip::LinkType(147)),
        (ETHERNET, [MACS, &[8, 6], &[0; 28]].concat(), Skip::EtherType(0x0806)),
        (ETHERNET, [MACS, &[0, 38, 0x42, 0x42, 3], &[0; 35]].concat(), Skip::Llc),
        (RAW_IP, ip(4, &ip(50, &[0; 8])), Skip::Protocol(50)),
        (RAW_IP, udp(53, &[0; 12]), Skip::Protocol(17)),
        (9, vec![0xc0, 0x21, 9, 1], Skip::PppProtocol(0xc021)),
        (RAW_IP, udp(4433, &[0xc3, 0, 0, 0, 1, 8]), Skip::Quic),
        (RAW_IP, fragments(&ip(6, &[0; 48]), 1, 24).remove(0), Skip::Fragment),
        (105, protected, Skip::Encrypted),
        (RAW_IP, udp(5247, &[1, 0, 0, 0, 23]), Skip::Encrypted),
        (105, vec![0x80; 40], Skip::Signalling),
        (RAW_IP, udp(2152, &[0x32, 1, 0, 4, 0, 0, 0, 0]), Skip::Signalling),
        (RAW_IP, udp(37008, &[1, 4, 0, 0]), Skip::Signalling),
        (RAW_IP, udp(37008, &[1, 0, 0, 2, 1]), Skip::Tzsp(2)),
        (RAW_IP, ip(6, &[0; 10]), Skip::BadHeaders),
    ];
    for (link, frame, reason) in frames {
        let (rows, counts) = dissect_whole(&[(0, frame)], link);
        assert_eq!((rows.len(), counts.skipped), (0, [(reason, 1)].into()));
    }
}

#[test]
fn a_frame_that_is_cut_within_its_headers_is_counted_and_never_read_beyond_its_end() {
    let packet = &plain_packets()[0].1;
    for (name, link, wrap) in
        LINKS.iter().copied().chain(TUNNELS.iter().map(|&(name, wrap)| (name, RAW_IP, wrap)))
    {
        let frame = wrap(packet);
        let end = frame.windows(packet.len()).position(|bytes| bytes == packet).unwrap() + packet.len();
        for size in 0..end {
            let (_, counts) = dissect(&[(0, frame.clone())], link, size, Limits::default());
            assert!(!counts.skipped.is_empty(), "{name}, {size} bytes");
        }
    }
}
