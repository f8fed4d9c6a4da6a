//! QUIC in a capture that is not quite in order, or not quite whole.

use fastrand::Rng;
use pqtap_dissect::Limits;

use crate::quic::*;
use crate::quic_script::Level::OneRtt;
use crate::quic_script::*;
use crate::script::{self, RAW_IP};

#[test]
fn datagrams_in_any_order_give_the_row_that_their_stamps_do() {
    let mut retried = Quic::new(1);
    greet(&mut retried, 0);
    retried.retry(10 * MS, &[9; 12]);
    greet(&mut retried, 20 * MS);
    conclude(&mut retried, 30 * MS, 3, 0);
    shuffle(retried);
    shuffle(plain(1, 0));
}

fn shuffle(mut quic: Quic) {
    quic.say(50 * MS, SERVER, OneRtt, &stream(0, 100, true));
    let sorted = both(&quic);
    for seed in 0..500 {
        Rng::with_seed(seed).shuffle(&mut quic.datagrams);
        assert_eq!(both(&quic), sorted, "seed {seed}");
    }
}

#[test]
fn rows_stay_in_order_while_datagrams_wait() {
    let mut datagrams: Vec<_> =
        (1..=100).flat_map(|name| plain(name, i64::from(name) * 300 * MS).datagrams).collect();
    datagrams.chunks_mut(7).for_each(<[_]>::reverse);
    let (rows, counts) = dissect(&datagrams, b"", Limits { frames_per_sweep: 4, ..Limits::default() });
    assert_eq!((rows.len(), counts.out_of_order, counts.skipped), (100, 0, [].into()));
    assert!(rows.iter().all(|row| row.t_fin == Some(row.t_ch + 20 * MS)));
}

#[test]
fn a_step_of_the_clock_is_not_taken_for_disorder() {
    for step in [100 * MS, 9000 * MS] {
        let mut quic = Quic::new(1);
        greet(&mut quic, step);
        conclude(&mut quic, 10 * MS, 1, 0);
        let (rows, counts) = dissect(&quic.datagrams, b"", Limits::default());
        assert_eq!((rows.len(), counts.skewed), (1, 1));
    }
}

#[test]
fn every_datagram_that_the_snap_length_cut_is_counted_once() {
    let datagrams = plain(1, 0).datagrams;
    for snap_length in [60, 1000, 1227] {
        let cut = datagrams.iter().filter(|(_, packet)| packet.len() > snap_length).count();
        let (_, counts) = script::dissect(&datagrams, RAW_IP, snap_length, Limits::default());
        assert!(cut >= 2 && counts.cut_packets == cut as u64, "{snap_length}");
    }
}

#[test]
fn a_connection_does_not_end_while_its_datagrams_wait() {
    let mut quic = Quic::new(1);
    greet(&mut quic, 0);
    // The server's first flight is lost, but for its last datagram.
    quic.say(MS, SERVER, OneRtt, PING);
    conclude(&mut quic, 980 * MS, 1, 0);
    quic.say(1002 * MS, CLIENT, Level::Handshake, &crypto(0, &finished()));
    for time in [1003, 1004, 1500, 1985, 40_000] {
        quic.say(time * MS, if time == 1003 { CLIENT } else { SERVER }, OneRtt, PING);
    }
    assert_eq!(both(&quic).map(|row| row.t_fin), [Some(990 * MS); 2]);
}

#[test]
fn an_answer_that_is_written_early_does_not_go_to_the_last_connection_between_its_ends() {
    let mut datagrams = Vec::new();
    for (name, time) in [(1, 0), (2, 900 * MS), (3, 2500 * MS)] {
        let mut quic = Quic::new(name);
        // As browsers do, the client has no ID of its own.
        quic.ids[SERVER] = Vec::new();
        greet(&mut quic, time);
        conclude(&mut quic, time + 10 * MS, 1, 0);
        quic.say(time + 30 * MS, SERVER, OneRtt, PING);
        quic.datagrams[..3].rotate_right(1);
        datagrams.append(&mut quic.datagrams);
    }
    let (rows, _) = dissect(&datagrams, b"", Limits::default());
    let totals: Vec<_> =
        rows.iter().map(|row| (row.t_start == Some(row.t_ch), row.t_fin.map(|fin| fin - row.t_ch))).collect();
    assert_eq!(totals, [(true, Some(20 * MS)); 3]);
}
