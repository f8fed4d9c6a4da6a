//! Any bytes as the frames of well-encrypted QUIC packets, under limits small enough to be reached.
//!
//! A step is four bytes, then its content: the connection, the side and whether the datagram ends;
//! what to send; a signed step of time; and the content's size. The last connection offers ECH.

#![no_main]

#[allow(dead_code)]
#[path = "../../dissect/tests/dissect/messages.rs"]
mod messages;
#[allow(dead_code)]
#[path = "../../dissect/tests/dissect/quic_script.rs"]
mod quic_script;

use libfuzzer_sys::fuzz_target;
use messages::{ECH, client_hello_message, hello_retry_request, message, server_hello};
use pqtap_dissect::{Limits, Status};
use quic_script::Level::{Handshake, Initial, OneRtt};
use quic_script::{Quic, SALTS, T051, V2, ack, crypto, dissect, key_log};

const LIMITS: Limits = Limits {
    connections: 3,
    bytes: 60_000,
    packets_per_connection: 60,
    bytes_per_connection: 40_000,
    waiting_bytes: 3000,
    frames_per_sweep: 16,
};

fuzz_target!(|script: &[u8]| {
    let (mut script, mut time, mut datagram, mut sent) = (script, 0, Vec::new(), Vec::new());
    let mut connections = [1, 2, 3, 4].map(Quic::new);
    connections[3].version = V2;
    while let Some((&[who, what, delay, size], rest)) = script.split_first_chunk() {
        let (content, rest) = rest.split_at(rest.len().min(usize::from(size % 64)));
        script = rest;
        time += i64::from(delay as i8).pow(3) << 12;
        let (quic, side) = (&mut connections[usize::from(who % 4)], usize::from(who >> 2 & 1));
        let extension = if who % 4 == 3 { ECH } else { &[] };
        // Google's CRYPTO frame has another type.
        let kind = if quic.version >> 8 == T051 >> 8 { 8 } else { 6 };
        let crypto = |offset, bytes: &[u8]| [&[kind], &crypto(offset, bytes)[1..]].concat();
        let hello =
            if side == 0 { client_hello_message(32, extension) } else { server_hello(32)[5..].to_vec() };
        let padding = vec![0; 1100 * usize::from(who >> 4 & 1)];
        let mut say = |level, frames: &[u8]| {
            datagram.extend(quic.packet(side, level, &[frames, content, &padding].concat()))
        };
        match what % 16 {
            0 => say(Initial, &[]),
            1 => say(Initial, &[ack(what >> 6), crypto(0, &hello)].concat()),
            2 => say(Initial, &crypto(0, &hello)),
            3 => say(Initial, &crypto(0, &[&hello_retry_request()[5..], &hello].concat())),
            4 => say(Handshake, &[]),
            5 => say(Handshake, &crypto(0, &message(20, &[1; 32]))),
            6 => say(Handshake, &crypto(100 * usize::from(what >> 4), &[0; 100])),
            7 => say(Handshake, &ack(what >> 4)),
            8 => say(OneRtt, &[]),
            9 => quic.updates = (quic.updates + 1) % 4,
            10 if content.len() >= 8 => quic.retry(time, &content[..content.len().min(20)]),
            11 => datagram.extend([&[0x80, 0, 0, 0, 0, 4][..], &quic.ids[1], &[0], content].concat()),
            12 => {
                let known = SALTS.iter().flat_map(|(_, numbers)| *numbers).copied();
                let mut versions = known.chain([0x1a2a_3a4a, 0xff00_0010]).cycle();
                quic.version = versions.nth(usize::from(size)).expect("they go round");
            }
            _ => datagram.extend(content),
        }
        if who & 8 == 0 || datagram.len() > 9000 {
            quic.send(time, side, &std::mem::take(&mut datagram));
        }
        sent.append(&mut quic.datagrams);
    }
    let inner = String::from_utf8_lossy(&key_log()).replace("c1", "77").into();
    for log in [Vec::new(), key_log(), inner] {
        let (rows, counts) = dissect(&sent, &log, LIMITS);
        assert_eq!(rows.len() as u64, counts.handshakes);
        for row in rows {
            assert_eq!(row.status == Status::Complete, row.t_fin.is_some());
            let found = row.quic.expect("there is no TCP");
            let waits = found.amplification_waits.zip(found.window_waits).map(|(one, other)| one + other);
            assert!(waits < row.round_trips || (waits, row.round_trips) == (None, None));
        }
    }
});
