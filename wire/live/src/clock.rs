//! Reading clocks, and comparing one with another.

use std::fs::File;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result, ensure};
use nix::time::{ClockId, clock_gettime};
use serde::Serialize;

pub const NS_PER_S: i64 = 1_000_000_000;
/// Readings for one comparison. The quickest was disturbed least.
const READINGS: usize = 25;

/// A clock of the system or of a network card.
pub struct Clock {
    id: ClockId,
    _device: Option<File>,
}

impl Clock {
    /// The clock of the kernel's software stamps.
    pub const WALL: Self = Self { id: ClockId::CLOCK_REALTIME, _device: None };
    /// Runs at the wall clock's pace, but is never set.
    pub const STEADY: Self = Self { id: ClockId::CLOCK_MONOTONIC, _device: None };
    /// Like `STEADY`, but it also runs while the machine is suspended.
    pub const BOOT: Self = Self { id: ClockId::CLOCK_BOOTTIME, _device: None };

    pub fn ptp(index: u32) -> Result<Self> {
        let path = format!("/dev/ptp{index}");
        let device = File::open(&path)
            .with_context(|| format!("cannot read the card's clock {path}, which needs root"))?;
        // The kernel's FD_TO_CLOCKID.
        let id = ClockId::from_raw((!device.as_raw_fd() << 3) | 3);
        Ok(Self { id, _device: Some(device) })
    }

    pub fn now_ns(&self) -> Result<i64> {
        let time = clock_gettime(self.id).context("cannot read a clock")?;
        Ok(time.tv_sec() * NS_PER_S + time.tv_nsec())
    }

    /// How far this clock is ahead of `reference`.
    pub fn ahead_of(&self, reference: &Self) -> Result<Offset> {
        Offset::measure(|| Ok([reference.now_ns()?, self.now_ns()?, reference.now_ns()?]))
    }
}

/// When a clock read `time_ns`, it was `offset_ns` ahead of another, give or take `uncertainty_ns`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Offset {
    pub time_ns: i64,
    pub offset_ns: i64,
    pub uncertainty_ns: i64,
}

/// While `elapsed_ns` passed on another clock, a clock gained `gained_ns`, give or take `uncertainty_ns`.
#[derive(Debug, PartialEq, Serialize)]
pub struct Pace {
    pub elapsed_ns: i64,
    pub gained_ns: i64,
    pub uncertainty_ns: i64,
}

impl Offset {
    /// The best of several readings of the clock, each between two readings of the reference.
    fn measure(mut read: impl FnMut() -> Result<[i64; 3]>) -> Result<Self> {
        let readings = (0..READINGS).map(|_| read()).collect::<Result<Vec<_>>>()?;
        let [before, time_ns, after] = readings
            .into_iter()
            .filter(|[before, _, after]| before <= after)
            .min_by_key(|[before, _, after]| after - before)
            .context("a clock runs backward")?;
        let uncertainty_ns = (after - before + 1) / 2;
        Ok(Self { time_ns, offset_ns: time_ns - before - uncertainty_ns, uncertainty_ns })
    }

    pub fn pace_until(&self, later: &Self) -> Pace {
        let gained_ns = later.offset_ns - self.offset_ns;
        let uncertainty_ns = self.uncertainty_ns + later.uncertainty_ns;
        Pace { elapsed_ns: later.time_ns - self.time_ns - gained_ns, gained_ns, uncertainty_ns }
    }

    /// Fails unless a drift of at most `ppm` explains the change from this offset to a later one.
    pub fn ensure_steady(&self, later: &Self, ppm: i64) -> Result<()> {
        ensure!(
            later.time_ns != self.time_ns,
            "its clock stands still; use another card, or choose software stamps"
        );
        let Pace { elapsed_ns, gained_ns: jump, uncertainty_ns } = self.pace_until(later);
        ensure!(
            jump.abs() <= (elapsed_ns / 1_000_000 + 1) * ppm + uncertainty_ns,
            "its clock jumped by {jump} ns during the capture; stop whatever sets it \
             (NTP, ptp4l, phc2sys), and do not suspend the host"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offset(time_ns: i64, offset_ns: i64) -> Offset {
        Offset { time_ns, offset_ns, uncertainty_ns: 1_000 }
    }

    #[test]
    fn the_quickest_reading_gives_the_offset() {
        let interrupted = [0, 5_100, 90_000];
        let backward = [200_000, 0, 100];
        let quick = [100_000, 106_000, 102_000];
        let mut readings = [interrupted, backward, quick].into_iter().cycle();
        let measured = Offset::measure(|| Ok(readings.next().unwrap())).unwrap();
        assert_eq!(measured, offset(106_000, 5_000));
    }

    #[test]
    fn a_clock_that_is_behind_has_a_negative_offset() {
        let epoch = 1_800_000_000 * NS_PER_S;
        let measured = Offset::measure(|| Ok([epoch, 7_000, epoch + 2_000])).unwrap();
        assert_eq!(measured, offset(7_000, 6_000 - epoch));
    }

    #[test]
    fn a_real_clock_has_no_offset_from_itself() {
        let measured = Clock::STEADY.ahead_of(&Clock::STEADY).unwrap();
        assert!(measured.offset_ns.abs() <= measured.uncertainty_ns);
    }

    #[test]
    fn drift_passes_but_a_set_or_stopped_clock_does_not() {
        let before = offset(NS_PER_S, 500);
        let after_10_s = |jump| offset(11 * NS_PER_S + jump, 500 + jump);
        assert!(before.ensure_steady(&after_10_s(-900_000), 100).is_ok());
        assert!(before.ensure_steady(&after_10_s(1_500), 0).is_ok());
        for jump in [1_100_000, -1_100_000, -20 * NS_PER_S, 37 * NS_PER_S] {
            let refusal = before.ensure_steady(&after_10_s(jump), 100).unwrap_err();
            assert!(refusal.to_string().contains(&format!("jumped by {jump} ns")));
        }
        let refusal = before.ensure_steady(&after_10_s(-10 * NS_PER_S), 100).unwrap_err();
        assert!(refusal.to_string().contains("stands still"));
    }

    #[test]
    fn the_pace_is_the_gain_on_the_reference() {
        let pace = offset(NS_PER_S, 500).pace_until(&offset(3 * NS_PER_S + 40_000, 40_500));
        let expected =
            serde_json::json!({"elapsed_ns": 2 * NS_PER_S, "gained_ns": 40_000, "uncertainty_ns": 2_000});
        assert_eq!(serde_json::to_value(pace).unwrap(), expected);
    }

    #[test]
    fn a_missing_card_clock_is_named() {
        let refusal = Clock::ptp(4_000).err().unwrap();
        assert!(refusal.to_string().contains("/dev/ptp4000"));
    }
}
