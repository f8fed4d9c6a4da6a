//! pqtap's client and server on rustls. docs/architecture.md describes the protocol.

mod client;
mod conversation;
mod http;
mod quic;
mod server;
mod sessions;
mod tls;
mod wire;
mod worker;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use pqtap_protocol::{Pace, Run, emit, exit};
use serde_json::{Value, json};

#[derive(Parser)]
enum Command {
    Server {
        #[command(flatten)]
        options: Options,
        /// How many threads serve, each on a core of its own.
        #[arg(long, conflicts_with = "quic", default_value = "1")]
        workers: NonZeroUsize,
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
    #[arg(long)]
    peer_name: Option<String>,
    #[arg(long, default_value_t = 0)]
    page_bytes: u64,
    #[arg(long)]
    compression: Option<u16>,
    #[arg(long, requires = "resume")]
    early: bool,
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
    fn server_name(&self) -> &str {
        self.peer_name.as_deref().unwrap_or("server.test")
    }

    fn client_name(&self) -> &str {
        self.peer_name.as_deref().unwrap_or("client.test")
    }

    /// Whether a connection over TCP has a request and a response.
    fn has_page(&self) -> bool {
        self.page_bytes > 0 || self.early
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.run.timeout_ms)
    }
}

fn ready(port: u16) -> Value {
    json!({"event": "ready", "pid": std::process::id(), "port": port, "threads": true})
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Server { options, .. } if options.quic => quic::server::run(&options),
        Command::Client { options, pace } if options.quic => quic::client::run(&options, &pace),
        Command::Server { options, workers } => server::run(&options, workers.get()),
        Command::Client { options, pace } => client::run(&options, &pace),
        Command::Version => Ok(emit(&json!({"event": "version"}))?),
    }
}

fn main() {
    exit(Command::try_parse().map_err(Into::into).and_then(run))
}
