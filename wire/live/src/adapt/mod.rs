//! The `adapt` command: it speaks the peers' protocol for a program that does not.
//!
//! It runs under the guard, which ends whatever the program has started.

mod browser;
mod family;
mod output;
mod ticket;

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use pqtap_protocol::{Cpu, Failure, Log, Pace, Row, Run, emit, run_client};
use serde_json::json;

use crate::filter::Connections;
use output::Output;

const LOOK_AGAIN: Duration = Duration::from_millis(250);
const STILL: Duration = Duration::from_millis(20);

#[derive(clap::Subcommand)]
pub enum Side {
    /// Start the program, wait until it listens, and count the CPU time of all its processes.
    Server {
        #[arg(long)]
        port: u16,
        /// It listens for datagrams.
        #[arg(long)]
        udp: bool,
        /// How long it may take to listen.
        #[arg(long, default_value_t = 30_000)]
        start_ms: u64,
        /// The first of these connections fetches a ticket, and its CPU time is left out.
        #[arg(long, value_name = "PROTOCOL,IP:PORT,PORTS")]
        resumed: Option<Connections>,
        #[command(flatten)]
        program: Program,
    },
    /// Run the program once for each connection.
    Client {
        /// A connection has failed unless the program prints this.
        #[arg(long, default_value = "")]
        expect: String,
        /// Put the end of what the program prints into each connection's row.
        #[arg(long)]
        keep_output: bool,
        #[command(flatten)]
        pace: Pace,
        #[command(flatten)]
        program: Program,
    },
    /// Start a browser, and have it fetch a page for each connection.
    Browser(browser::Options),
}

#[derive(clap::Args)]
pub struct Program {
    #[command(flatten)]
    run: Run,
    /// What messages call it.
    #[arg(long)]
    name: String,
    /// Its working folder, which the guard makes and removes.
    #[arg(long)]
    folder: PathBuf,
    /// A symbolic link in that folder.
    #[arg(long, value_name = "NAME=TARGET", value_parser = pair)]
    link: Vec<(String, String)>,
    /// A file in that folder.
    #[arg(long, value_name = "NAME=TEXT", value_parser = pair)]
    file: Vec<(String, String)>,
    /// A variable of its environment.
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(side: &Side) -> Result<()> {
    let (Side::Server { program, .. }
    | Side::Client { program, .. }
    | Side::Browser(browser::Options { program, .. })) = side;
    program.furnish()?;
    match side {
        Side::Server { port, udp, start_ms, resumed, .. } => {
            serve(program, *port, *udp, resumed.as_ref(), Duration::from_millis(*start_ms))
        }
        Side::Client { expect, keep_output, pace, .. } => connect(program, pace, expect, *keep_output),
        Side::Browser(options) => browser::connect(options),
    }
}

fn serve(
    program: &Program,
    port: u16,
    udp: bool,
    resumed: Option<&Connections>,
    patience: Duration,
) -> Result<()> {
    let (name, log, output) =
        (&program.name, Log::open(&program.run, ticket::cpu_without_fetch)?, Output::new()?);
    ensure!(!is_listening(port, udp), "another program listens on port {port}, which {name} needs");
    prctl::set_child_subreaper(true)?;
    // Its input stays open, since `openssl s_server` ends with that.
    let mut child = program.spawn(Stdio::piped(), &output)?;
    let (first, stdin, began) = (child.id(), std::io::stdin(), Instant::now());
    let ended = watch(first)?;
    // Waits, and tells whether pqtap wants it to go on. A daemon's first process ends well, and leaves others.
    let mut lives_on = |time: Duration| -> Result<bool> {
        let is_first_alive = child.try_wait()?.is_none();
        let watched = [Some(stdin.as_fd()), is_first_alive.then(|| ended.as_fd())];
        let stopped = readable(watched.into_iter().flatten(), time)?[0];
        match child.try_wait()? {
            Some(status) if !status.success() || !family::is_alive() => {
                bail!("{name} ended ({status}). Its output ends: {}", output.tail())
            }
            _ => output.trim().map(|()| !stopped),
        }
    };
    while !is_listening(port, udp) {
        ensure!(lives_on(Duration::from_millis(2))?, "{name} was stopped before it listened");
        if began.elapsed() > patience {
            bail!(
                "{name} did not listen on port {port} within {patience:?}. Its output ends: {}",
                output.tail()
            );
        }
    }
    // It may open its socket first, and then start its workers or load its keys.
    family::settle(STILL);
    lives_on(Duration::ZERO)?;
    log.start();
    let pids = family::members();
    resumed.map(|connections| ticket::time_fetch(connections, udp, pids.clone())).transpose()?;
    let warning = pids.iter().any(|pid| family::disowns_children(*pid)).then(|| {
        format!("{name} ignores SIGCHLD, so its CPU time lacks that of any children which have ended")
    });
    let ready =
        json!({"event": "ready", "pid": pids.first(), "pids": pids, "threads": true, "warning": warning});
    // Its master may replace a worker, but that one's connections are lost, and would read as a result.
    let others: Vec<_> =
        pids.iter().filter(|pid| **pid != first).filter_map(|pid| watch(*pid).ok()).collect();
    emit(&ready)?;
    loop {
        let goes_on = lives_on(LOOK_AGAIN)?;
        let lost = readable(others.iter().map(AsFd::as_fd), Duration::ZERO)?.contains(&true);
        ensure!(!lost, "{name} crashed: it lost one of its processes. Its output ends: {}", output.tail());
        if !goes_on {
            return log.finish();
        }
    }
}

fn connect(program: &Program, pace: &Pace, expect: &str, keep_output: bool) -> Result<()> {
    let (log, output) = (Log::open(&program.run, Cpu::children)?, Output::new()?);
    let timeout = Duration::from_millis(program.run.timeout_ms);
    let attempt = |row: &mut Row| -> Result<Option<Failure>> {
        output.clear()?;
        let mut child = program.spawn(Stdio::null(), &output)?;
        let in_time = readable([watch(child.id())?.as_fd()], timeout)?[0];
        killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL).ok();
        let (status, said) = (child.wait()?, output.tail());
        let last_line = said.lines().next_back().unwrap_or("");
        row.output = keep_output.then(|| said.clone());
        Ok(match (in_time, status.success() && output.contains(expect)) {
            (false, _) => Some(Failure::Timeout),
            (true, false) => Some(Failure::Other(format!("{} ended ({status}): {last_line}", program.name))),
            (true, true) => None,
        })
    };
    let ready = json!({"event": "ready", "pid": std::process::id(), "threads": true});
    run_client((&program.run, pace), &log, &ready, |row| {
        attempt(row).unwrap_or_else(|error| Some(Failure::Other(format!("{error:#}")))).map_or(Ok(()), Err)
    })
}

impl Program {
    fn furnish(&self) -> Result<()> {
        self.link.iter().try_for_each(|(name, target)| symlink(target, self.folder.join(name)))?;
        Ok(self.file.iter().try_for_each(|(name, text)| fs::write(self.folder.join(name), text))?)
    }

    fn spawn(&self, input: Stdio, output: &Output) -> Result<Child> {
        let mut command = self.complete(Command::new(&self.command[0]), input, output)?;
        command.spawn().with_context(|| format!("cannot start {}", self.command[0].display()))
    }

    fn complete(&self, mut command: Command, input: Stdio, output: &Output) -> Result<Command> {
        command.args(&self.command[1..]).envs(self.env.iter().cloned()).current_dir(&self.folder);
        command.stdin(input).stdout(output.share()?).stderr(output.share()?).process_group(0);
        Ok(command)
    }
}

/// Asked of the kernel, since a trial connection would be in the capture.
fn is_listening(port: u16, udp: bool) -> bool {
    let (protocol, state) = if udp { ("udp", "07") } else { ("tcp", "0A") };
    let suffix = format!(":{port:04X}");
    let listens = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, found] if found == state && local.ends_with(&suffix))
    };
    let tables =
        ["", "6"].into_iter().filter_map(|six| fs::File::open(format!("/proc/net/{protocol}{six}")).ok());
    // Listeners come first, before what may be thousands of sockets in TIME_WAIT.
    tables.into_iter().any(|table| {
        let lines = BufReader::new(table).lines().map_while(Result::ok).skip(1);
        lines.take_while(|line| udp || line.contains(" 0A ")).any(|line| listens(&line))
    })
}

/// A descriptor that is readable once the process has ended.
fn watch(pid: u32) -> Result<OwnedFd> {
    // SAFETY: the call takes no pointer, and the descriptor that it returns is ours alone.
    let descriptor = unsafe {
        Errno::result(libc::syscall(libc::SYS_pidfd_open, pid, 0)).map(|raw| OwnedFd::from_raw_fd(raw as i32))
    };
    descriptor.context("cannot watch a process; programs as peers need Linux 5.3")
}

fn readable<'a>(all: impl IntoIterator<Item = BorrowedFd<'a>>, time: Duration) -> Result<Vec<bool>> {
    let mut watched: Vec<_> = all.into_iter().map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
    poll(&mut watched, PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX))?;
    Ok(watched.iter().map(|fd| fd.any() == Some(true)).collect())
}

fn pair(text: &str) -> Result<(String, String)> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).context("expected NAME=VALUE")
}
