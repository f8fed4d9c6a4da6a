"""A lab in namespaces: three hosts with a real sshd each, a measured link, and a mirrored port per direction.

client wire0 ── fiber ── wire0 server        Each host has its own network, processes, /run and folder.
                │   │                        `ssh` on the PATH starts in the control namespace, which has
             tap0   tap1  timestamper        a veth to each host and no other route.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

ROLES = ("client", "server", "timestamper")
CPUS = sorted(os.sched_getaffinity(0))

BOOT = """
mount -t tmpfs tmpfs /run
mkdir /run/sshd
mount -t tmpfs tmpfs "$1"
mount --bind "$2/passwd" /etc/passwd
mount --bind "$2/shadow" /etc/shadow
hostname "$3"
ip link set lo up
cp "$2/key.pub" /run/authorized_keys
/usr/sbin/sshd -f "$2/sshd_config"
"""
_SSHD = """
HostKey {0}/key
AuthorizedKeysFile /run/authorized_keys
PidFile none
StrictModes no
UsePAM no
KexAlgorithms curve25519-sha256
"""
SETTINGS = """
ip -brief link show up | cut -d' ' -f1; ip -4 -oneline address
ip -4 route | sed 's/linkdown //'; ip -4 neighbour show nud permanent
tc qdisc | grep -v noqueue
for link in $(ip -brief link | cut -d' ' -f1 | cut -d@ -f1); do
    ethtool -k "$link"
    ip -details link show dev "$link" | grep -oE '(mtu|gso_max_segs|promiscuity) [0-9]+'
done
cd /proc/sys/net; grep -s . ipv4/tcp_* core/default_qdisc ipv6/conf/*/disable_ipv6
"""
NO_IPV6 = "echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6 || :"
_FAKE_CPUS = """
mkdir -p /sys/devices/system/cpu; mount -t tmpfs tmpfs /sys/devices/system/cpu; cd /sys/devices/system/cpu
echo 0-1023 > online; echo 2-3 > isolated; mkdir intel_pstate; echo 0 > intel_pstate/no_turbo
for cpu in cpu0 cpu1 cpu2 cpu3; do
    mkdir -p $cpu/cpufreq; echo powersave > $cpu/cpufreq/scaling_governor
    for state in 0 1 2; do mkdir -p $cpu/cpuidle/state$state; echo 0 > $cpu/cpuidle/state$state/disable; done
done
echo schedutil > cpu1/cpufreq/scaling_governor; echo 1 > cpu0/cpuidle/state2/disable
"""


def fake_cpus(machine):
    """Give a machine tunable CPUs of its own, so that the real ones are never touched."""
    machine.sh(_FAKE_CPUS)


class Machine:
    """Namespaces that end, with all that runs in them, when their holder's input closes."""

    def __init__(self):
        unshare = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc"]
        self._holder = subprocess.Popen(
            [*unshare, "sh", "-c", "echo; cat; :"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._holder.stdout.readline(), "no namespaces"
        self.pid = int(Path(f"/proc/{self._holder.pid}/task/{self._holder.pid}/children").read_text())

    def sh(self, script, *arguments):
        command = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "--pid", "sh", "-ec"]
        result = subprocess.run(
            [*command, script, "sh", *map(str, arguments)], capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def settings(self):
        return self.sh(f"set +e; {SETTINGS} :")

    def processes(self):
        """What runs besides the holder and the listening sshd: command lines by their outer process ids."""
        own, found = Path(f"/proc/{self.pid}/ns/pid").readlink(), {}
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if (folder / "ns/pid").readlink() == own:
                    found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ").strip()
            except OSError:
                continue
        idle = ("", "cat", "sh -c echo; cat; :")
        return {pid: line for pid, line in found.items() if line not in idle and "[listener]" not in line}

    def kill(self, words=""):
        """SIGKILL for this machine's processes whose command line has `words`."""
        for pid, line in self.processes().items():
            if words in line:
                try:
                    os.kill(pid, signal.SIGKILL)
                except ProcessLookupError:
                    continue

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()


class Rack:
    def __init__(self, folder, wire="wire0", ports=("tap0", "tap1"), store="store"):
        self.folder, self.wire, self.ports, self.store = folder, wire, ports, folder / store
        self.path = f"{folder / 'bin'}:{os.environ['PATH']}"

    def __enter__(self):
        with ExitStack() as stack:
            self.control = stack.enter_context(Machine())
            self._write_files()
            self._build(stack)
            self._machines = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._machines.close()

    def file(self, user="root", **changes):
        """A testbed file. Each keyword is a table, and has the keys that differ from the usual ones."""
        tables = {
            "client": {"interface": self.wire, "address": "10.0.0.1", "cpu": CPUS[0]},
            "server": {"interface": self.wire, "address": "10.0.0.2", "cpu": CPUS[-1]},
            "timestamper": {"capture": "kernel", "stamps": "software", "ports": self.ports},
        }
        lines = ['name = "rack"', 'ssh_config = "ssh_config"']
        for role, table in tables.items():
            keys = {"ssh": f"{user}@{role}", "folder": str(self.store), **table, **changes.get(role, {})}
            lines += [
                f"[{role}]",
                *(f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None),
            ]
        (file := self.folder / "rack.toml").write_text("\n".join(lines))
        return file

    def settings(self):
        return {role: host.settings() for role, host in self.hosts.items()}

    def processes(self):
        return [line for host in self.hosts.values() for line in host.processes().values()]

    def _build(self, stack):
        self.fiber = stack.enter_context(Machine())
        self.hosts = {role: stack.enter_context(Machine()) for role in ROLES}
        for number, (role, host) in enumerate(self.hosts.items()):
            host.sh(BOOT, self.store, self.folder, role)
            _cable(self.control, f"to{number}", host, "mgmt")
            self.control.sh(f"ip address add 192.168.{number}.1/24 dev to{number}")
            host.sh(f"ip address add 192.168.{number}.2/24 dev mgmt")
        self.fiber.sh(NO_IPV6)
        for number, side in enumerate(("client", "server")):
            _cable(self.fiber, f"side{number}", self.hosts[side], self.wire)
            _cable(self.fiber, f"copy{number}", self.hosts["timestamper"], self.ports[number])
        lay_fiber(self.fiber)

    def _write_files(self):
        folder = self.folder
        for each in (self.store, folder / "bin"):
            each.mkdir()
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
        (folder / "known_hosts").write_text(f"192.168.* {(folder / 'key.pub').read_text()}")
        (folder / "sshd_config").write_text(_SSHD.format(folder))
        users = {"root": 0, "sshd": 990, "operator": 1234, "guest": 1235}
        (folder / "passwd").write_text("".join(f"{n}:x:{id}:{id}::/run:/bin/sh\n" for n, id in users.items()))
        (folder / "shadow").write_text("".join(f"{name}:*:19000:0:99999:7:::\n" for name in users))
        hosts = "".join(f"Host {role}\nHostName 192.168.{n}.2\n" for n, role in enumerate(ROLES))
        keys = f"IdentityFile {folder}/key\nIdentityAgent none\nUserKnownHostsFile {folder}/known_hosts\n"
        (folder / "ssh_config").write_text(keys + hosts)
        enter = ["nsenter", f"--net=/proc/{self.control.pid}/ns/net", shutil.which("ssh", path=os.defpath)]
        (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec {shlex.join(enter)} "$@"\n')
        (folder / "bin/ssh").chmod(0o755)


def lay_fiber(machine):
    """Join the machine's side0 and side1, and mirror what each receives to copy0 and copy1."""
    for number in (0, 1):
        machine.sh(
            f"ip link set side{number} mtu 9000 up; ip link set copy{number} mtu 9000 up;"
            f"tc qdisc add dev side{number} clsact;"
            f"tc filter add dev side{number} ingress u32 match u32 0 0"
            f" action mirred egress mirror dev copy{number}"
            f" action mirred egress redirect dev side{1 - number}"
        )


def _cable(one, one_name, other, other_name):
    ends = [
        ["name", name, "netns", str(machine.pid)] for machine, name in ((one, one_name), (other, other_name))
    ]
    subprocess.run(["ip", "link", "add", *ends[0], "type", "veth", "peer", *ends[1]], check=True)
    one.sh('ip link set dev "$1" up', one_name)
    other.sh('ip link set dev "$1" up', other_name)
