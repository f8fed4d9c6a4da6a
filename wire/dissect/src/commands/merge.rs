//! `merge`: several captures in, on one clock; one out, or one for each server.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, bail};

use super::inputs::{BadInput, Inputs};
use crate::capture::{Frame, Merged, Reader};
use crate::{Counts, packet};

/// Most of a handshake is random, so higher levels gain little.
const ZSTD_LEVEL: i32 = 1;
const ETHERNET: u16 = 1;
const SNAP_LENGTH: u32 = 1 << 18;

#[derive(clap::Args)]
pub struct Merge {
    #[arg(long, value_name = "FILE.pcap.zst", required = true)]
    out: Vec<PathBuf>,
    /// For each --out, the port whose segments and datagrams go there alone. Other frames go to all
    #[arg(long)]
    port: Vec<u16>,
    /// Keep nothing but the segments and datagrams of these sockets
    #[arg(long, value_name = "IP:PORT", num_args = 0..)]
    only: Option<Vec<SocketAddr>>,
    /// Subtract from the times of input INDEX (the first is 0) an offset that is OFFSET0 at its own time T0,
    /// OFFSET1 at T1, and linear in between and beyond; all in nanoseconds
    #[arg(long, value_name = "INDEX:T0:OFFSET0:T1:OFFSET1")]
    correct: Vec<Correction>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Merge {
    pub fn run(self) -> anyhow::Result<()> {
        let readers: Vec<_> = self.inputs.open()?.into_iter().map(Reader::for_merge).collect();
        if let Some(stray) = self.correct.iter().find(|correction| correction.index >= readers.len()) {
            bail!(BadInput(format!("There is no input {} to correct; the first is 0.", stray.index)));
        }
        let mut frames = Merged::new(readers, |index, time| {
            let corrections = self.correct.iter().filter(|correction| correction.index == index);
            corrections.fold(time, |corrected, correction| corrected.saturating_sub(correction.offset(time)))
        });
        // A file appears whole or not at all, and may replace an input.
        let drafts: Vec<_> = self.out.iter().map(|out| out.with_extension("part")).collect();
        let publish =
            |()| drafts.iter().zip(&self.out).try_for_each(|(draft, out)| Ok(fs::rename(draft, out)?));
        let only = self.only.map(HashSet::from_iter);
        if let Err(error) = write(&mut frames, &drafts, &self.port, only.as_ref()).and_then(publish) {
            for draft in &drafts {
                fs::remove_file(draft).ok();
            }
            return Err(if error.is::<BadInput>() {
                error
            } else {
                error.context(format!("cannot write {}", self.out[0].display()))
            });
        }
        self.inputs.summarize(frames.readers(), Counts::default())
    }
}

fn write(
    frames: &mut Merged<impl Fn(usize, i64) -> i64>,
    paths: &[PathBuf],
    ports: &[u16],
    only: Option<&HashSet<SocketAddr>>,
) -> anyhow::Result<()> {
    let mut next = frames.next_frame();
    let link = next.map_or(ETHERNET, |frame| frame.link);
    let mut outs = paths.iter().map(|path| create(path, link)).collect::<io::Result<Vec<_>>>()?;
    while let Some(frame) = next {
        if frame.link != link {
            bail!(BadInput(format!("One pcap cannot hold both link types {link} and {}.", frame.link)));
        }
        let owner = if outs.len() > 1 { owner(&frame, ports) } else { None };
        match owner.and_then(|index| outs.get_mut(index)) {
            _ if only.is_some_and(|sockets| !is_of(&frame, sockets)) => {}
            Some(out) => write_frame(out, &frame)?,
            None => outs.iter_mut().try_for_each(|out| write_frame(out, &frame))?,
        }
        next = frames.next_frame();
    }
    for out in outs {
        out.into_inner().map_err(|error| error.into_error())?.finish()?;
    }
    Ok(())
}

fn owner(frame: &Frame, ports: &[u16]) -> Option<usize> {
    let ends = packet::ends(frame)?.map(|end| end.port());
    ports.iter().position(|port| ends.contains(port))
}

fn is_of(frame: &Frame, sockets: &HashSet<SocketAddr>) -> bool {
    packet::ends(frame).is_some_and(|ends| ends.iter().any(|end| sockets.contains(end)))
}

fn create(path: &Path, link: u16) -> io::Result<BufWriter<zstd::Encoder<'static, File>>> {
    let mut encoder = zstd::Encoder::new(File::create(path)?, ZSTD_LEVEL)?;
    encoder.include_checksum(true)?;
    let mut out = BufWriter::with_capacity(128 << 10, encoder);
    // Nanoseconds, version 2.4, two unused fields.
    write_words(&mut out, [0xa1b2_3c4d, 0x0004_0002, 0, 0, SNAP_LENGTH, link.into()])?;
    Ok(out)
}

fn write_frame(out: &mut impl Write, frame: &Frame) -> anyhow::Result<()> {
    let seconds = u32::try_from(frame.time.div_euclid(1_000_000_000))
        .with_context(|| format!("pcap cannot hold the time {} ns", frame.time))?;
    let fraction = frame.time.rem_euclid(1_000_000_000) as u32;
    let captured = frame.data.len();
    write_words(out, [seconds, fraction, captured as u32, (captured + frame.missing) as u32])?;
    Ok(out.write_all(frame.data)?)
}

fn write_words<const N: usize>(out: &mut impl Write, words: [u32; N]) -> io::Result<()> {
    out.write_all(words.map(u32::to_le_bytes).as_flattened())
}

/// How far an input's clock is ahead, at two of its own times.
#[derive(Clone)]
struct Correction {
    index: usize,
    times: [i64; 2],
    offsets: [i64; 2],
}

impl Correction {
    fn offset(&self, time: i64) -> i64 {
        let ([t0, t1], [offset0, offset1]) = (self.times.map(i128::from), self.offsets.map(i128::from));
        let drift =
            (offset1 - offset0).saturating_mul(i128::from(time) - t0).checked_div(t1 - t0).unwrap_or(0);
        offset0.saturating_add(drift).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }
}

impl FromStr for Correction {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let numbers: Vec<i64> = text.split(':').map(str::parse).collect::<Result<_, _>>()?;
        let [index, t0, offset0, t1, offset1] = numbers[..] else {
            bail!("it takes five integers, such as 1:0:250:1000000000:270");
        };
        Ok(Self { index: index.try_into()?, times: [t0, t1], offsets: [offset0, offset1] })
    }
}
