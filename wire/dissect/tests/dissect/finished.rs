//! Which record is Finished, and which are the response.

use pqtap_dissect::{Handshake, Status};

use crate::messages::*;
use crate::script::*;

/// After the server's flight, the client sends messages of these sizes at 100, 101 and so on.
fn after(mut script: Script, sizes: &[usize]) -> Handshake {
    for (time, size) in (100..).zip(sizes) {
        script.client(time, &encrypted(&[*size]));
    }
    script.row()
}

fn finish(row: &Handshake) -> (Option<i64>, bool) {
    (row.t_fin, row.fin_inferred)
}

/// Offers early data, and sends some of Finished's size before the server answers.
fn with_early_data() -> Script {
    let mut script = Script::connected();
    script.client(10, &records(22, &client_hello_message(32, EARLY_DATA), FULL_RECORD));
    script.client(11, &[CHANGE_CIPHER_SPEC, &encrypted(&[FINISHED])].concat());
    script.server(20, &server_hello_with(SHA256, 32, &[TLS13, PRE_SHARED_KEY].concat()));
    script
}

#[test]
fn change_cipher_spec_is_not_finished() {
    let mut script = Script::answered();
    script.client(30, CHANGE_CIPHER_SPEC);
    assert_eq!(finish(&after(script, &[FINISHED, FINISHED])), (Some(100), false));
}

#[test]
fn the_cipher_suite_tells_the_size_of_finished() {
    let mut script = Script::connected();
    script.client(10, &client_hello(32));
    script.server(20, &server_hello_with(SHA384, 32, TLS13));
    let row = after(script, &[FINISHED, 52]);
    assert_eq!((row.cipher, finish(&row)), (Some(SHA384), (Some(101), false)));
}

#[test]
fn finished_follows_a_certificate_and_a_signature_of_any_size() {
    let remainders = [FULL_RECORD + FINISHED, 2 * FULL_RECORD + ALERT];
    for certificate in [300, 1024, FULL_RECORD, 1_200_000].into_iter().chain(remainders) {
        for signature in [72, 2428, 49_864].into_iter().chain(remainders) {
            let row = after(Script::answered(), &[certificate, signature, FINISHED, FINISHED, ALERT]);
            assert_eq!(finish(&row), (Some(102), false), "{certificate} and {signature}");
        }
    }
}

#[test]
fn finished_follows_an_empty_certificate() {
    assert_eq!(finish(&after(Script::answered(), &[8, FINISHED])), (Some(101), false));
}

#[test]
fn finished_that_shares_its_record_is_inferred_whatever_data_follows() {
    assert_eq!(finish(&after(Script::answered(), &[10 + FINISHED, 500, FINISHED])), (Some(100), true));
    assert_eq!(finish(&after(Script::answered(), &[1500, 500, 80, FINISHED])), (Some(100), true));
}

#[test]
fn a_certificate_is_not_taken_for_finished_while_the_rest_is_on_its_way() {
    let mut script = Script::answered();
    let [seen, _] = script.write(CLIENT, &encrypted(&[900, 260, FINISHED])).split(1000);
    script.send(30, &seen);
    assert_eq!(script.row().status, Status::NoFinished);
}

#[test]
fn accepted_early_data_ends_with_its_marker() {
    let row = after(with_early_data(), &[FINISHED, 1024, END_OF_EARLY_DATA, FINISHED]);
    assert_eq!((row.resumed, finish(&row)), (Some(true), (Some(103), false)));
    assert_eq!(after(with_early_data(), &[200, END_OF_EARLY_DATA]).status, Status::NoFinished);
}

#[test]
fn refused_early_data_ends_at_the_server_hello() {
    assert_eq!(finish(&after(with_early_data(), &[FINISHED, END_OF_EARLY_DATA, 90])), (Some(100), false));
}

#[test]
fn a_retry_keeps_the_first_client_hello_and_takes_the_real_server_hello() {
    let mut script = Script::connected();
    script.client(10, &client_hello(32));
    script.server(20, &[&hello_retry_request(), CHANGE_CIPHER_SPEC].concat());
    script.client(30, &[CHANGE_CIPHER_SPEC, &client_hello(1216)].concat());
    script.server(40, &server_hello(1120));
    let row = after(script, &[FINISHED]);
    assert!(row.hello_retry);
    assert_eq!((row.t_ch, row.t_ch_end, row.t_sh, row.t_fin), (10, Some(10), Some(40), Some(100)));
    assert_eq!((row.client_share_bytes, row.server_share_bytes), (Some(1216), Some(1120)));
    assert_eq!(row.from_client.unwrap().hello_packets, 1);
}

#[test]
fn a_response_lasts_until_its_lost_part_is_seen_and_excludes_the_closing_alert() {
    let mut script = Script::answered();
    script.client(30, &encrypted(&[FINISHED]));
    script.server(35, &encrypted(&[230])); // a ticket
    script.client(40, &encrypted(&[60]));
    let page = script.write(SERVER, &encrypted(&[FULL_RECORD + ALERT]));
    script.send(50, &page.part(0..1000));
    script.send(51, &page.part(2000..page.bytes.len()));
    script.send(60, &page.part(1000..2000));
    script.server(70, &encrypted(&[ALERT]));
    let row = script.row();
    assert_eq!((row.t_first_byte, row.t_last_byte), (Some(50), Some(60)));
}

#[test]
fn a_response_that_is_cut_short_has_no_last_byte() {
    let mut script = Script::answered();
    script.client(30, &encrypted(&[FINISHED, 60]));
    let [seen, _] = script.write(SERVER, &encrypted(&[100, 5000])).split(1000);
    script.send(50, &seen);
    let row = script.row();
    assert_eq!((row.t_first_byte, row.t_last_byte), (Some(50), None));
}

#[test]
fn a_response_whose_last_record_the_capture_missed_has_no_last_byte() {
    let mut script = Script::answered();
    script.client(30, &encrypted(&[FINISHED, 60]));
    script.server(50, &encrypted(&[100]));
    script.write(SERVER, &encrypted(&[5000]));
    script.flags(60, CLIENT, ACK);
    let row = script.row();
    assert_eq!((row.t_first_byte, row.t_last_byte), (Some(50), None));
}

#[test]
fn closing_alerts_are_neither_request_nor_response() {
    let mut script = Script::answered();
    script.client(30, &encrypted(&[FINISHED, ALERT]));
    script.server(40, &encrypted(&[230, ALERT]));
    let row = script.row();
    assert_eq!((row.status, row.t_first_byte), (Status::Complete, None));
}
