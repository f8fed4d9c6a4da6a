import json
import os
import select
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from subprocess import PIPE

import pytest

from pqtap_model.paths import wire_binary
from tests.live.network import PATIENCE_S
from tests.support.processes import wait_for

pytestmark = pytest.mark.alone

# Ignores stdin and signals, and has one child in its group and one in a session of its own.
STUBBORN = """
trap '' INT TERM HUP
sleep 600 & first=$!
setsid sleep 600 &
echo $PPID $$ $first $!
wait
"""


def guard(*arguments, **options):
    command = [wire_binary(), "guard", *arguments]
    return subprocess.run(command, capture_output=True, timeout=PATIENCE_S, check=False, **options)


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(script, *options, prefix=()):
            command = [*prefix, wire_binary(), "guard", *options, "--", "sh", "-c", script]
            process = stack.enter_context(subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE))
            stack.callback(process.kill)
            return process

        yield start


class Family:
    """The guard's keeper, the stubborn command and its children."""

    def __init__(self, process):
        pids = [int(pid) for pid in process.stdout.readline().split()]
        self.keeper, self.command = pids[:2]
        self.handles = [os.pidfd_open(pid) for pid in pids]

    def is_gone(self, within_s=0):
        ended = [select.select([handle], [], [], within_s)[0] for handle in self.handles]
        for handle in self.handles:
            os.close(handle)
        return all(ended)


def test_input_output_and_status_pass_through_unchanged():
    data = os.urandom(1_000_000)
    result = guard("--grace=60", "--", "sh", "-c", "cat; echo note >&2; exit 3", input=data)
    assert (result.returncode, result.stdout, result.stderr) == (3, data, b"note\n")


def test_a_line_arrives_while_stdin_stays_open(start):
    process = start('read word; echo "got $word"')
    process.stdin.write(b"go\n")
    process.stdin.flush()
    assert process.wait(PATIENCE_S) == 0
    assert process.stdout.read() == b"got go\n"


@pytest.mark.parametrize("frozen", [False, True])
def test_a_hung_or_stopped_command_is_killed_with_all_that_it_started(start, frozen):
    process = start(STUBBORN, "--grace=0.1")
    family = Family(process)
    if frozen:
        os.killpg(family.command, signal.SIGSTOP)
    # More than the command's pipe holds, so the guard has data that it cannot pass on.
    out, errors = process.communicate(bytes(100_000), PATIENCE_S)
    assert (process.returncode, out) == (128 + signal.SIGKILL, b"")
    assert b"did not stop within 100ms" in errors
    assert family.is_gone()


def test_a_stopped_command_is_woken_to_end_cleanly(start):
    process = start("echo $$; cat; echo clean", "--grace=60")
    os.kill(int(process.stdout.readline()), signal.SIGSTOP)
    assert process.communicate(timeout=PATIENCE_S)[0] == b"clean\n"


@pytest.mark.parametrize("victim", ["front", "keeper"])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_is_left_when_either_of_the_guards_processes_is_killed(start, victim, blow):
    process = start(STUBBORN, "--grace=0.1")
    family = Family(process)
    os.kill(process.pid if victim == "front" else family.keeper, blow)
    assert family.is_gone(PATIENCE_S)


def test_nothing_is_left_when_the_caller_is_killed_although_stdin_stays_open(start):
    caller = start(STUBBORN, "--grace=0.1", prefix=["sh", "-c", '"$@"; true', "caller"])
    family = Family(caller)
    caller.kill()
    assert family.is_gone(PATIENCE_S)


def test_the_end_of_the_thread_that_started_it_is_no_reason_to_stop(start):
    def start_and_wait():
        process = start("echo up; read word; echo $word")
        process.stdout.readline()
        return process

    with ThreadPoolExecutor() as pool:
        process = pool.submit(start_and_wait).result()
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.2)
    assert process.communicate(b"alive\n", PATIENCE_S)[0] == b"alive\n"


def test_what_a_finished_command_leaves_behind_is_killed(start):
    process = start(STUBBORN.replace("wait", "read word"), "--grace=60")
    family = Family(process)
    process.communicate(b"\n", PATIENCE_S)
    assert process.returncode == 0
    assert family.is_gone()


def test_the_timeout_closes_stdin_and_says_so(start):
    process = start("cat; exit 4", "--timeout=0.1", "--grace=60")
    assert process.wait(PATIENCE_S) == 4
    assert b"time limit" in process.stderr.read()


def test_the_signal_arrives_even_if_the_caller_ignores_it(start):
    ignoring = ["sh", "-c", 'trap "" INT; exec "$@"', "caller"]
    # A line from the shell would not do: it can swallow a SIGINT that comes just before its exec.
    process = start("exec yes", "--signal=INT", "--grace=60", prefix=ignoring)
    process.stdout.readline()
    process.stdin.close()
    assert process.wait(PATIENCE_S) == 128 + signal.SIGINT


def test_the_command_is_pinned():
    cpu = max(os.sched_getaffinity(0))
    result = guard(f"--cpu={cpu}", "--grace=60", "--", "grep", "allowed_list", "/proc/self/status", input=b"")
    assert result.stdout.split()[1] == b"%d" % cpu


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        ("-- no-such-program", 127, b"cannot start no-such-program: No such file"),
        ("--cpu=99999 -- true", 127, b"processor 99999 is absent"),
        ("--grace=soon -- true", 2, b"number of seconds"),
        ("--signal=LOUD -- true", 2, b"such as INT"),
    ],
)
def test_a_refusal_gives_its_reason(arguments, status, reason):
    result = guard(*arguments.split(), input=b"")
    assert (result.returncode, result.stdout) == (status, b"")
    assert reason in result.stderr


def test_the_guard_keeps_off_the_commands_processor_if_there_is_another(start):
    allowed = os.sched_getaffinity(0)
    process = start("read word; echo $PPID; cat", f"--cpu={max(allowed)}")
    process.stdin.write(b"go\n")
    process.stdin.flush()
    assert os.sched_getaffinity(int(process.stdout.readline())) == (allowed - {max(allowed)} or allowed)


def freeze(pids, seconds, thaw=signal.SIGCONT):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(seconds)
    for pid in pids:
        os.kill(pid, thaw)


def stalled_s(line):
    event = json.loads(line)
    assert (event["event"], len(event)) == ("stalled", 2)
    return event["stalled_ns"] / 1e9


@pytest.mark.parametrize("victims", ["command", "keeper", "command keeper front"])
def test_a_stall_is_reported_once_and_at_once(start, victims):
    process = start("echo $$ $PPID; exec cat")
    command, keeper = map(int, process.stdout.readline().split())
    pids = {"command": command, "keeper": keeper, "front": process.pid}
    began = time.monotonic()
    freeze([pids[name] for name in victims.split()], 0.6)
    assert select.select([process.stdout], [], [], PATIENCE_S)[0]
    assert 0.4 < stalled_s(process.stdout.readline()) <= time.monotonic() - began
    assert process.communicate(b"on\n", PATIENCE_S)[0] == b"on\n"


def test_neither_a_short_stop_nor_idleness_is_a_stall(start):
    process = start("echo $$; exec cat")
    freeze([int(process.stdout.readline())], 0.02)
    time.sleep(0.5)
    assert process.communicate(timeout=PATIENCE_S)[0] == b""


def test_a_stall_is_reported_although_the_command_ended_before_the_guard_woke(start):
    process = start("echo $PPID; exec sleep 0.3")
    freeze([int(process.stdout.readline())], 0.6)
    assert process.wait(PATIENCE_S) == 0
    assert stalled_s(process.stdout.read()) > 0.4


def test_a_stall_is_reported_although_the_command_is_killed_in_it(start):
    process = start("echo $$; exec cat")
    freeze([int(process.stdout.readline())], 0.6, thaw=signal.SIGKILL)
    assert process.wait(PATIENCE_S) == 128 + signal.SIGKILL
    assert stalled_s(process.stdout.read()) > 0.4


def test_a_closed_output_does_not_end_the_guard(start):
    process = start("echo $$; read word; exit 5")
    command = int(process.stdout.readline())
    process.stdout.close()
    freeze([command], 0.4)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.3)
    process.stdin.close()
    assert (process.wait(PATIENCE_S), process.stderr.read()) == (5, b"")


def test_a_full_output_does_not_keep_the_guard_from_ending_the_command(start):
    process = start("echo $$ >&2; exec yes", "--grace=0.1")
    command = int(process.stderr.readline())
    time.sleep(0.2)  # Until the pipe is full.
    freeze([command], 0.4)
    process.stdin.close()
    assert process.wait(PATIENCE_S) == 128 + signal.SIGKILL


@pytest.mark.parametrize("killed", ["nothing", "front", "keeper", "command"])
def test_a_folder_is_removed_although_a_child_still_writes_there(start, tmp_path, killed):
    folder = tmp_path / "work"
    writer = f"for n in $(seq 100000); do mkdir -p {folder}/$n; done"
    script = f"stat -c %a {folder}; setsid sh -c '{writer}' & echo $PPID $$ $!; read stop"
    process = start(script, "--grace=0.1", "--folder", folder)
    assert process.stdout.readline() == b"700\n"
    family = Family(process)
    wait_for((folder / "3").exists)
    if victim := {"front": process.pid, "keeper": family.keeper, "command": family.command}.get(killed):
        os.kill(victim, signal.SIGKILL)
    process.stdin.close()
    process.wait(PATIENCE_S)
    assert family.is_gone(PATIENCE_S)
    assert not folder.exists()


def test_a_folder_that_exists_is_refused_and_kept(tmp_path):
    result = guard("--folder", tmp_path, "--", "echo", "ran")
    assert (result.returncode > 0, result.stdout, tmp_path.exists()) == (True, b"", True)
    assert b"cannot make" in result.stderr
