//! QUIC's drafts and vendors' versions: read where their keys are public, and else named.

use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;
use pqtap_dissect::{Limits, Skip};

use crate::files::LITTLE;
use crate::quic::*;
use crate::quic_script::Level::{Handshake as Secret, Initial, OneRtt};
use crate::quic_script::*;
use crate::script::RAW_IP;

/// Those whose frames are the IETF's.
fn versions() -> impl Iterator<Item = u32> {
    SALTS.iter().flat_map(|(_, numbers)| *numbers).copied().filter(|number| number >> 8 != T051 >> 8)
}

fn greeted(version: u32) -> Quic {
    let mut quic = Quic::new(1);
    quic.version = version;
    greet(&mut quic, 0);
    quic
}

#[test]
fn every_version_gives_its_times_through_a_retry_and_a_key_update() {
    for version in versions() {
        let mut quic = greeted(version);
        quic.retry(10 * MS, &[9; 12]);
        greet(&mut quic, 20 * MS);
        conclude(&mut quic, 30 * MS, 3, 0);
        quic.updates = 1;
        quic.say(50 * MS, SERVER, OneRtt, &stream(0, 100, true));
        let rows = both(&quic);
        assert_eq!(rows.each_ref().map(times), [(0, Some(30 * MS), Some(40 * MS)); 2], "{version:#x}");
        assert_eq!((rows[1].t_last_byte, rows[1].round_trips), (Some(50 * MS), Some(2)), "{version:#x}");
    }
}

#[test]
fn tshark_too_decrypts_the_versions_that_it_knows() {
    let known = [
        0xff00_0016,
        0xff00_0017,
        0xff00_001c,
        0xff00_0020,
        0xff00_0021,
        0xface_b001,
        0xface_b002,
        0xface_b00e,
    ];
    let first = |(name, version): (u8, u32)| {
        let mut quic = Quic::new(name);
        quic.version = version;
        quic.say(0, CLIENT, Initial, &crypto(0, &hello()));
        let (_, mut packet) = quic.datagrams.remove(0);
        packet[15] = 10 + name;
        (RAW_IP, packet)
    };
    let mut tshark = Command::new("tshark")
        .args(["-n", "-r", "-", "-d", "udp.port==8443,quic", "-T", "fields", "-e", "tls.handshake.type"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("tshark, which `make test` installs");
    let frames: Vec<_> = (1..).zip(known).map(first).collect();
    tshark.stdin.take().unwrap().write_all(&LITTLE.pcapng(&frames)).unwrap();
    assert_eq!(
        String::from_utf8(tshark.wait_with_output().unwrap().stdout).unwrap(),
        "1\n".repeat(known.len())
    );
}

#[test]
fn the_frames_of_draft_17_hide_no_response() {
    let mut quic = greeted(0xff00_0011);
    conclude(&mut quic, 10 * MS, 1, 0);
    let new_id = [&[0x18, 1, 8][..], &[0xff; 8 + 16]].concat();
    let (reset, stop) = ([0x04, 4, 0xc0, 1, 9], [0x05, 4, 0xc0, 1]);
    quic.say(30 * MS, SERVER, OneRtt, &[&new_id[..], &reset, &stop, &stream(0, 100, true)].concat());
    assert_eq!(both(&quic)[1].t_last_byte, Some(30 * MS));
}

#[test]
fn googles_versions_with_tls_have_frames_of_their_own() {
    let crypto = |bytes: &[u8]| [&[8], &crypto(0, bytes)[1..]].concat();
    // Packets 4 and 0, in blocks with a gap between them, and two timestamps.
    let ack = [&[0x60, 4, 0, 0, 1, 1, 3, 1, 2][..], &[0xff; 8]].concat();
    for version in [T051 - 1, T051] {
        let mut quic = Quic::new(1);
        quic.version = version;
        for (time, frames) in (0..).zip([crypto(&hello()), vec![7], vec![7], vec![7], vec![7]]) {
            quic.say(time, CLIENT, Initial, &frames);
        }
        quic.say(10 * MS, SERVER, Initial, &[&ack[..], &[7], &crypto(&reply())].concat());
        quic.say(20 * MS, CLIENT, Secret, &crypto(&finished()));
        quic.say(21 * MS, CLIENT, OneRtt, &[7]);
        assert_eq!(both(&quic).each_ref().map(times), [(0, Some(10 * MS), Some(20 * MS)); 2]);
        for (missed, is_noticed) in [(4, true), (2, false)] {
            let datagram = quic.datagrams.remove(missed);
            assert_eq!(both(&quic)[0].from_client.is_none(), is_noticed);
            quic.datagrams.insert(missed, datagram);
        }
    }
}

#[test]
fn any_other_version_is_named_for_all_its_datagrams() {
    for version in [0x1234_5678, 0xff00_0023, 0xff00_0010, u32::from_be_bytes(*b"Q050")] {
        let mut quic = greeted(version);
        conclude(&mut quic, 10 * MS, 1, 0);
        let (rows, counts) = dissect(&quic.datagrams, b"", Limits::default());
        assert_eq!((rows.len(), counts.skipped), (0, [(Skip::QuicVersion(version), 5)].into()));
    }
    let mut quic = Quic::new(1);
    quic.send(0, CLIENT, &[&[0x0d][..], &[7; 8], b"Q043", &[1; 1300]].concat());
    quic.send(1, SERVER, &[0; 40]);
    let (_, counts) = dissect(&quic.datagrams, b"", Limits::default());
    assert_eq!(counts.skipped, [(Skip::QuicVersion(u32::from_be_bytes(*b"Q043")), 2)].into());
}

#[test]
fn a_version_that_the_client_gives_up_is_not_named() {
    let mut quic = greeted(0x1a2a_3a4a);
    let ids = [&[4][..], &quic.ids[SERVER], &[8], &quic.ids[CLIENT]].concat();
    quic.send(10 * MS, SERVER, &[&[0x80, 0, 0, 0, 0][..], &ids, &V1.to_be_bytes()].concat());
    let (rows, counts) =
        dissect(&[quic.datagrams, plain(2, 20 * MS).datagrams].concat(), b"", Limits::default());
    assert_eq!((rows.len(), rows[0].t_start, counts.skipped), (1, Some(0), [].into()));
}

#[test]
fn random_datagrams_are_no_version() {
    let (mut rng, mut quic) = (Rng::with_seed(1), Quic::new(1));
    for time in 0..20_000 {
        let start: Vec<_> = std::iter::repeat_with(|| rng.u8(..)).take(60).collect();
        quic.send(time * MS, rng.usize(..2), &[start, vec![1; 1200]].concat());
    }
    assert_eq!(dissect(&quic.datagrams, b"", Limits::default()).1.skipped, [(Skip::UDP, 20_000)].into());
}
