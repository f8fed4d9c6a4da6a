//! Noticing that the command was frozen, by a stop signal or by the machine's suspend, and saying so.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, write};

use crate::clock::Clock;

const TICK: Duration = Duration::from_millis(100);
/// A busy machine rarely keeps a process that mostly sleeps waiting for this long.
const SHORTEST_STALL_NS: i64 = 250_000_000;

/// Its descriptor is readable when the next `check` is due.
pub struct Stalls {
    timer: TimerFd,
    /// From here on, the command is not known to have run: the next check's time, or that of its stop.
    since_ns: i64,
    stopped: bool,
    /// Stalls for which the output had no room yet.
    untold_ns: i64,
}

impl Stalls {
    pub fn new() -> Result<Self> {
        let timer = TimerFd::new(ClockId::CLOCK_BOOTTIME, TimerFlags::TFD_CLOEXEC)?;
        let mut stalls = Self { timer, since_ns: i64::MAX, stopped: false, untold_ns: 0 };
        stalls.advance(false)?;
        Ok(stalls)
    }

    /// Call it at every wake-up.
    pub fn check(&mut self, command: Pid) -> Result<()> {
        let changes = WaitPidFlag::WSTOPPED | WaitPidFlag::WCONTINUED | WaitPidFlag::WNOHANG;
        self.advance(match waitid(Id::Pid(command), changes) {
            Ok(WaitStatus::Stopped(..)) => true,
            Ok(WaitStatus::Continued(_)) => false,
            _ => self.stopped,
        })?;
        self.tell(PollTimeout::ZERO);
        Ok(())
    }

    /// The last check, once the command has ended. It waits up to `patience` for room in the output.
    pub fn finish(&mut self, patience: Duration) -> Result<()> {
        self.advance(false)?;
        self.tell(patience.try_into().unwrap_or(PollTimeout::MAX));
        Ok(())
    }

    fn advance(&mut self, stopped: bool) -> Result<()> {
        let now = Clock::BOOT.now_ns()?;
        if stopped {
            self.since_ns = self.since_ns.min(now);
        } else {
            if now - self.since_ns >= SHORTEST_STALL_NS {
                self.untold_ns += now - self.since_ns;
            }
            self.since_ns = now + TICK.as_nanos() as i64;
        }
        self.stopped = stopped;
        Ok(self.timer.set(Expiration::OneShot(TICK.into()), TimerSetTimeFlags::empty())?)
    }

    /// A guard that blocked on a full pipe could no longer end its command, so it asks for room first.
    fn tell(&mut self, patience: PollTimeout) {
        let out = io::stdout();
        if self.untold_ns > 0 && poll(&mut [PollFd::new(out.as_fd(), PollFlags::POLLOUT)], patience) == Ok(1)
        {
            // One write keeps the line whole among the command's. It fails if nobody listens any more.
            let line = format!("{{\"event\":\"stalled\",\"stalled_ns\":{}}}\n", self.untold_ns);
            write(&out, line.as_bytes()).ok();
            self.untold_ns = 0;
        }
    }
}

impl AsFd for Stalls {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.timer.as_fd()
    }
}
