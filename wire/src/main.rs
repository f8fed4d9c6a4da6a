//! The one native program of pqtap. It is copied to lab hosts, so it needs no other file.

mod flame;

use std::process::ExitCode;

use clap::Parser;

/// The C library's takes a fifth of the dissector's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Capture, relay and dissect TLS handshakes.
#[derive(Parser)]
#[command(version)]
enum Command {
    #[command(flatten)]
    Dissect(pqtap_dissect::Command),
    #[command(flatten)]
    Live(pqtap_live::Command),
    Flamegraph(flame::Flamegraph),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Dissect(command) => command.run(),
        Command::Live(command) => command.run(),
        Command::Flamegraph(command) => command.run(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::FAILURE
    })
}
