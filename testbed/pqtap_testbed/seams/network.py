"""A host's network settings: the commands that apply a configuration, and reading it back."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from pqtap_model.errors import UsageError
from pqtap_model.factors import Configuration
from pqtap_model.manifest import Facts
from pqtap_testbed.seams.node import Command, Host
from pqtap_testbed.seams.process import NodeError

# As `ethtool -K` takes them, and the features of `ethtool -k` that do it for TCP. ethtool's line
# for a group will not do: on ixgbe, a fixed FCoE checksum keeps `tx-checksumming` on.
# Segmentation needs `tx`, so that comes first.
OFFLOADS = {
    "tx": ("tx-checksum-ipv4", "tx-checksum-ipv6", "tx-checksum-ip-generic"),
    "tso": ("tx-tcp-segmentation", "tx-tcp6-segmentation"),
    "gso": ("generic-segmentation-offload",),
    "gro": ("generic-receive-offload",),
}
# What changes a handshake's bytes or times, and a lab's host may have tuned: as in a new namespace.
LINUX_DEFAULTS = {
    "tcp_timestamps": "1",
    "tcp_sack": "1",
    "tcp_dsack": "1",
    "tcp_window_scaling": "1",
    "tcp_ecn": "2",
    "tcp_syncookies": "1",
    "tcp_slow_start_after_idle": "1",
    "tcp_autocorking": "1",
    "tcp_moderate_rcvbuf": "1",
    "tcp_mtu_probing": "0",
    "tcp_early_retrans": "3",
    "tcp_recovery": "1",
    "tcp_reordering": "3",
    "tcp_frto": "2",
    "tcp_thin_linear_timeouts": "0",
    "tcp_rto_min_us": "200000",
}
_DEFAULT_RECEIVE_BUFFER = 131072
_WRITE = 'while [ $# -gt 0 ]; do [ ! -e "$1" ] || echo "$2" > "$1" || exit; shift 2; done'


def sysctls(configuration: Configuration, role: str = "client") -> dict[str, str]:
    """The values under /proc/sys/net/ipv4 that a run needs. A kernel may lack some."""
    # The receiver's first window must not be what limits a large initial window.
    window = max(configuration.initcwnd, configuration.window("client" if role == "server" else "server"))
    buffer = max(_DEFAULT_RECEIVE_BUFFER, 4 * window * configuration.mtu)
    return {
        **LINUX_DEFAULTS,
        "tcp_no_metrics_save": "1",  # no connection learns from an earlier one
        "tcp_syn_linear_timeouts": "0",  # back off as older kernels do
        "tcp_rmem": f"4096 {buffer} {max(buffer, 6 << 20)}",
    }


def write_sysctl(path: str, value: str) -> Command:
    """A command that sets /proc/sys/`path`, if the kernel has it."""
    return ["sh", "-c", _WRITE, "sh", f"/proc/sys/{path}", value]


def write_sysctls(values: Mapping[str, str]) -> Command:
    """A command that sets those of the files under /proc/sys/net/ipv4 that the kernel has."""
    return ["sh", "-c", f"cd /proc/sys/net/ipv4 && {_WRITE}", "sh", *chain(*values.items())]


def read_sysctls() -> Command:
    """A command whose output `parse_sysctls` takes."""
    return ["sh", "-c", 'cd /proc/sys/net/ipv4; grep -sH . "$@" || :', "sh", *sysctls(Configuration())]


def parse_sysctls(output: str) -> dict[str, str]:
    """The values by name."""
    return dict(line.replace("\t", " ").split(":", 1) for line in output.splitlines())


def offloads(features: str) -> dict[str, str]:
    """Whether each of `OFFLOADS` is `on` or `off`, from what `ethtool -k` prints."""
    active = set(re.findall(r"^\s*(\S+): on\b", features, re.MULTILINE))
    return {name: "off" if active.isdisjoint(behind) else "on" for name, behind in OFFLOADS.items()}


def quiet_ipv6(interface: str) -> dict[str, str]:
    """Under /proc/sys, what turns IPv6 on. It then sends nothing of its own but a report or two at once."""
    values = {"addr_gen_mode": 1, "accept_ra": 0, "mldv2_unsolicited_report_interval": 1, "disable_ipv6": 0}
    return {f"net/ipv6/conf/{interface}/{name}": str(value) for name, value in values.items()}


def check(hosts: Iterable[Host], configurations: Sequence[Configuration]) -> None:
    """Refuse a host whose kernel cannot do them."""
    for host in hosts if any(each.ip == 6 for each in configurations) else ():
        if "ipv6" not in host.node.run(["ls", "/proc/sys/net"]).split():
            raise UsageError(
                f"The {host.node.role}'s kernel has no IPv6.",
                "Boot it without ipv6.disable=1, or leave ip=6 out.",
            )


def commands(host: Host, peer: Host, configuration: Configuration) -> list[Command]:
    """What gives `host` the configuration's MTU, offloads, address, initial window and congestion control."""
    device, here, there = (
        ["dev", host.interface],
        *(each.address_for(configuration.ip) for each in (host, peer)),
    )
    route = ["initcwnd", str(_window(host, configuration)), "congctl", configuration.congestion]
    # A small MTU takes IPv6 from the interface, so this is done for each configuration.
    ipv6: list[Command] = [
        *(write_sysctl(path, value) for path, value in quiet_ipv6(host.interface).items()),
        ["ip", "address", "replace", f"{here}/128", *device, "nodad"],
        ["ip", "neighbour", "replace", there, "lladdr", peer.mac, *device, "nud", "permanent"],
    ]
    return [
        ["ip", "link", "set", *device, "mtu", str(configuration.mtu)],
        [
            "ethtool",
            "-K",
            host.interface,
            *(word for name in OFFLOADS for word in (name, configuration.offload)),
        ],
        write_sysctls(sysctls(configuration, host.node.role)),
        *(ipv6 if configuration.ip == 6 else ()),
        ["ip", "route", "replace", there, *device, "src", here, *route],
    ]


def read_back(host: Host, address: str) -> Facts:
    """The settings that packets from `host` to this address get now."""
    link, driver, features, route, settings, qdiscs = host.node.run_all(
        [
            ["ip", "-json", "link", "show", "dev", host.interface],
            ["ethtool", "-i", host.interface],
            ["ethtool", "-k", host.interface],
            ["ip", "route", "get", address],
            read_sysctls(),
            ["tc", "-json", "qdisc", "show", "dev", host.interface],
        ]
    )
    options = dict(re.findall(r"\b(dev|initcwnd|congctl) (?:lock )?(\S+)", route))
    return {
        "interface": options.get("dev"),
        "driver": driver.split()[1],
        "mtu": json.loads(link)[0]["mtu"],
        "offloads": {**offloads(features)},
        "initcwnd": int(options["initcwnd"]) if "initcwnd" in options else None,
        "congestion": options.get("congctl"),
        "sysctls": {**parse_sysctls(settings)},
        "qdiscs_without_link": [*sorted({qdisc["kind"] for qdisc in json.loads(qdiscs)})],
    }


def verify(host: Host, found: Facts, configuration: Configuration) -> None:
    """Refuse to measure with settings that the host did not take."""
    present = found["sysctls"]
    assert isinstance(present, dict)
    found = {**found, **present}
    wanted: Facts = {
        "interface": host.interface,
        "offloads": dict.fromkeys(OFFLOADS, configuration.offload),
        "initcwnd": _window(host, configuration),
        **configuration.model_dump(include={"mtu", "congestion"}),
        **{name: value for name, value in sysctls(configuration, host.node.role).items() if name in present},
    }
    for name, value in wanted.items():
        if found[name] != value:
            raise NodeError(
                f"The {host.node.role} did not take its {name}: it has {found[name]}, not {value}."
            )


def _window(host: Host, configuration: Configuration) -> int:
    return configuration.window("client" if host.node.role == "client" else "server")
