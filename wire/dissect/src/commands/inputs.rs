//! The captures named on the command line, and the summary of what was in them.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{error, fmt};

use anyhow::Context;
use serde::Serialize;

use crate::Counts;
use crate::capture::{Reader, Report};

const STANDARD_INPUT: &str = "-";

#[derive(clap::Args)]
pub struct Inputs {
    /// Write what was read and passed over to this file, as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// pcap or pcapng files, plain or compressed with gzip or zstd; - is standard input
    #[arg(required = true, value_name = "CAPTURE")]
    captures: Vec<PathBuf>,
}

/// The user's input is at fault.
#[derive(Debug)]
pub struct BadInput(pub String);

impl fmt::Display for BadInput {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl error::Error for BadInput {}

#[derive(Serialize)]
struct Summary<'a> {
    inputs: Vec<Input<'a>>,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize)]
struct Input<'a> {
    name: String,
    #[serde(flatten)]
    report: &'a Report,
}

impl Inputs {
    pub fn open(&self) -> Result<Vec<Reader>, BadInput> {
        // More likely a slip than a wish to have each packet left out as a copy.
        let mut distinct = std::collections::HashSet::new();
        let identity = |path: &PathBuf| fs::canonicalize(path).unwrap_or_else(|_| path.clone());
        if let Some(path) = self.captures.iter().find(|path| !distinct.insert(identity(path))) {
            return Err(BadInput(format!("{} is given twice. Give each capture once.", name(path))));
        }
        self.captures.iter().map(|path| open(path)).collect()
    }

    /// First gives `learn` their key logs, since secrets may follow the packets that need them.
    pub fn open_with_secrets(&self, mut learn: impl FnMut(&[u8])) -> Result<Vec<Reader>, BadInput> {
        let prepare = |(mut reader, path): (Reader, &PathBuf)| {
            if !reader.may_hold_secrets() {
                return Ok(reader);
            }
            if path != Path::new(STANDARD_INPUT) && path.is_file() {
                open(path)?.all_secrets(&mut learn);
                return Ok(reader.without_secrets());
            }
            reader.first_secrets(&mut learn);
            Ok(reader)
        };
        self.open()?.into_iter().zip(&self.captures).map(prepare).collect()
    }

    pub fn summarize(&self, readers: &[Reader], counts: Counts) -> anyhow::Result<()> {
        let Some(file) = &self.summary else { return Ok(()) };
        let inputs = (self.captures.iter().zip(readers))
            .map(|(path, reader)| Input { name: name(path), report: reader.report() })
            .collect();
        fs::write(file, serde_json::to_vec(&Summary { inputs, counts })?)
            .with_context(|| format!("cannot write {}", file.display()))
    }
}

fn open(path: &Path) -> Result<Reader, BadInput> {
    let reader = if path == Path::new(STANDARD_INPUT) {
        Reader::new(io::stdin())
    } else {
        File::open(path).and_then(Reader::new)
    };
    reader.map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::NotFound => "there is no such file. Check the path.".to_owned(),
            ErrorKind::IsADirectory => "it is a folder. Name the capture files in it.".to_owned(),
            ErrorKind::Unsupported => error.to_string(),
            ErrorKind::Other => format!(
                "{error}. Give a pcap or pcapng file, plain or compressed with gzip or zstd; \
                 editcap -F pcapng converts other formats, such as ERF."
            ),
            _ => format!("{error}."),
        };
        BadInput(format!("Cannot read {}: {advice}", name(path)))
    })
}

fn name(path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) { "standard input".to_owned() } else { path.display().to_string() }
}
