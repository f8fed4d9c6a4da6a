//! How a handshake ends, and what is left empty when it does not.

use pqtap_dissect::capture::Frame;
use pqtap_dissect::{Dissector, Limits, Status, Version};

use crate::messages::*;
use crate::script::*;

fn asked() -> Script {
    let mut script = Script::connected();
    script.client(10, &client_hello(32));
    script
}

#[test]
fn a_client_hello_alone_has_no_server_hello() {
    let mut script = asked();
    script.flags(20, SERVER, RST | ACK);
    let row = script.row();
    assert_eq!((row.status, row.version, row.resumed), (Status::NoServerHello, None, None));
    assert_eq!((row.t_ch_end, row.t_sh, row.from_client), (Some(10), None, None));
}

#[test]
fn a_retry_request_is_no_server_hello() {
    let mut script = asked();
    script.server(20, &hello_retry_request());
    let row = script.row();
    assert_eq!((row.status, row.hello_retry, row.group, row.t_sh), (Status::NoServerHello, true, None, None));
}

#[test]
fn a_silent_client_has_no_finished() {
    let row = Script::answered().row();
    assert_eq!(
        (row.status, row.group, row.t_sh, row.t_fin),
        (Status::NoFinished, Some(GROUP), Some(20), None)
    );
}

#[test]
fn an_alert_in_place_of_the_server_hello_is_an_alert() {
    let mut script = asked();
    script.server(20, PLAIN_ALERT);
    assert_eq!(script.row().status, Status::Alert);
}

#[test]
fn an_alert_in_place_of_finished_is_an_alert_from_either_side_encrypted_or_not() {
    for (side, alert) in
        [(CLIENT, PLAIN_ALERT), (CLIENT, &encrypted(&[ALERT])), (SERVER, &encrypted(&[ALERT]))]
    {
        let mut script = Script::answered();
        let alert = script.write(side, alert);
        script.send(30, &alert);
        let row = script.row();
        assert_eq!((row.status, row.t_fin), (Status::Alert, None));
    }
}

#[test]
fn an_older_version_is_named_and_has_both_hellos() {
    let mut script = asked();
    script.server(20, &server_hello_with(0xc02f, 32, &[]));
    script.client(30, &[CHANGE_CIPHER_SPEC, &encrypted(&[FINISHED])].concat());
    let row = script.row();
    assert_eq!((row.status, row.t_sh, row.t_fin), (Status::NotTls13, Some(20), None));
    assert_eq!(row.version.unwrap().to_string(), "1.2");
    assert_eq!(
        [0x0300, 0x0301, 0x7f16].map(|wire| Version(wire).to_string()),
        ["ssl3", "1.0", "1.3-draft22"]
    );
}

#[test]
fn half_a_client_hello_is_truncated() {
    let mut script = Script::connected();
    let [seen, _] = script.write(CLIENT, &client_hello(1216)).split(600);
    script.send(10, &seen);
    let row = script.row();
    assert_eq!((row.status, row.t_ch, row.t_ch_end), (Status::Truncated, 10, None));
    assert_eq!(row.client_random, Some(0xc1c1_c1c1_c1c1_c1c1));
}

#[test]
fn a_finished_that_only_the_capture_missed_is_truncated() {
    let mut script = Script::answered();
    script.write(CLIENT, &encrypted(&[FINISHED]));
    script.server(40, &encrypted(&[ALERT]));
    script.close(50);
    assert_eq!(script.row().status, Status::Truncated);
}

#[test]
fn a_finished_that_the_network_lost_is_no_finished() {
    let mut script = Script::answered();
    script.write(CLIENT, &encrypted(&[FINISHED]));
    script.flags(40, CLIENT, FIN | ACK);
    assert_eq!(script.row().status, Status::NoFinished);
}

#[test]
fn a_missed_server_packet_costs_only_the_servers_counts() {
    let mut script = asked();
    script.server(20, &server_hello(32));
    script.write(SERVER, &encrypted(&[900]));
    script.server(22, &encrypted(&[260, FINISHED]));
    script.client(30, &encrypted(&[FINISHED]));
    let row = script.row();
    assert_eq!((row.status, row.t_fin, row.from_server), (Status::Complete, Some(30), None));
    assert!(row.from_client.is_some());
}

#[test]
fn only_an_acknowledgement_may_show_that_the_end_of_a_flight_was_missed() {
    let mut script = asked();
    script.server(20, &server_hello(32));
    script.write(SERVER, &encrypted(&[900, 260, FINISHED]));
    script.client(30, &encrypted(&[FINISHED]));
    let row = script.row();
    assert_eq!((row.status, row.from_server), (Status::Complete, None));

    let mut script = Script::answered();
    script.client(30, &encrypted(&[900]));
    script.write(CLIENT, &encrypted(&[260, FINISHED]));
    script.flags(40, SERVER, ACK);
    assert_eq!(script.row().status, Status::Truncated);
}

#[test]
fn an_earlier_connections_acknowledgement_shows_no_missed_packet() {
    let mut script = Script::new();
    script.flags(0, CLIENT, SYN);
    script.write(CLIENT, &[0; 5000]);
    script.flags(1, SERVER, ACK); // from TIME-WAIT
    script.connect(100);
    script.handshake(110);
    assert!(script.row().from_client.is_some());
}

#[test]
fn a_download_of_gigabytes_makes_no_early_acknowledgement_look_like_a_miss() {
    const GIB: usize = 1 << 30;
    let mut script = Script::connected();
    script.handshake(10);
    let expected = script.row().from_server;
    let mut piece = script.write(SERVER, &[]);
    for time in 40..43 {
        script.send(time, &piece);
        piece.offset += GIB;
    }
    let mut dissector = Dissector::default();
    for (time, packet) in &mut script.packets {
        packet[2..4].fill(0); // With no IP length, what the snap length cut counts as payload.
        let missing = if *time < 40 { 0 } else { GIB };
        dissector.push(&Frame { time: *time, link: RAW_IP, data: packet, missing });
    }
    assert!(expected.is_some());
    assert_eq!(only(dissector.finish().0).from_server, expected);
}

#[test]
fn any_snap_length_gives_the_true_values_or_says_truncated() {
    let mut script = Script::connected();
    script.client(10, &client_hello(1216));
    script.server(20, &[server_hello(1120), encrypted(&[6, 900, 260, FINISHED])].concat());
    script.client(30, &[CHANGE_CIPHER_SPEC, &encrypted(&[FINISHED])].concat());
    let whole = script.row();
    for snap_length in HEADERS + 11..300 {
        let (rows, counts) = dissect(&script.packets, RAW_IP, snap_length, Limits::default());
        let row = only(rows);
        assert!(counts.cut_packets >= 2);
        assert_eq!((row.t_ch, row.t_ch_end), (whole.t_ch, whole.t_ch_end));
        if row.status == Status::Complete {
            assert_eq!(
                (row.t_fin, row.from_client, row.from_server),
                (whole.t_fin, whole.from_client, whole.from_server)
            );
        } else {
            assert_eq!((row.status, row.from_client, row.from_server), (Status::Truncated, None, None));
            assert!(snap_length < 128, "{snap_length}");
        }
    }
}
