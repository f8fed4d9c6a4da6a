//! The clocks behind the ports' stamps, read before and after a capture.

use anyhow::Result;
use serde::Serialize;

use crate::clock::{Clock, Offset, Pace};

/// NTP steers the system's clock by up to 500 ppm, and a card's oscillator is within 100 ppm.
const MAX_CARD_DRIFT_PPM: i64 = 1_000;

/// Each port's clock: a card's by its PTP index, or else the wall clock.
pub struct Clocks(Vec<(Option<u32>, Clock)>);

/// Where a port's clock stood at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    card: bool,
    /// Against the system's steady clock.
    pace: Offset,
    /// Against the first port's clock, unless it is that clock.
    apart: Option<Offset>,
}

/// A port's offset from the first port, as `merge --correct` takes it, and how well it is known.
#[derive(Debug, PartialEq, Serialize)]
pub struct Correction {
    capture: usize,
    t0_ns: i64,
    offset0_ns: i64,
    t1_ns: i64,
    offset1_ns: i64,
    uncertainty_ns: i64,
}

impl Clocks {
    pub fn open(cards: impl Iterator<Item = Option<u32>>) -> Result<Self> {
        let open = |card: Option<u32>| Ok((card, card.map_or(Ok(Clock::WALL), Clock::ptp)?));
        cards.map(open).collect::<Result<_>>().map(Self)
    }

    pub fn read(&self) -> Result<Vec<Reading>> {
        let (first_card, first) = &self.0[0];
        let read = |(card, clock): &(Option<u32>, Clock)| {
            let apart = (card != first_card).then(|| clock.ahead_of(first)).transpose()?;
            Ok(Reading { card: card.is_some(), pace: clock.ahead_of(&Clock::STEADY)?, apart })
        };
        self.0.iter().map(read).collect()
    }

    /// How far the first port's clock is ahead of the wall clock, unless it is the wall clock.
    pub fn anchor(&self) -> Result<Option<Offset>> {
        let (card, clock) = &self.0[0];
        card.map(|_| clock.ahead_of(&Clock::WALL)).transpose()
    }
}

impl Reading {
    pub fn time_ns(&self) -> i64 {
        self.pace.time_ns
    }

    /// How a card's clock ran against the system's until `later`.
    pub fn pace(&self, later: &Self) -> Option<Pace> {
        self.card.then(|| self.pace.pace_until(&later.pace))
    }

    /// The correction for port `index` until `later`, if it needs one. Fails if its clock was set.
    pub fn correction(&self, later: &Self, index: usize) -> Result<Option<Correction>> {
        self.pace.ensure_steady(&later.pace, if self.card { MAX_CARD_DRIFT_PPM } else { 0 })?;
        Ok(self.apart.zip(later.apart).map(|(before, after)| Correction {
            capture: index,
            t0_ns: before.time_ns,
            offset0_ns: before.offset_ns,
            t1_ns: after.time_ns,
            offset1_ns: after.offset_ns,
            uncertainty_ns: before.uncertainty_ns.max(after.uncertainty_ns),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::NS_PER_S;

    fn corrections(clocks: &Clocks) -> Vec<Option<Correction>> {
        let (before, after) = (clocks.read().unwrap(), clocks.read().unwrap());
        (0..2).map(|port| before[port].correction(&after[port], port).unwrap()).collect()
    }

    #[test]
    fn ports_that_share_a_clock_need_no_correction() {
        let clocks = Clocks(vec![(Some(2), Clock::STEADY), (Some(2), Clock::STEADY)]);
        assert_eq!(corrections(&clocks), [None, None]);
    }

    #[test]
    fn the_correction_takes_a_stamp_to_the_first_ports_clock_and_the_anchor_on_to_the_wall() {
        let clocks = Clocks(vec![(Some(0), Clock::STEADY), (Some(1), Clock::WALL)]);
        let [None, Some(correction)] = &corrections(&clocks)[..] else { panic!("one correction") };
        let anchor = clocks.anchor().unwrap().unwrap();
        assert_eq!(correction.capture, 1);

        let before = Clock::STEADY.now_ns().unwrap() - correction.uncertainty_ns;
        let stamp = Clock::WALL.now_ns().unwrap();
        let after = Clock::STEADY.now_ns().unwrap() + correction.uncertainty_ns;
        let corrected = stamp - correction.offset1_ns;
        assert!((before..=after).contains(&corrected));
        let error = corrected - anchor.offset_ns - stamp;
        assert!(error.abs() <= correction.uncertainty_ns + anchor.uncertainty_ns);
    }

    #[test]
    fn a_card_may_drift_but_the_wall_clock_may_not_move_against_the_steady_one() {
        let after_1_s = |card, drift_ns| {
            let at = |time_ns, offset_ns| Reading {
                card,
                pace: Offset { time_ns, offset_ns, uncertainty_ns: 50 },
                apart: None,
            };
            at(0, 0).correction(&at(NS_PER_S + drift_ns, drift_ns), 0)
        };
        assert!(after_1_s(true, 80_000).is_ok());
        assert!(after_1_s(true, 2_000_000).is_err());
        assert!(after_1_s(false, 80_000).is_err());
    }
}
