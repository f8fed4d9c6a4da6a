//! Finding Finished over TCP by decryption.

use pqtap_dissect::{Limits, Status};

use crate::messages::*;
use crate::quic_script::{dissect, key_log, seal};
use crate::script::{Script, only};

/// A record under the client's handshake key, with `padding` zeros.
fn sealed(number: u64, content: &[u8], padding: usize) -> Vec<u8> {
    let mut body = [content, &[22], &vec![0; padding]].concat();
    let header = [&[23, 3, 3][..], &(body.len() as u16 + 16).to_be_bytes()].concat();
    seal(&[2; 32], "", number, &header, &mut body);
    [header, body].concat()
}

/// A certificate at 30, and Finished in two padded records at 40 and 50.
fn padded_flight() -> Script {
    let (mut script, finished) = (Script::answered(), message(20, &[1; 32]));
    script.client(30, &sealed(0, &[message(11, &[20; 700]), message(15, &[20; 80])].concat(), 100));
    script.client(40, &sealed(1, &finished[..2], 300));
    script.client(50, &sealed(2, &finished[2..], 300));
    script
}

#[test]
fn a_key_log_finds_a_finished_whose_size_tells_nothing() {
    let found = |log: &[u8]| {
        let row = only(dissect(&padded_flight().packets, log, Limits::default()).0);
        (row.t_fin, row.fin_inferred, row.decrypted)
    };
    assert_eq!(found(&key_log()), (Some(50), false, true));
    assert_eq!(found(b""), (Some(30), true, false));
    let wrong = String::from_utf8(key_log()).unwrap().replace("0202", "0909");
    assert_eq!(found(wrong.as_bytes()), found(b""));
}

#[test]
fn with_the_key_a_flight_that_lacks_its_end_has_no_finished() {
    let mut packets = padded_flight().packets;
    packets.pop();
    assert_eq!(only(dissect(&packets, &key_log(), Limits::default()).0).status, Status::NoFinished);
}
