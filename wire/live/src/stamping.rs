//! Switching a card's hardware stamps on and back, and the `stamping` command.

use std::{error, fmt};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::libc::{HWTSTAMP_FILTER_ALL, SOF_TIMESTAMPING_RAW_HARDWARE, SOF_TIMESTAMPING_RX_HARDWARE};
use serde_json::json;

use crate::nic::{Driver, Nic, Setting};
use crate::session::emit;

const OTHER_CARD: &str = "Use a card that stamps every frame (Intel X550, i210, i225, i226, i350 or \
                          E810, or ConnectX), or choose software stamps.";
/// These drivers offer to stamp all frames, but their cards stamp no further one until the last
/// stamp has been read.
const ONE_STAMP_REGISTER: [&str; 1] = ["e1000e"];

#[derive(clap::Args)]
pub struct Options {
    interface: String,
    /// First apply a setting, in the form in which this command prints it.
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Setting>(text))]
    set: Option<Setting>,
}

pub fn run(options: &Options) -> Result<()> {
    let interface = &options.interface;
    let nic = Nic::open(interface).with_context(|| interface.clone())?;
    if let Some(setting) = options.set {
        restore(&nic, setting).with_context(|| interface.clone())?;
    }
    let clock = stamping_clock(&nic);
    let refusal = clock.as_ref().err();
    emit(&json!({
        "interface": interface,
        "hardware": clock.is_ok(),
        "reason": refusal.map(|refusal| &refusal.reason),
        "remedy": refusal.and_then(|refusal| refusal.remedy),
        "clock": clock.as_ref().ok(),
        "setting": nic.setting().ok(),
    }))
}

/// A card that stamps every frame that it receives. The setting holds for the whole device, so
/// the old one is put back, at the latest on drop.
pub struct Stamper<D: Driver> {
    driver: D,
    old: Option<Setting>,
    /// The N of the /dev/ptpN that the stamps come from.
    pub clock: u32,
}

impl<D: Driver> Stamper<D> {
    pub fn enable(driver: D) -> Result<Self> {
        let clock = stamping_clock(&driver)?;
        // Some drivers can be set but not asked; they start with stamps off.
        let old = driver.setting().unwrap_or_default();
        let wanted = Setting { rx_filter: HWTSTAMP_FILTER_ALL, ..old };
        let applied = driver.apply(wanted).map_err(explain)?;
        let stamper = Self { driver, old: Some(old), clock };
        let filter = applied.rx_filter;
        ensure!(
            filter == HWTSTAMP_FILTER_ALL,
            Refusal::unfit(&format!("its driver chose to stamp only some frames (filter {filter})"))
        );
        Ok(stamper)
    }

    /// Puts the old setting back.
    pub fn finish(&mut self) -> Result<()> {
        self.old.take().map_or(Ok(()), |old| restore(&self.driver, old))
    }
}

impl<D: Driver> Drop for Stamper<D> {
    fn drop(&mut self) {
        // Another error is already on its way to the user.
        let _ = self.finish();
    }
}

/// Why a card does not stamp, and what to do about it.
#[derive(Debug)]
struct Refusal {
    reason: String,
    remedy: Option<&'static str>,
}

impl Refusal {
    fn unfit(reason: &str) -> Self {
        Self { reason: reason.to_owned(), remedy: Some(OTHER_CARD) }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.reason)?;
        self.remedy.map_or(Ok(()), |remedy| write!(out, ". {remedy}"))
    }
}

impl error::Error for Refusal {}

/// The clock with which a card can stamp all received frames, or the reason why it cannot.
fn stamping_clock(driver: &impl Driver) -> Result<u32, Refusal> {
    let ability = driver.ability().map_err(explain)?;
    let needed = SOF_TIMESTAMPING_RX_HARDWARE | SOF_TIMESTAMPING_RAW_HARDWARE;
    if ability.so_timestamping & needed != needed {
        return Err(Refusal::unfit("it has no hardware receive timestamps"));
    }
    if ability.rx_filters[0] & (1 << HWTSTAMP_FILTER_ALL) == 0 {
        return Err(Refusal::unfit("it stamps only PTP frames, not all"));
    }
    if let Some(name) = driver.name().ok().filter(|name| ONE_STAMP_REGISTER.contains(&name.as_str())) {
        return Err(Refusal::unfit(&format!(
            "{name} cards hold one stamp at a time, and miss frames in a burst"
        )));
    }
    // ixgbe has a clock only while the port is up.
    u32::try_from(ability.phc_index).map_err(|_| match driver.is_up() {
        Ok(false) => Refusal {
            reason: "it is down, and shows no PTP clock".to_owned(),
            remedy: Some("Bring it up with `ip link set`."),
        },
        _ => Refusal::unfit("it has no PTP clock to check its stamps against"),
    })
}

fn restore(driver: &impl Driver, setting: Setting) -> Result<()> {
    if driver.setting() != Ok(setting) {
        driver.apply(setting).map_err(explain).context("cannot put the stamping setting back")?;
    }
    Ok(())
}

fn explain(error: Errno) -> Refusal {
    match error {
        Errno::EPERM => {
            Refusal { reason: "setting hardware stamps needs root or CAP_NET_ADMIN".to_owned(), remedy: None }
        }
        Errno::ERANGE => Refusal::unfit("its driver refuses that choice of frames to stamp"),
        Errno::EOPNOTSUPP | Errno::EINVAL => Refusal::unfit("its driver has no hardware stamps"),
        other => Refusal {
            reason: format!("its driver fails to set hardware stamps: {}", other.desc()),
            remedy: None,
        },
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use nix::libc::{HWTSTAMP_FILTER_PTP_V2_EVENT, HWTSTAMP_FILTER_SOME};

    use super::*;
    use crate::nic::Ability;

    const PTP_DAEMON: Setting = Setting { flags: 0, tx_type: 1, rx_filter: HWTSTAMP_FILTER_PTP_V2_EVENT };

    struct Card {
        name: &'static str,
        up: bool,
        ability: Ability,
        setting: Cell<Setting>,
        readable: bool,
        /// What the driver makes of a request for all frames.
        filter_for_all: nix::Result<u32>,
    }

    impl Driver for &Card {
        fn name(&self) -> nix::Result<String> {
            Ok(self.name.to_owned())
        }

        fn is_up(&self) -> nix::Result<bool> {
            Ok(self.up)
        }

        fn ability(&self) -> nix::Result<Ability> {
            Ok(self.ability)
        }

        fn setting(&self) -> nix::Result<Setting> {
            self.readable.then(|| self.setting.get()).ok_or(Errno::EOPNOTSUPP)
        }

        fn apply(&self, mut setting: Setting) -> nix::Result<Setting> {
            if setting.rx_filter == HWTSTAMP_FILTER_ALL {
                setting.rx_filter = self.filter_for_all?;
            }
            self.setting.set(setting);
            Ok(setting)
        }
    }

    fn able_card() -> Card {
        let ability = Ability {
            so_timestamping: SOF_TIMESTAMPING_RX_HARDWARE | SOF_TIMESTAMPING_RAW_HARDWARE,
            phc_index: 3,
            rx_filters: [1 << HWTSTAMP_FILTER_ALL, 0, 0, 0],
            ..Ability::default()
        };
        let filter_for_all = Ok(HWTSTAMP_FILTER_ALL);
        Card {
            name: "igc",
            up: true,
            ability,
            setting: Cell::new(PTP_DAEMON),
            readable: true,
            filter_for_all,
        }
    }

    #[test]
    fn only_the_filter_changes_and_the_old_setting_returns() {
        let card = able_card();
        let mut stamper = Stamper::enable(&card).unwrap();
        assert_eq!(stamper.clock, 3);
        assert_eq!(card.setting.get(), Setting { rx_filter: HWTSTAMP_FILTER_ALL, ..PTP_DAEMON });
        stamper.finish().unwrap();
        assert_eq!(card.setting.get(), PTP_DAEMON);
    }

    #[test]
    fn a_driver_that_cannot_be_asked_is_switched_off_afterwards() {
        let card = Card { readable: false, ..able_card() };
        drop(Stamper::enable(&card).unwrap());
        assert_eq!(card.setting.get(), Setting::default());
    }

    #[test]
    fn each_refusal_gives_its_reason_and_leaves_the_setting() {
        type Flaw = fn(&mut Card);
        let flaws: [(Flaw, &str); 10] = [
            (|card| card.ability.so_timestamping = 0, "no hardware receive"),
            (|card| card.ability.rx_filters[0] = 1 << HWTSTAMP_FILTER_PTP_V2_EVENT, "only PTP"),
            (|card| card.ability.phc_index = -1, "no PTP clock to check"),
            (|card| (card.ability.phc_index, card.up) = (-1, false), "Bring it up"),
            (|card| card.name = "e1000e", "e1000e cards hold one stamp at a time"),
            (|card| card.filter_for_all = Err(Errno::EPERM), "CAP_NET_ADMIN"),
            (|card| card.filter_for_all = Err(Errno::ERANGE), "refuses that choice"),
            (|card| card.filter_for_all = Err(Errno::EOPNOTSUPP), "driver has no"),
            (|card| card.filter_for_all = Err(Errno::EBUSY), "busy"),
            (|card| card.filter_for_all = Ok(HWTSTAMP_FILTER_SOME), "only some"),
        ];
        for (flaw, reason) in flaws {
            let mut card = able_card();
            flaw(&mut card);
            let refusal = Stamper::enable(&card).err().unwrap().to_string();
            assert!(refusal.contains(reason), "{refusal}");
            assert_eq!(card.setting.get(), PTP_DAEMON);
        }
    }
}
