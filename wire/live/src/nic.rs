//! Asking an interface's driver about its abilities and settings.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::libc::{self, c_int};
use nix::net::if_::if_nametoindex;
use serde::{Deserialize, Serialize};

const ETHTOOL_GDRVINFO: u32 = 0x03;
const ETHTOOL_GTSO: u32 = 0x1e;
const ETHTOOL_GET_TS_INFO: u32 = 0x41;

/// The kernel's `ethtool_drvinfo`.
#[repr(C)]
struct DriverInfo {
    command: u32,
    name: [u8; 32],
    rest: [u8; 160],
}

/// What a driver says that it can stamp: the kernel's `ethtool_ts_info`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Ability {
    pub command: u32,
    pub so_timestamping: u32,
    pub phc_index: i32,
    pub tx_types: [u32; 4],
    pub rx_filters: [u32; 4],
}

/// What a device stamps at present: the kernel's `hwtstamp_config`. The default is nothing.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub flags: u32,
    pub tx_type: u32,
    pub rx_filter: u32,
}

/// A driver's stamping calls. Tests put a constructed card behind them.
pub trait Driver {
    fn name(&self) -> nix::Result<String>;
    fn is_up(&self) -> nix::Result<bool>;
    fn ability(&self) -> nix::Result<Ability>;
    fn setting(&self) -> nix::Result<Setting>;
    /// Asks for a setting, and returns the one that the driver applied.
    fn apply(&self, setting: Setting) -> nix::Result<Setting>;
}

/// An interface of this network namespace.
pub struct Nic {
    pub index: c_int,
    name: [libc::c_char; libc::IFNAMSIZ],
    socket: UnixDatagram,
}

impl Nic {
    pub fn open(interface: &str) -> Result<Self> {
        let index = if_nametoindex(interface).ok().filter(|_| interface.len() < libc::IFNAMSIZ);
        let index = index.context("there is no such interface; `ip link` lists them")? as c_int;
        let byte = |at| interface.as_bytes().get(at).map_or(0, |byte| *byte as libc::c_char);
        Ok(Self { index, name: std::array::from_fn(byte), socket: UnixDatagram::unbound()? })
    }

    pub fn is_ethernet(&self) -> nix::Result<bool> {
        let request = self.call(libc::SIOCGIFHWADDR, std::ptr::null_mut())?;
        // SAFETY: this request answers in that member.
        let kind = unsafe { request.ifr_ifru.ifru_hwaddr.sa_family };
        Ok([libc::ARPHRD_ETHER, libc::ARPHRD_LOOPBACK].contains(&kind))
    }

    pub fn mtu(&self) -> nix::Result<usize> {
        let request = self.call(libc::SIOCGIFMTU, std::ptr::null_mut())?;
        // SAFETY: this request answers in that member.
        Ok(unsafe { request.ifr_ifru.ifru_mtu } as usize)
    }

    /// Whether TCP segmentation offload is on, so that frames may be far larger than the MTU.
    pub fn offloads_segmentation(&self) -> nix::Result<bool> {
        let [_, on] = self.exchange(libc::SIOCETHTOOL, [ETHTOOL_GTSO, 0])?;
        Ok(on != 0)
    }

    /// Hands `data` to the driver, which may change it. `T` is the structure that `code` expects.
    fn exchange<T>(&self, code: libc::c_ulong, mut data: T) -> nix::Result<T> {
        self.call(code, (&raw mut data).cast())?;
        Ok(data)
    }

    fn call(&self, code: libc::c_ulong, data: *mut libc::c_char) -> nix::Result<libc::ifreq> {
        let mut request =
            libc::ifreq { ifr_name: self.name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_data: data } };
        // SAFETY: each caller in this file pairs its code with the structure of integers that the
        // kernel expects, and that structure outlives the call.
        Errno::result(unsafe { libc::ioctl(self.socket.as_raw_fd(), code as _, &raw mut request) })?;
        Ok(request)
    }
}

impl Driver for Nic {
    fn name(&self) -> nix::Result<String> {
        let question = DriverInfo { command: ETHTOOL_GDRVINFO, name: [0; 32], rest: [0; 160] };
        let name = self.exchange(libc::SIOCETHTOOL, question)?.name;
        Ok(name.into_iter().take_while(|byte| *byte != 0).map(char::from).collect())
    }

    fn is_up(&self) -> nix::Result<bool> {
        let request = self.call(libc::SIOCGIFFLAGS, std::ptr::null_mut())?;
        // SAFETY: this request answers in that member.
        Ok(c_int::from(unsafe { request.ifr_ifru.ifru_flags }) & libc::IFF_UP != 0)
    }

    fn ability(&self) -> nix::Result<Ability> {
        let question = Ability { command: ETHTOOL_GET_TS_INFO, ..Ability::default() };
        self.exchange(libc::SIOCETHTOOL, question)
    }

    fn setting(&self) -> nix::Result<Setting> {
        self.exchange(libc::SIOCGHWTSTAMP, Setting::default())
    }

    fn apply(&self, setting: Setting) -> nix::Result<Setting> {
        self.exchange(libc::SIOCSHWTSTAMP, setting)
    }
}
