"""The command lines of perf. The caller runs them on the node whose time they measure."""

from collections.abc import Sequence
from pathlib import PurePath

TIME_EVENT = "cpu-clock"
"""Its period is nanoseconds. Asked for cycles, a machine without counters records this in silence."""
COUNTER_PERIODS = {"cycles": 3_000_017, "instructions": 5_000_011}
STACK_BYTES = 16384
"""Of the user stack, copied with each sample and unwound by DWARF: frame pointers rarely reach libssl."""

# Symbols come from the node's own files, and from no server.
_PERF = ["env", "DEBUGINFOD_URLS=", "LC_ALL=C", "perf"]
_FIELDS = "pid,time,period,event,ip,sym,dso"

VERSION = [*_PERF, "--version"]


def count(event: str) -> list[str]:
    """Prints a CSV line that starts with a number if the machine has that counter, and lets us read it."""
    return [*_PERF, "stat", "--log-fd=1", "--field-separator=,", f"--event={event}", "true"]


def record(
    data: PurePath,
    target: Sequence[str],
    hz: int,
    counters: Sequence[str],
    *,
    user_only: bool,
    frame_pointers: bool = False,
) -> list[str]:
    """Samples `target` from the line `enable` on its input, which it answers with `ack`, to `stop`."""
    events = [f"{TIME_EVENT}/period={10**9 // hz}/"]
    events += [f"{name}/period={COUNTER_PERIODS[name]},call-graph=no/" for name in counters]
    return [
        *_PERF,
        "record",
        "--quiet",
        f"--output={data}",
        *(f"--event={event}{'u' * user_only}" for event in events),
        "--call-graph=fp" if frame_pointers else f"--call-graph=dwarf,{STACK_BYTES}",
        *(["--all-user", "--user-callchains"] if user_only else []),
        "--period",
        "--timestamp",
        "--clockid=CLOCK_MONOTONIC",  # the endpoints' clock
        "--mmap-pages=2M",
        "--delay=-1",
        "--control=fd:0,1",
        "--no-buildid",
        "--no-buildid-cache",
        "--no-bpf-event",
        *target,
    ]


def processes(pids: Sequence[int], *, threads: bool) -> list[str]:
    """The target that is some processes. To follow later `threads` and children, each CPU gets a buffer."""
    return [*([] if threads else ["--per-thread"]), f"--pid={','.join(map(str, pids))}"]


def core(cpu: int) -> list[str]:
    """The target that is everything on one core."""
    return [f"--cpu={cpu}"]


def script(data: PurePath, symbols: PurePath | None = None) -> list[str]:
    """Prints the samples for `samples.parse`. `symbols` is an unpacked `perf archive`."""
    cache = ["--buildid-dir", str(symbols)] if symbols else []
    options = ["--force", "--ns", "--no-inline", "--show-lost-events", f"--fields={_FIELDS}"]
    return [*_PERF, *cache, "script", f"--input={data}", *options]
