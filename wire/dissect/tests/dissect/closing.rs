//! What the link loses of a connection's end changes neither Finished nor the page's last byte.

use crate::messages::*;
use crate::script::*;

/// A request at 30, and a page with a body of `bytes` at 50. Returns the server's close_notify, unsent.
fn served(bytes: usize) -> (Script, Piece) {
    let mut script = Script::answered();
    script.client(30, &encrypted(&[FINISHED, 60]));
    script.server(40, &encrypted(&[100]));
    script.server(50, &encrypted(&[bytes]));
    let alert = script.write(SERVER, &encrypted(&[ALERT]));
    (script, alert)
}

#[test]
fn a_page_keeps_its_last_byte_if_the_closing_alert_is_lost() {
    // The second page ends with a record that looks like an alert.
    for bytes in [5000, ALERT] {
        for flags in [FIN | ACK, ACK] {
            let (mut script, _) = served(bytes);
            script.flags(60, SERVER, flags);
            script.flags(70, SERVER, RST);
            assert_eq!(script.row().t_last_byte, Some(50), "{bytes} bytes, flags {flags}");
        }
    }
}

#[test]
fn a_page_keeps_its_last_byte_if_the_alert_and_the_fin_are_lost() {
    let (mut script, _) = served(5000);
    assert_eq!(script.row().t_last_byte, Some(50));
    script.write(SERVER, &[0]); // The FIN takes a number.
    script.flags(60, SERVER, ACK);
    assert_eq!(script.row().t_last_byte, Some(50));
}

#[test]
fn a_page_keeps_its_last_byte_if_a_part_of_the_alert_is_lost() {
    for (seen, fin) in [(0..3, true), (0..10, true), (0..10, false), (10..24, false)] {
        let (mut script, alert) = served(5000);
        script.send(55, &alert.part(seen.clone()));
        if fin {
            script.flags(60, SERVER, FIN | ACK);
        }
        assert_eq!(script.row().t_last_byte, Some(50), "{seen:?}");
    }
}

#[test]
fn a_gap_of_another_size_than_an_alerts_may_hold_a_part_of_the_page() {
    for lost in [&[1][..], &[3], &[900], &[ALERT, ALERT]] {
        let mut script = Script::answered();
        script.client(30, &encrypted(&[FINISHED, 60]));
        script.server(50, &encrypted(&[100]));
        script.write(SERVER, &encrypted(lost));
        script.flags(60, SERVER, FIN | ACK);
        assert_eq!(script.row().t_last_byte, None, "{lost:?}");
    }
}

#[test]
fn a_flight_in_one_record_is_finished_if_the_clients_closing_alert_is_lost() {
    let mut script = Script::answered();
    script.client(30, &encrypted(&[1500]));
    script.write(CLIENT, &encrypted(&[ALERT]));
    script.flags(40, CLIENT, FIN | ACK);
    assert_eq!(script.row().t_fin, Some(30));
}
