//! The commands that read captures.

mod analyze;
mod columns;
mod groups;
mod inputs;
mod merge;
mod selection;

use std::io;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print one row for each TLS connection in the captures
    Analyze(analyze::Analyze),
    /// Merge captures by time into one pcap with nanoseconds, compressed with zstd
    Merge(merge::Merge),
}

impl Command {
    /// Runs the command to its end. An input that is no capture gives status 2.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let outcome = match self {
            Self::Analyze(analyze) => analyze.run(),
            Self::Merge(merge) => merge.run(),
        };
        let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
        match outcome {
            Err(error) if error.is::<inputs::BadInput>() => {
                eprintln!("{error}");
                Ok(ExitCode::from(2))
            }
            // As after `| head`: the reader has what it wanted.
            Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => Ok(ExitCode::SUCCESS),
            outcome => outcome.map(|()| ExitCode::SUCCESS),
        }
    }
}
