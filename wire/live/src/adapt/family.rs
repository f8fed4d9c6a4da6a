//! All processes below this one, and what they have used.

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::sys::time::TimeValLike;
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;
use pqtap_protocol::Cpu;

/// The unit of times in /proc.
const TICK_NS: i64 = 10_000_000;
const IDLE_NS: i64 = 500_000;
const LONGEST_SETTLING: Duration = Duration::from_secs(2);

/// A line of /proc/PID/stat.
struct Process {
    pid: u32,
    parent: u32,
    has_ended: bool,
    /// It runs, or waits for a core or a disk.
    is_busy: bool,
    /// User and system time: its own, then that of the children which it has collected.
    ticks: [i64; 4],
}

/// The living ones, parents first.
pub fn members() -> Vec<u32> {
    descendants().iter().filter(|process| !process.has_ended).map(|process| process.pid).collect()
}

pub fn is_alive() -> bool {
    !members().is_empty()
}

/// Waits until they have been idle for so long, or never seem to be.
pub fn settle(still: Duration) {
    let (began, mut before) = (Instant::now(), cpu());
    while began.elapsed() < LONGEST_SETTLING {
        thread::sleep(still);
        let processes = descendants();
        let after = cpu_of(&processes);
        let (user_ns, system_ns) = after.since(&std::mem::replace(&mut before, after));
        if user_ns + system_ns < IDLE_NS && !processes.iter().any(|process| process.is_busy) {
            return;
        }
    }
}

/// Of all their threads, and of the children that have ended. Memory that they share counts for each.
pub fn cpu() -> Cpu {
    cpu_of(&descendants())
}

/// The same of some of them, which takes microseconds where finding them takes milliseconds.
pub fn cpu_of_pids(pids: &[u32]) -> Cpu {
    cpu_of(&pids.iter().copied().filter_map(read).collect::<Vec<_>>())
}

fn cpu_of(processes: &[Process]) -> Cpu {
    let mut total = Cpu { peak_rss_bytes: Some(0), ..Cpu::children() };
    for process in processes {
        let [user, system, children_user, children_system] = process.ticks;
        // The clock has nanoseconds, and the ticks only say how to divide them.
        let clock = clock_getcpuclockid(Pid::from_raw(process.pid as i32)).and_then(clock_gettime);
        let own_ns = clock.map_or((user + system) * TICK_NS, |time| time.num_nanoseconds());
        let system_ns = (own_ns as f64 * system as f64 / (user + system).max(1) as f64) as i64;
        total.user_ns += own_ns - system_ns + children_user * TICK_NS;
        total.system_ns += system_ns + children_system * TICK_NS;
        total.peak_rss_bytes = total.peak_rss_bytes.map(|sum| sum + Cpu::peak_of(process.pid).unwrap_or(0));
    }
    total
}

/// The kernel then books its children's time nowhere.
pub fn disowns_children(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let mask = status.split_once("SigIgn:").and_then(|(_, rest)| rest.split_whitespace().next());
    let ignored = mask.and_then(|mask| u64::from_str_radix(mask, 16).ok()).unwrap_or(0);
    ignored & (1 << (nix::libc::SIGCHLD - 1)) != 0
}

fn descendants() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut children = HashMap::<u32, Vec<Process>>::new();
    for process in entries.filter_map(|entry| read(entry.file_name().to_str()?.parse().ok()?)) {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = children.remove(&std::process::id()).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next).map(|process| process.pid) {
        found.extend(children.remove(&pid).unwrap_or_default());
        next += 1;
    }
    found
}

fn read(pid: u32) -> Option<Process> {
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let line = String::from_utf8_lossy(&line);
    // The name before it may hold anything.
    let fields: Vec<_> = line.rsplit_once(')')?.1.split_whitespace().collect();
    let ticks =
        [11, 12, 13, 14].map(|index| fields.get(index).and_then(|text| text.parse().ok()).unwrap_or(0));
    let (parent, state) = (fields.get(1)?.parse().ok()?, fields[0]);
    Some(Process { pid, parent, has_ended: state == "Z", is_busy: matches!(state, "R" | "D"), ticks })
}
