//! Finding Finished by decryption, with key logs as tools write them.

use pqtap_dissect::{Limits, Status};

use crate::messages::*;
use crate::quic::{MS, conclude};
use crate::quic_script::{CLIENT, Level, Quic, SERVER, crypto, dissect, key_log, seal, stream};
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
    padded_after(Script::answered())
}

fn padded_after(mut script: Script) -> Script {
    let finished = message(20, &[1; 32]);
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

fn text() -> String {
    String::from_utf8(key_log()).unwrap()
}

/// The time of Finished, and how many lines were damaged.
fn found_with(log: &[u8]) -> (Option<i64>, u64) {
    let (rows, counts) = dissect(&padded_flight().packets, log, Limits::default());
    (only(rows).t_fin, counts.damaged_secrets)
}

#[test]
fn a_key_log_is_read_however_it_was_saved() {
    let (log, first) = (text(), text().lines().next().unwrap().to_owned());
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{log}").encode_utf16().flat_map(bytes).collect();
    let saved: [Vec<u8>; 12] = [
        format!("# secrets\n\n\u{feff}{log}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        log.replace('\n', " \t\r\n").into(),
        log.replace('\n', "\r").replace(' ', "\u{a0}").into(),
        log.to_uppercase().into(),
        format!("{first}\0\0\0").into(),
        format!("{first}{}", "00".repeat(16)).into(),
        format!("{first}{}", "00".repeat(32)).into(),
        format!("{}{log}", &first[..70]).into(),
        format!("{log}{}", log.replace("02", "00")).into(),
        format!("{}{log}", log.replace("02", "09")).into(),
    ];
    for (index, log) in saved.iter().enumerate() {
        assert_eq!(found_with(log), (Some(50), 0), "{index}");
    }
}

#[test]
fn a_line_that_is_cut_or_commented_out_is_not_used() {
    let first = text().lines().next().unwrap().to_owned();
    for end in "CLIENT_HANDSHAKE_TRAFFIC_SECRET".len()..first.len() {
        assert_eq!(found_with(&first.as_bytes()[..end]), (Some(30), 1));
        assert_eq!(found_with(format!("{first}\n{}", &first[..end]).as_bytes()), (Some(50), 1));
    }
    assert_eq!(found_with(format!("# {first}").as_bytes()), (Some(30), 0));
}

/// The secrets under another random, after those of so many other connections.
fn inner_log(others: usize) -> Vec<u8> {
    let other = |number| format!("CLIENT_HANDSHAKE_TRAFFIC_SECRET {number:064x} {number:064x}\n");
    let (before, after): (String, String) =
        ((0..others).map(other).collect(), (others..2 * others).map(other).collect());
    [before, text().replace("c1", "77"), after].concat().into()
}

#[test]
fn the_secrets_of_an_accepted_ech_are_found_by_trial() {
    let found = |extensions: &[u8], early_data: &[usize]| {
        let mut script = Script::connected();
        let hello = records(22, &client_hello_message(32, extensions), FULL_RECORD);
        // Not even its random is in the first segment.
        script.client(10, &hello[..20]);
        script.client(11, &[&hello[20..], &encrypted(early_data)].concat());
        script.server(20, &server_hello(32));
        only(dissect(&padded_after(script).packets, &inner_log(100), Limits::default()).0).t_fin
    };
    assert_eq!(found(ECH, &[]), Some(50));
    assert_eq!(found(&[ECH, EARLY_DATA].concat(), &[300, 300]), Some(50));
    assert_eq!(found(&[], &[]), Some(30));
}

#[test]
fn over_quic_too_and_with_padded_secrets() {
    let mut quic = Quic::new(1);
    quic.say(0, CLIENT, Level::Initial, &crypto(0, &client_hello_message(32, ECH)));
    conclude(&mut quic, 10 * MS, 0, 0);
    quic.say(30 * MS, SERVER, Level::OneRtt, &stream(0, 100, true));
    let log = String::from_utf8(inner_log(100)).unwrap().replace('\n', &format!("{}\n", "00".repeat(16)));
    let row = only(dissect(&quic.datagrams, log.as_bytes(), Limits::default()).0);
    assert_eq!((row.decrypted, row.t_last_byte), (true, Some(30 * MS)));
}
