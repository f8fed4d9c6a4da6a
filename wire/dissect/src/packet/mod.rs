//! From frames to segments and datagrams: through link headers and tunnels, with fragments joined and copies left out.

mod copies;
mod fragments;
mod ip;
mod layers;
mod skip;
mod tunnels;
mod wireless;

use std::collections::BTreeMap;
use std::net::SocketAddr;

use clap::ValueEnum;

use crate::capture::Frame;
use crate::quic::Datagram;
use crate::tcp::{End, Flags, Segment};
use copies::Copies;
use fragments::{Fragment, Fragments, Joined};
use ip::{Envelope, Ip};
use layers::{Inner, Layer};
pub use skip::Skip;
pub use tunnels::{DecodeAs, Tunnel};

/// The most headers that a frame may have, TCP's included.
pub const DEEPEST: usize = 32;

/// Where the unpacked packets go.
pub trait Receiver {
    fn segment(&mut self, segment: &Segment);
    /// Whether it may belong to a QUIC connection.
    fn wants(&self, datagram: &Datagram) -> bool;
    fn datagram(&mut self, datagram: &Datagram, is_wanted: bool);
}

/// Remembers as much of earlier frames as it takes to join fragments and to know copies.
#[derive(Default)]
pub struct Unpacker {
    fragments: Fragments,
    recent: Copies,
    pub skipped: BTreeMap<Skip, u64>,
    pub copies: u64,
    pub keeps_copies: bool,
    pub tunnels: Vec<DecodeAs>,
}

impl Unpacker {
    /// Gives `take` each new packet that `frame` holds or completes.
    #[inline(always)]
    pub fn unpack(&mut self, frame: &Frame, take: &mut impl Receiver) {
        let mut walk = Walk::of(frame);
        // The commonest frame needs no search through the table.
        let first = match (frame.link, frame.data) {
            (1, [_, _, _, _, _, _, _, _, _, _, _, _, 8, 0, packet @ ..]) => {
                walk.depth = 1;
                Ok((Layer::Ip, packet))
            }
            (link, data) => Layer::of_link(link).map(|layer| (layer, data)),
        };
        let content = first.and_then(
            #[inline(always)]
            |first| walk.through(first, &self.tunnels),
        );
        self.accept(&walk, content, take);
    }

    #[inline(always)]
    fn accept(&mut self, walk: &Walk, content: Result<Inner, Skip>, take: &mut impl Receiver) {
        match content {
            Ok((Layer::Tcp, bytes)) => match walk.envelope.segment(walk.time, bytes) {
                // A host answers each stray segment with the same reset, which is no sign of a mirror.
                Some(segment) if !self.keeps_copies && self.recent.is_copy(&segment) => {
                    self.copies += u64::from(!segment.flags.has(Flags::RST));
                }
                Some(segment) => take.segment(&segment),
                None => self.skip(Skip::BadHeaders),
            },
            Ok((Layer::Datagram, bytes)) => self.accept_datagram(*walk, bytes, take),
            Ok(inner) => self.regroup(*walk, inner, take),
            Err(skip) => self.skip(skip),
        }
    }

    #[inline(never)]
    fn accept_datagram(&mut self, walk: Walk, bytes: &[u8], take: &mut impl Receiver) {
        let Some(datagram) = walk.envelope.datagram(walk.time, bytes) else {
            return self.skip(Skip::BadHeaders);
        };
        let is_wanted = take.wants(&datagram);
        if is_wanted && !self.keeps_copies && self.recent.is_copied(&datagram) {
            self.copies += 1;
        } else {
            take.datagram(&datagram, is_wanted);
        }
    }

    /// Goes on where a frame holds several packets, or a part of one.
    #[cold]
    fn regroup(&mut self, walk: Walk, (layer, bytes): Inner, take: &mut impl Receiver) {
        let mut resume = |this: &mut Self, mut walk: Walk, inner: Inner| {
            let content = walk.through(inner, &this.tunnels);
            this.accept(&walk, content, take);
        };
        let fragment = match layer {
            Layer::Subframes => {
                return wireless::subframes(bytes).for_each(|inner| resume(self, walk, inner));
            }
            Layer::CapwapFragment => wireless::capwap_fragment(bytes),
            _ => ip::fragment(bytes),
        };
        let fragment: Fragment = match fragment {
            Ok(fragment) if walk.missing == 0 => fragment,
            outcome => return self.skip(outcome.err().unwrap_or(Skip::Fragment)),
        };
        match self.fragments.add(walk.time, walk.envelope.addresses, &fragment) {
            Joined::Copy => self.copies += 1,
            Joined::Part => self.skip(Skip::Fragment),
            Joined::Whole(whole, parts) => {
                let waiting = self.skipped.remove(&Skip::Fragment).unwrap_or(0).saturating_sub(parts - 1);
                self.skipped.extend((waiting > 0).then_some((Skip::Fragment, waiting)));
                let envelope = Envelope { payload_size: whole.len(), ..walk.envelope };
                resume(self, Walk { envelope, ..walk }, (fragment.content, &whole));
            }
        }
    }

    fn skip(&mut self, skip: Skip) {
        *self.skipped.entry(skip).or_default() += 1;
    }
}

/// The source and the destination of the innermost segment or datagram, in a frame that holds one whole.
pub fn ends(frame: &Frame) -> Option<[SocketAddr; 2]> {
    let mut walk = Walk::of(frame);
    let ends = match walk.through((Layer::of_link(frame.link).ok()?, frame.data), &[]).ok()? {
        (Layer::Tcp, bytes) => walk.envelope.segment(0, bytes).map(|one| [one.source, one.destination]),
        (Layer::Datagram, bytes) => walk.envelope.datagram(0, bytes).map(|one| [one.source, one.destination]),
        _ => None,
    };
    ends.map(|ends| ends.map(End::into))
}

/// The tunnel as which `datagram` holds a segment or another datagram.
pub fn tunnel_of(datagram: &Datagram) -> Option<Tunnel> {
    let missing = (datagram.size as usize).saturating_sub(datagram.payload.len());
    Tunnel::value_variants().iter().copied().find(|tunnel| {
        let mut walk = Walk { time: 0, missing, depth: 0, envelope: Envelope::default() };
        let inner = tunnel.open(datagram.payload).map(|inner| walk.through(inner?, &[]));
        // Random bytes pass for an IP header now and then, but hardly with the right length.
        let spare = (datagram.size as usize).checked_sub(walk.envelope.size());
        matches!((inner, spare), (Some(Ok((Layer::Tcp | Layer::Datagram, _))), Some(..=256)))
    })
}

/// How many bytes of a frame follow its outermost IP packet; None if it has none.
pub fn bytes_after_ip(frame: &Frame) -> Option<usize> {
    let first = (Layer::of_link(frame.link).ok()?, frame.data);
    let layers = std::iter::successors(Some(first), |&(layer, bytes)| layer.open(bytes).ok());
    let (_, packet) = layers.take(DEEPEST).find(|(layer, _)| *layer == Layer::Ip)?;
    Some(packet.len().saturating_sub(Ip::parse(packet, frame.missing).ok()?.envelope.size()))
}

/// How far a frame has been read.
#[derive(Clone, Copy)]
struct Walk {
    time: i64,
    missing: usize,
    depth: usize,
    /// Of the latest IP header.
    envelope: Envelope,
}

impl Walk {
    #[inline(always)]
    fn of(frame: &Frame) -> Self {
        Self { time: frame.time, missing: frame.missing, depth: 0, envelope: Envelope::default() }
    }

    /// Opens layers until it meets TCP, a datagram, a fragment or a bundle.
    #[inline(always)]
    fn through<'a>(&mut self, mut inner: Inner<'a>, tunnels: &[DecodeAs]) -> Result<Inner<'a>, Skip> {
        while self.depth < DEEPEST {
            self.depth += 1;
            inner = match inner {
                (Layer::Tcp | Layer::Datagram | Layer::Subframes | Layer::CapwapFragment, _) => {
                    return Ok(inner);
                }
                (Layer::Ip, bytes) => {
                    let ip = Ip::parse(bytes, self.missing)?;
                    self.envelope = ip.envelope;
                    if ip.is_fragment {
                        return Ok(inner);
                    }
                    (Layer::of_protocol(ip.protocol)?, ip.payload)
                }
                (Layer::Udp, bytes) => tunnels::udp(bytes, tunnels)?,
                (layer, bytes) => layer.open(bytes)?,
            };
        }
        Err(Skip::TooDeep)
    }
}
