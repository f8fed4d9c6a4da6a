//! pqtap's client and server on rustls. docs/peers.md describes the protocol.

mod client;
mod http;
mod quic;
mod server;
mod tls;
mod wire;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use pqtap_protocol::{Pace, Run, emit};
use serde_json::{Value, json};

#[derive(Parser)]
enum Command {
    Server {
        #[command(flatten)]
        options: Options,
    },
    Client {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        pace: Pace,
    },
    Version,
}

#[derive(clap::Args)]
struct Options {
    #[command(flatten)]
    run: Run,
    #[arg(long)]
    address: SocketAddr,
    #[arg(long, value_delimiter = ':', required = true)]
    groups: Vec<String>,
    #[arg(long, value_delimiter = ':', required = true)]
    sigalgs: Vec<String>,
    #[arg(long)]
    cipher: Option<String>,
    #[arg(long, requires = "key")]
    cert: Option<PathBuf>,
    #[arg(long)]
    key: Option<PathBuf>,
    #[arg(long)]
    ca: Option<PathBuf>,
    #[arg(long, default_value = "server.test")]
    peer_name: String,
    #[arg(long, default_value_t = 0)]
    page_bytes: u64,
    #[arg(long)]
    compression: Option<u16>,
    #[arg(long)]
    browser: bool,
    #[arg(long)]
    foreign: bool,
    #[arg(long)]
    send_name: bool,
    #[arg(long)]
    quic: bool,
    #[arg(long, requires = "quic")]
    retry: bool,
    /// The initial one, in datagrams.
    #[arg(long, requires = "quic", default_value_t = 10)]
    window: u64,
    #[arg(long, requires = "quic", default_value = "cubic")]
    congestion: String,
    #[arg(long, requires = "quic")]
    keylog: Option<PathBuf>,
}

impl Options {
    fn timeout(&self) -> Duration {
        Duration::from_millis(self.run.timeout_ms)
    }
}

fn ready(port: u16) -> Value {
    json!({"event": "ready", "pid": std::process::id(), "port": port, "threads": true})
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Server { options } if options.quic => quic::server::run(&options),
        Command::Client { options, pace } if options.quic => quic::client::run(&options, &pace),
        Command::Server { options } => server::run(&options),
        Command::Client { options, pace } => client::run(&options, &pace),
        Command::Version => emit(&json!({"event": "version"})).map_err(Into::into),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("pqtap-rustls: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
