//! Early data (0-RTT): what became of it, and that neither it nor its response counts as handshake.

use pqtap_dissect::EarlyData::{Accepted, Offered, Rejected};
use pqtap_dissect::{Handshake, Status};

use crate::messages::*;
use crate::quic::{MS, both, finished, plain, say_full};
use crate::quic_script::Level::{Handshake as Secret, Initial, OneRtt};
use crate::quic_script::{Quic, ack, crypto, stream};
use crate::script::*;

const REQUEST: usize = 50;
const EXTENSIONS: usize = 10;
/// A ticket of 200 bytes in its message.
const TICKET: usize = 233;

fn hello() -> Vec<u8> {
    let ticket = [&[0, 41, 0, 208, 0, 206, 0, 200][..], &[7; 204]].concat();
    client_hello_message(32, &[EARLY_DATA, &ticket].concat())
}

fn resumption() -> Vec<u8> {
    server_hello_with(SHA256, 32, &[TLS13, PRE_SHARED_KEY].concat())
}

/// The ClientHello at 10, with early data of these sizes in its segment.
fn asked(sizes: &[usize]) -> Script {
    let mut script = Script::connected();
    script.client(10, &[records(22, &hello(), FULL_RECORD), encrypted(sizes)].concat());
    script
}

/// The server resumes at 20 with `flight`, and sends a record at 21, 22 and so on. Finished comes at 30,
/// and further records at 40, 41 and so on.
fn accepted(flight: &[usize], before: &[usize], after: &[usize]) -> Handshake {
    let mut script = asked(&[REQUEST]);
    script.server(20, &[resumption(), encrypted(flight)].concat());
    (21..).zip(before).for_each(|(time, size)| script.server(time, &encrypted(&[*size])));
    script.client(30, &encrypted(&[END_OF_EARLY_DATA, FINISHED]));
    (40..).zip(after).for_each(|(time, size)| script.server(time, &encrypted(&[*size])));
    script.row()
}

fn response(row: &Handshake) -> (Option<i64>, Option<i64>) {
    (row.t_first_byte, row.t_last_byte)
}

#[test]
fn the_response_follows_the_servers_finished_whether_or_not_that_shares_a_record() {
    for flight in [&[EXTENSIONS, FINISHED][..], &[60, FINISHED], &[EXTENSIONS + FINISHED]] {
        let row = accepted(flight, &[1000, 700], &[ALERT]);
        assert_eq!((row.early_data, row.t_fin, row.round_trips), (Some(Accepted), Some(30), Some(1)));
        assert_eq!(response(&row), (Some(21), Some(22)));
    }
}

#[test]
fn tickets_are_no_part_of_an_early_response() {
    let response = |before, after| response(&accepted(&[EXTENSIONS, FINISHED], before, after));
    assert_eq!(response(&[1000], &[TICKET, TICKET, ALERT]), (Some(21), Some(21)));
    assert_eq!(response(&[2 * TICKET, 1000], &[]), (Some(22), Some(22)));
    assert_eq!(response(&[FULL_RECORD], &[1000, TICKET]), (Some(21), Some(40)));
    assert_eq!(response(&[TICKET], &[TICKET]), (Some(21), Some(21)));
}

#[test]
fn neither_the_request_nor_the_response_counts_as_handshake() {
    let handshake = |request: &[usize], page: &[usize]| {
        let mut script = asked(request);
        let answer = script
            .write(SERVER, &[resumption(), encrypted(&[EXTENSIONS, FINISHED]), encrypted(page)].concat());
        answer.segments(1460).iter().for_each(|segment| script.send(20, segment));
        answer.segments(1460)[1..].iter().for_each(|segment| script.ack(25, CLIENT, segment));
        script.client(30, &encrypted(&[END_OF_EARLY_DATA, FINISHED]));
        let row = script.row();
        (row.from_client.unwrap(), row.from_server.unwrap(), row.flights)
    };
    assert_eq!(handshake(&[REQUEST], &[9000]), handshake(&[], &[]));
}

#[test]
fn without_end_of_early_data_the_request_comes_again_after_finished() {
    for (reply, flight) in [(resumption(), &[6, FINISHED][..]), (server_hello(32), &[6, 900, 260, FINISHED])]
    {
        let mut script = asked(&[]);
        let crossing = script.write(CLIENT, &encrypted(&[300]));
        script.server(20, &[reply, encrypted(flight)].concat());
        script.send(21, &crossing);
        script.client(30, &encrypted(&[FINISHED, REQUEST]));
        script.server(40, &encrypted(&[1000]));
        let row = script.row();
        assert_eq!((row.early_data, row.t_fin, row.fin_inferred), (Some(Rejected), Some(30), false));
        assert_eq!(response(&row), (Some(40), Some(40)));
    }
}

#[test]
fn a_hello_retry_request_rejects_it() {
    let mut script = asked(&[REQUEST]);
    script.server(20, &hello_retry_request());
    script.client(30, &client_hello(32));
    script.server(40, &[resumption(), encrypted(&[6, FINISHED])].concat());
    script.client(50, &encrypted(&[FINISHED]));
    let row = script.row();
    assert_eq!((row.early_data, row.t_fin, row.round_trips), (Some(Rejected), Some(50), Some(2)));
}

#[test]
fn it_is_only_offered_until_the_client_has_ended_it_without_padding() {
    let mut script = asked(&[REQUEST]);
    assert_eq!(script.row().early_data, Some(Offered));
    script.server(20, &[resumption(), encrypted(&[EXTENSIONS, FINISHED])].concat());
    assert_eq!(script.row().early_data, Some(Offered));
    script.client(30, &encrypted(&[100, 100]));
    assert_eq!(script.row().early_data, Some(Offered));
    assert_eq!(Script::answered().row().early_data, None);
}

#[test]
fn a_reset_that_overtakes_finished_does_not_hide_it() {
    let mut script = asked(&[REQUEST]);
    script.server(20, &[resumption(), encrypted(&[EXTENSIONS, FINISHED, 1000])].concat());
    script.flags(25, SERVER, RST);
    script.client(30, &encrypted(&[END_OF_EARLY_DATA, FINISHED]));
    assert_eq!(script.row().status, Status::Complete);
}

/// The server's flight at 10 ms, the page's datagrams 1 ms apart behind it, and Finished at 20 ms.
fn over_quic(reply: &[u8], extension: &[u8], page: usize) -> [Handshake; 2] {
    let mut quic = Quic::new(1);
    say_full(&mut quic, 0, CLIENT, Initial, &crypto(0, &hello()));
    (0..page).for_each(|_| quic.say_early(1));
    let extensions = message(8, &[&[0, 4 + extension.len() as u8, 0, 57, 0, 0], extension].concat());
    say_full(&mut quic, 10 * MS, SERVER, Initial, &[ack(0), crypto(0, &reply[5..])].concat());
    quic.say(10 * MS + 1, SERVER, Secret, &crypto(0, &[extensions, finished()].concat()));
    for part in 0..page {
        quic.say((11 + part as i64) * MS, SERVER, OneRtt, &stream(1000 * part, 1000, part + 1 == page));
    }
    quic.say(20 * MS, CLIENT, Secret, &[ack(0), crypto(0, &finished())].concat());
    quic.say(20 * MS + 1, CLIENT, OneRtt, &ack(0));
    both(&quic)
}

#[test]
fn over_quic_an_acceptance_shows_only_with_keys() {
    let fates = |reply: &[u8], extension| over_quic(reply, extension, 1).map(|row| row.early_data);
    assert_eq!(fates(&resumption(), EARLY_DATA), [Some(Offered), Some(Accepted)]);
    assert_eq!(fates(&resumption(), &[]), [Some(Offered), Some(Rejected)]);
    assert_eq!(fates(&server_hello(32), &[]), [Some(Rejected); 2]);
    assert_eq!(both(&plain(1, 0)).map(|row| row.early_data), [None; 2]);
}

#[test]
fn over_quic_datagrams_with_only_data_are_no_part_of_the_handshake() {
    let [bare, with_page] = [0, 3].map(|page| over_quic(&resumption(), EARLY_DATA, page));
    for (bare, row) in bare.iter().zip(&with_page) {
        assert_eq!((row.t_fin, row.fin_inferred, row.round_trips), (Some(20 * MS), false, Some(1)));
        assert_eq!((row.from_client, row.from_server), (bare.from_client, bare.from_server));
        assert_eq!(row.flights, bare.flights);
    }
    assert_eq!(response(&with_page[1]), (Some(11 * MS), Some(13 * MS)));
}
