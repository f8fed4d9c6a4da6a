//! Flights, the connection's start, and the groups on offer.

use pqtap_dissect::{Flight, Limits};

use crate::messages::*;
use crate::script::*;

#[test]
fn a_flight_is_one_sides_packets_with_payload_through_finished() {
    let mut script = Script::connected();
    let (hello, reply, rest) = (client_hello(32), server_hello(32), encrypted(&[6, 900, 260, FINISHED]));
    script.client(10, &hello);
    script.flags(11, SERVER, ACK);
    script.server(20, &reply);
    script.flags(21, CLIENT, ACK);
    script.server(25, &rest);
    script.client(30, &encrypted(&[FINISHED]));
    script.client(31, &encrypted(&[80]));
    script.server(40, &encrypted(&[500]));
    let flight = |from_client, start_ns, end_ns, payload: usize, packets: u32| {
        let bytes = (payload + HEADERS * packets as usize) as i64;
        Flight { from_client, start_ns, end_ns, bytes, packets }
    };
    let answer = flight(false, 20, 25, reply.len() + rest.len(), 2);
    assert_eq!(
        script.row().flights,
        [flight(true, 10, 10, hello.len(), 1), answer, flight(true, 30, 30, 58, 1)]
    );
}

#[test]
fn without_finished_there_are_flights_up_to_a_limit_but_no_round_trips() {
    let mut script = Script::answered();
    for time in 100..200 {
        script.client(2 * time, CHANGE_CIPHER_SPEC);
        script.server(2 * time + 1, CHANGE_CIPHER_SPEC);
    }
    let row = script.row();
    assert_eq!((row.flights.len(), row.round_trips), (64, None));
    assert!(row.flights.iter().all(|flight| flight.packets == 1));
}

#[test]
fn a_connection_starts_with_its_first_syn() {
    let mut script = Script::new();
    script.flags(3, CLIENT, SYN);
    script.connect(1000);
    script.handshake(1010);
    assert_eq!(script.row().t_start, Some(3));
    script.packets.drain(..2);
    assert_eq!(script.row().t_start, None);
}

#[test]
fn the_offer_is_the_key_shares_and_the_supported_groups_without_grease() {
    let supported = [0, 10, 0, 8, 0, 6, 0x3a, 0x3a, 0, 29, 0x2a, 0x3a];
    let mut script = Script::connected();
    script.client(10, &records(22, &client_hello_message(200, &supported), FULL_RECORD));
    let row = script.row();
    assert_eq!((row.offered_groups, row.offer_is_whole), (vec![29, 0x2a3a, GROUP], true));
    let cut = only(dissect(&script.packets, RAW_IP, 200, Limits::default()).0);
    assert_eq!((cut.offered_groups, cut.offer_is_whole), (vec![GROUP], false));
}
