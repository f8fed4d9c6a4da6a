//! The `guard` command.
//!
//! It is two processes, so that either cleans up if the other is killed. The front is the one
//! that the caller started; the keeper, in a session of its own, runs the command.

mod family;
mod feed;
mod keeper;
mod stalls;

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::{prctl, signalfd::SignalFd};
use nix::unistd::{ForkResult, Pid, fork, getpid, getppid};

use crate::session::STOP_SIGNALS;

#[derive(clap::Args)]
pub struct Options {
    /// Pin the command to these processors.
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    cpu: Vec<usize>,
    /// Make this folder for the command, and remove it when none of its processes is left to write there.
    #[arg(long)]
    folder: Option<PathBuf>,
    /// Let it open as many files as the hard limit allows.
    #[arg(long)]
    many_files: bool,
    /// Stop the command after this time, as if stdin had closed.
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long the command may take to stop before it is killed.
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "2")]
    grace: Duration,
    /// Also send this signal, such as INT, to stop the command.
    #[arg(long, value_name = "NAME", value_parser = signal)]
    signal: Option<Signal>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// Ends with the command's status, which is 128 + N after signal N, as in a shell.
pub fn run(options: &Options) -> Result<ExitCode> {
    let mut signals = SigSet::from_iter(STOP_SIGNALS);
    signals.add(Signal::SIGCHLD);
    signals.thread_block()?;
    family::reset_signal(Signal::SIGCHLD)?;
    let (front, caller) = (getpid(), getppid());
    prctl::set_child_subreaper(true)?;
    if let Some(folder) = &options.folder {
        let made = DirBuilder::new().mode(0o700).create(folder);
        made.with_context(|| format!("cannot make {}", folder.display()))?;
    }
    // SAFETY: the process has a single thread, so its copy may go on like any program.
    let status = match unsafe { fork() }.context("cannot start a process")? {
        ForkResult::Child => keeper::keep(options, front, &SignalFd::with_flags(&signals, keeper::FLAGS)?),
        ForkResult::Parent { child } => follow(child, caller, &signals),
    };
    family::kill_descendants();
    if let Some(folder) = &options.folder {
        fs::remove_dir_all(folder).ok(); // The guard's other process may have done it.
    }
    status.map(ExitCode::from)
}

/// Waits for the keeper, and tells it when a signal or the caller's death asks for a stop.
fn follow(keeper: Pid, caller: Pid, signals: &SigSet) -> Result<u8> {
    // This also fires when just the thread that started us ends, so it serves only as a wake-up.
    prctl::set_pdeathsig(Signal::SIGCHLD)?;
    let mut signal = Signal::SIGCHLD;
    loop {
        if let Some(status) = family::reap(keeper) {
            return Ok(status);
        }
        if signal != Signal::SIGCHLD || getppid() != caller {
            kill(keeper, Signal::SIGTERM)?;
            kill(keeper, Signal::SIGCONT)?;
        }
        signal = signals.wait()?;
    }
}

/// Unlike `eprintln!`, this does not panic when nobody listens any more.
fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).context("expected a number of seconds, such as 2.5")
}

fn signal(name: &str) -> Result<Signal> {
    let signal = format!("SIG{}", name.trim_start_matches("SIG")).parse();
    signal.ok().context("expected a signal's name, such as INT or TERM")
}
