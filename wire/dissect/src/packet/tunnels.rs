//! Tunnels in UDP, which only their port announces.

use std::str::FromStr;

use anyhow::{Context, anyhow};
use clap::ValueEnum;
use serde::Serialize;

use super::Skip;
use super::layers::{Inner, Layer, after, field, typed};
use crate::quic;

/// Those whose headers prove the least come last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Tunnel {
    Vxlan,
    Tzsp,
    Gtp,
    Geneve,
    Gre,
    Capwap,
    Mpls,
}

/// A tunnel on another port than its own.
#[derive(Clone, Copy)]
pub struct DecodeAs {
    pub port: u16,
    pub tunnel: Tunnel,
}

impl FromStr for DecodeAs {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (port, tunnel) = text.split_once('=').context("it looks like 14789=vxlan")?;
        Ok(Self {
            port: port.parse()?,
            tunnel: Tunnel::from_str(tunnel, false).map_err(|text| anyhow!(text))?,
        })
    }
}

impl Tunnel {
    fn of_ports(from: u16, to: u16) -> Option<Self> {
        Some(match (from, to) {
            (_, 4789 | 8472) => Self::Vxlan,
            (_, 6081) => Self::Geneve,
            (_, 4754) => Self::Gre,
            (_, 6635) => Self::Mpls,
            (_, 37008) => Self::Tzsp,
            (_, 2152) | (2152, _) => Self::Gtp,
            (_, 5247) | (5247, _) => Self::Capwap,
            _ => return None,
        })
    }

    /// None unless `payload` begins like this tunnel's header.
    pub(super) fn open(self, payload: &[u8]) -> Option<Result<Inner<'_>, Skip>> {
        let layer = match (self, payload) {
            (Self::Vxlan, [flags, ..]) if flags & 0x08 != 0 => Layer::Bridge(8),
            (Self::Geneve, &[options @ 0..0x40, ..]) => {
                return Some(typed(payload, 2, 8 + 4 * usize::from(options)));
            }
            (Self::Tzsp, [1, ..=5, 0, ..]) => return Some(tzsp(payload)),
            (Self::Gtp, [0x30..0x40, ..]) => Layer::Gtp,
            (Self::Capwap, [0 | 1, ..]) => Layer::Capwap,
            (Self::Gre, _) => Layer::Gre,
            (Self::Mpls, _) => Layer::Mpls,
            _ => return None,
        };
        Some(Ok((layer, payload)))
    }
}

/// What follows a UDP header. The `named` ports go before the usual ones.
pub fn udp<'a>(datagram: &'a [u8], named: &[DecodeAs]) -> Result<Inner<'a>, Skip> {
    let payload = after(datagram, 8)?;
    let [from, to] = [0, 2].map(|at| u16::from_be_bytes([datagram[at], datagram[at + 1]]));
    let on = |port| named.iter().find(|named| named.port == port).map(|named| named.tunnel);
    let tunnel = on(to).or_else(|| Tunnel::of_ports(from, to)).or_else(|| on(from));
    let inner = tunnel.filter(|_| !quic::is_long_header(payload)).and_then(|tunnel| tunnel.open(payload));
    inner.unwrap_or(Ok((Layer::Datagram, datagram)))
}

/// The TaZmen Sniffer Protocol: a header, tags, and the frame.
fn tzsp(bytes: &[u8]) -> Result<Inner<'_>, Skip> {
    const PADDING: u8 = 0;
    const END: u8 = 1;
    let [_, 0 | 1, _, encapsulation] = field(bytes, 0)? else { return Err(Skip::Signalling) };
    let layer = match encapsulation {
        1 => Layer::Ethernet,
        18 => Layer::Wifi,
        119 | 127 => Layer::Prism,
        126 => Layer::Radiotap,
        _ => return Err(Skip::Tzsp(encapsulation)),
    };
    let mut tags = after(bytes, 4)?;
    loop {
        tags = match tags {
            [END, frame @ ..] => return Ok((layer, frame)),
            [PADDING, rest @ ..] => rest,
            _ => after(tags, 2 + usize::from(field::<2>(tags, 0)?[1]))?,
        };
    }
}
