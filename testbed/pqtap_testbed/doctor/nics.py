"""Checks of a lab host's NICs, and of what DPDK needs."""

import re
from itertools import chain

from pqtap_testbed.doctor.finding import Subject, Verdict
from pqtap_testbed.lab import interfaces, pacing
from pqtap_testbed.lab.changes import apply
from pqtap_testbed.lab.spec import TimestamperSpec
from pqtap_testbed.seams import network

MIN_HUGE_BYTES = 256 << 20

_BOUND = "for driver in vfio-pci igb_uio uio_pci_generic; do ls /sys/bus/pci/drivers/$driver; done 2>&- || :"


def interface(subject: Subject) -> Verdict:
    """Each is there, carries no SSH, and has no shaper."""
    found = [interfaces.inspect(subject.node, name) for name in subject.interfaces]
    if not isinstance(subject.spec, TimestamperSpec):
        pacing.check(found[0].name, found[0].qdiscs)
    return Verdict("ok", ", ".join(f"{each.name} ({each.mac}, mtu {each.mtu})" for each in found))


def offloads(subject: Subject) -> Verdict:
    """pqtap must be able to switch off what cuts or joins segments."""
    at_tap = isinstance(subject.spec, TimestamperSpec)
    unwanted = {*interfaces.MERGING, *(() if at_tap else chain(*network.OFFLOADS.values()))}
    for name in subject.interfaces:
        if stuck := unwanted.intersection(interfaces.inspect(subject.node, name).always_on):
            return Verdict("error", f"{name} cannot switch off {min(stuck)}", "Use another NIC or driver.")
    return Verdict("ok", "can be switched off")


def stamping(subject: Subject) -> Verdict:
    """Whether the kernel's driver can stamp every frame in hardware."""
    wanted = _timestamper(subject).stamps == "hardware"
    for name in subject.interfaces:
        # As a campaign has it: ixgbe shows no clock while a port is down.
        apply(subject.node, interfaces.tap_changes(subject.node, interfaces.inspect(subject.node, name)))
        if not (ability := interfaces.stamping(subject.node, name))["hardware"]:
            if wanted:
                return Verdict("error", f"{name}: {ability['reason']}", ability["remedy"])
            return Verdict("ok", f"software stamps; {name}: {ability['reason']}")
    if wanted:
        return Verdict("ok", "both ports stamp every frame in hardware")
    return Verdict("warning", "software stamps, though the NIC has better", 'Set stamps = "hardware".')


def moongen(subject: Subject) -> Verdict:
    """The user's own build."""
    program = str(_timestamper(subject).moongen)
    if subject.succeeds(["sh", "-c", '[ -f "$1" ] && [ -x "$1" ]', "sh", program]):
        return Verdict("ok", program)
    return Verdict("error", f"{program} is not a program", "Set timestamper.moongen to your build/MoonGen.")


def hugepages(subject: Subject) -> Verdict:
    """DPDK takes its memory from a hugetlbfs."""
    mounts, pools = subject.node.run_all(
        [["cat", "/proc/mounts"], ["sh", "-c", "grep -sH . /sys/kernel/mm/hugepages/*/nr_hugepages || :"]]
    )
    total = sum(1024 * int(size) * int(count) for size, count in re.findall(r"-(\d+)kB/.*:(\d+)", pools))
    if total < MIN_HUGE_BYTES:
        return Verdict("error", f"{total >> 20} MiB reserved", "Run `sysctl vm.nr_hugepages=512`.")
    if " hugetlbfs " not in mounts:
        return Verdict("error", "no hugetlbfs is mounted", "Run `mount -t hugetlbfs none /dev/hugepages`.")
    return Verdict("ok", f"{total >> 20} MiB reserved")


def binding(subject: Subject) -> Verdict:
    """DPDK numbers the devices that are bound to one of its drivers, in the order of their addresses."""
    bound = sorted(re.findall(r"^\w+:\w\w:\w\w\.\d$", subject.node.run(["sh", "-c", _BOUND]), re.MULTILINE))
    ports = [int(port) for port in _timestamper(subject).ports]
    if max(ports) >= len(bound):
        remedy = "Bind the tap's ports yourself: `dpdk-devbind.py --bind=vfio-pci ADDRESS...`."
        return Verdict(
            "error", f"{len(bound)} devices are bound to DPDK, so port {max(ports)} is missing", remedy
        )
    return Verdict("ok", ", ".join(f"port {port} is {bound[port]}" for port in ports))


def _timestamper(subject: Subject) -> TimestamperSpec:
    assert isinstance(subject.spec, TimestamperSpec)
    return subject.spec
