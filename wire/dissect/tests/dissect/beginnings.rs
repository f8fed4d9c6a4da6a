//! TLS that begins in an odd way, and what only looks like TLS.

use pqtap_dissect::{Status, Version};

use crate::messages::*;
use crate::script::*;

/// With one cipher, no session, and a challenge of 16 bytes.
fn ssl2_client_hello(version: [u8; 2]) -> Vec<u8> {
    [&[0x80, 28, 1][..], &version, &[0, 3, 0, 0, 0, 16, 0, 0, 0x2f], &[0xc1; 16]].concat()
}

#[test]
fn a_client_hello_in_the_format_of_sslv2_has_a_row_whichever_version_answers() {
    let ssl2 = [&[0x80, 130, 4, 0, 1, 0, 2, 0, 100, 0, 3, 0, 16][..], &[0x30; 119]].concat();
    for (offer, answer, version) in [([3, 3], server_hello_with(0x2f, 32, &[]), 0x0303), ([0, 2], ssl2, 2)] {
        for cut in [1, 5, 29] {
            let mut script = Script::connected();
            let [first, second] = script.write(CLIENT, &ssl2_client_hello(offer)).split(cut);
            script.send(10, &first);
            script.send(11, &second);
            script.server(20, &answer);
            let row = script.row();
            assert_eq!((row.status, row.version), (Status::NotTls13, Some(Version(version))));
            assert_eq!((row.t_ch, row.t_ch_end, row.t_sh), (10, Some(11), Some(20)));
        }
    }
}

#[test]
fn bytes_whose_sizes_do_not_add_up_are_no_hello_of_sslv2() {
    let mut bytes = ssl2_client_hello([3, 1]);
    bytes[6] = 6;
    let mut script = Script::connected();
    script.client(10, &bytes);
    assert_eq!(script.rows(), []);
}

#[test]
fn the_padding_of_an_ack_does_not_take_the_place_of_a_hello_or_of_finished() {
    let padded_acks = |script: &mut Script, time| {
        for (side, size) in [(CLIENT, 2), (SERVER, 6)] {
            let mut padded = script.write(side, &[]);
            (padded.bytes, padded.flags) = (vec![0; size], ACK);
            script.send(time, &padded);
        }
    };
    let mut script = Script::connected();
    script.client(3, b"STARTTLS\r\n");
    padded_acks(&mut script, 5);
    script.client(10, &client_hello(32));
    padded_acks(&mut script, 15);
    script.server(20, &[server_hello(32), encrypted(&[6, 900, 260, FINISHED])].concat());
    padded_acks(&mut script, 25);
    script.client(30, &encrypted(&[FINISHED]));
    let row = script.row();
    assert_eq!((row.status, row.t_ch, row.t_sh, row.t_fin), (Status::Complete, 10, Some(20), Some(30)));
    let counts =
        [row.from_client, row.from_server].map(|sent| (sent.unwrap().packets, sent.unwrap().retransmissions));
    assert_eq!(counts, [(2, Some(0)), (1, Some(0))]);
}

#[test]
fn zeros_within_a_hello_are_no_padding() {
    let mut script = Script::connected();
    let mut hello = script.write(CLIENT, &client_hello(32));
    hello.flags = ACK;
    assert_eq!(hello.bytes[6..8], [0, 0]);
    for (time, part) in [(10, 0..6), (11, 6..8), (12, 8..hello.bytes.len())] {
        script.send(time, &hello.part(part));
    }
    assert_eq!(script.row().t_ch_end, Some(12));
}

#[test]
fn a_proxys_request_or_answer_may_be_missing() {
    let exchange: [&[u8]; 2] = [b"CONNECT example.org:443 HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n"];
    for seen in [&[CLIENT][..], &[SERVER], &[]] {
        let mut script = Script::connected();
        let pieces = [CLIENT, SERVER].map(|side| script.write(side, exchange[side]));
        seen.iter().for_each(|side| script.send(5, &pieces[*side]));
        script.handshake(10);
        let row = script.row();
        assert_eq!((row.status, row.t_ch, row.t_sh, row.t_fin), (Status::Complete, 10, Some(20), Some(30)));
    }
}

#[test]
fn tls_in_the_framing_of_openvpn_is_counted_and_has_no_row() {
    let control = |opcode: u8, content: &[u8]| {
        [&(14 + content.len() as u16).to_be_bytes()[..], &[opcode << 3], &[7; 8], &[0; 5], content].concat()
    };
    for with_resets in [true, false] {
        let mut script = Script::connected();
        if with_resets {
            script.client(5, &control(7, &[]));
            script.server(6, &control(8, &[]));
        }
        script.client(10, &control(4, &client_hello(32)));
        script.server(20, &control(4, &server_hello(32)));
        script.client(30, &control(4, &encrypted(&[FINISHED])));
        let (rows, counts) = dissect_whole(&script.packets, RAW_IP);
        assert_eq!((rows.len(), counts.openvpn, counts.other_connections), (0, 1, 0));
    }
}

#[test]
fn tls_in_an_unknown_framing_is_truncated_rather_than_unfinished() {
    let framed = |content: &[u8]| [b"frame:", content].concat();
    let mut script = Script::connected();
    script.client(10, &framed(&client_hello(32)));
    script.server(20, &framed(&server_hello(32)));
    script.client(30, &framed(&encrypted(&[FINISHED])));
    let (rows, counts) = dissect_whole(&script.packets, RAW_IP);
    assert_eq!((only(rows).status, counts.interrupted), (Status::Truncated, 1));
}
