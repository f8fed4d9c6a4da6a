//! What a peer does apart from TLS, as docs/architecture.md describes it.

mod pace;
mod rows;

use std::io::{self, Write};

pub use pace::{Pace, run_client};
pub use rows::{Cpu, Failure, Log, Row, now_ns};

/// The options of both sides.
#[derive(clap::Args)]
pub struct Run {
    /// Where to write a row for each connection.
    #[arg(long)]
    pub rows: std::path::PathBuf,
    /// The deadline of one connection.
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    pub timeout_ms: u64,
    /// How many connections the client has open at once.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub overlap: u32,
    /// The first handshake fetches a ticket, and all others resume.
    #[arg(long)]
    pub resume: bool,
}

/// Prints an event.
pub fn emit(event: &serde_json::Value) -> io::Result<()> {
    writeln!(io::stdout(), "{event}")
}

/// Ends the process, whatever its other threads wait for.
pub fn exit(outcome: anyhow::Result<()>) -> ! {
    std::process::exit(outcome.inspect_err(|error| eprintln!("pqtap-endpoint: {error:#}")).is_err().into())
}

/// Returns when pqtap has closed our input.
pub fn await_stop() {
    io::copy(&mut io::stdin(), &mut io::sink()).ok();
}
