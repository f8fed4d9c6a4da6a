//! Running the command, and taking it through its stop: ask, wait, kill.

use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::poll::PollTimeout;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getppid, setsid};

use super::feed::Feed;
use super::stalls::Stalls;
use super::{Options, family, warn};
use crate::session::STOP_SIGNALS;

pub const FLAGS: SfdFlags = SfdFlags::SFD_NONBLOCK.union(SfdFlags::SFD_CLOEXEC);
/// A shell's status for a command that cannot be started.
const NOT_STARTED: u8 = 127;
const THIS_PROCESS: Pid = Pid::from_raw(0);

/// Runs the command to its end, and returns its status.
pub fn keep(options: &Options, front: Pid, signals: &SignalFd) -> Result<u8> {
    setsid()?;
    prctl::set_child_subreaper(true)?;
    prctl::set_pdeathsig(Signal::SIGTERM)?;
    if getppid() != front {
        return Ok(NOT_STARTED);
    }
    let name = options.command[0].to_string_lossy();
    let mut stalls = Stalls::new()?;
    let mut child = match spawn(options) {
        Ok(child) => child,
        Err(error) => {
            warn(&format!("cannot start {name}: {error:#}"));
            return Ok(NOT_STARTED);
        }
    };
    let pid = Pid::from_raw(child.id() as i32);
    let mut feed = Feed::new(child.stdin.take())?;
    let mut deadline = options.timeout.map(|timeout| Instant::now() + timeout);
    let mut stopping = false;
    loop {
        feed.pump(&[signals.as_fd(), stalls.as_fd()], time_until(deadline))?;
        let mut asked = false;
        while let Some(signal) = signals.read_signal()? {
            asked |= signal.ssi_signo != Signal::SIGCHLD as u32;
        }
        if let Some(status) = family::reap(pid) {
            stalls.finish(options.grace)?;
            return Ok(status);
        }
        stalls.check(pid)?;
        let expired = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if asked || expired {
            feed.close();
        }
        if stopping && expired {
            warn(&format!("{name} did not stop within {:?} and is killed", options.grace));
            // The second call is for a command that has left its own group.
            killpg(pid, Signal::SIGKILL).ok();
            kill(pid, Signal::SIGKILL).with_context(|| format!("cannot kill {name}"))?;
            deadline = None;
        } else if !stopping && (asked || expired || feed.ended) {
            if expired {
                warn(&format!("{name} has reached its time limit and is stopped"));
            }
            for signal in options.signal.into_iter().chain([Signal::SIGCONT]) {
                killpg(pid, signal).ok();
            }
            (stopping, deadline) = (true, Some(Instant::now() + options.grace));
        }
    }
}

fn spawn(options: &Options) -> Result<Child> {
    let mut others = sched_getaffinity(THIS_PROCESS)?;
    let mut cpus = CpuSet::new();
    for &cpu in &options.cpu {
        // The kernel would pass over an absent one in silence.
        let pinned = cpus.set(cpu).and_then(|()| sched_setaffinity(THIS_PROCESS, &cpus));
        let taken = pinned.and_then(|()| sched_getaffinity(THIS_PROCESS)?.is_set(cpu));
        ensure!(taken == Ok(true), "processor {cpu} is absent or not allowed; see `lscpu`");
        others.unset(cpu)?;
    }
    if options.many_files {
        let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
    }
    let mut command = Command::new(&options.command[0]);
    command.args(&options.command[1..]).stdin(Stdio::piped()).process_group(0);
    let prepare = || {
        STOP_SIGNALS.into_iter().try_for_each(family::reset_signal)?;
        SigSet::empty().thread_set_mask()?;
        // The last resort, for when both of the guard's processes are killed at once.
        Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)
    };
    // SAFETY: `prepare` makes only system calls that are allowed between fork and exec.
    let child = unsafe { command.pre_exec(prepare) }.spawn()?;
    // Our wake-ups must not take the command's processor. This fails where no other is allowed.
    sched_setaffinity(THIS_PROCESS, &others).ok();
    Ok(child)
}

fn time_until(deadline: Option<Instant>) -> PollTimeout {
    deadline.map_or(PollTimeout::NONE, |deadline| {
        // poll rounds down to milliseconds.
        let left = deadline.saturating_duration_since(Instant::now()) + Duration::from_millis(1);
        PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX)
    })
}
