"""Governor, turbo, C-states and interrupt coalescing: read on every host, set where the testbed file asks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch

from pqtap_model.errors import UsageError
from pqtap_model.manifest import Facts
from pqtap_testbed.lab.changes import Change, apply
from pqtap_testbed.lab.spec import HostSpec
from pqtap_testbed.seams.hostfacts import CPU_FOLDER
from pqtap_testbed.seams.node import Node
from pqtap_testbed.seams.process import NodeError

# File names are patterns here, and none comes from the user.
_READ = f"cd {CPU_FOLDER}; grep -sH . $* || :"
_READ_COALESCING = '{ ethtool -i "$1"; ethtool -c "$1"; } 2>/dev/null || :'
_WRITE = f'cd {CPU_FOLDER}; value=$1; shift; for file in $*; do echo "$value" > "$file" || exit; done'


@dataclass(frozen=True)
class _Knob:
    """Files under CPU_FOLDER that hold a key of the testbed file. A switch has texts for on and off."""

    key: str
    files: str
    on: str | None = None
    off: str | None = None

    def encode(self, value: str | bool) -> str:
        return value if isinstance(value, str) else str(self.on if value else self.off)

    def decode(self, texts: set[str]) -> str | bool:
        return self.on in texts if self.on else ", ".join(sorted(texts))


_KNOBS = (
    _Knob("governor", "cpu[0-9]*/cpufreq/scaling_governor"),
    _Knob("turbo", "intel_pstate/no_turbo", on="0", off="1"),
    _Knob("turbo", "cpufreq/boost", on="1", off="0"),
    _Knob("c_states", "cpu[0-9]*/cpuidle/state[1-9]*/disable", on="0", off="1"),  # State 0 only polls.
)
# Values of `rx-usecs` that are no delay, but select an adaptive mode, which ethtool's own flag does not show.
_ADAPTIVE_MODES = {
    **dict.fromkeys(("ixgbe", "ixgbevf"), (1,)),
    **dict.fromkeys(("igb", "igc"), (1, 3)),
    **dict.fromkeys(("e1000", "e1000e"), (1, 3, 4)),
}
KEYS = ("governor", "turbo", "c_states", "coalescing_us")


@dataclass(frozen=True)
class Coalescing:
    """How long an interface holds back its interrupts."""

    driver: str
    flagged_adaptive: bool
    rx_usecs: int | None

    @classmethod
    def parse(cls, text: str) -> "Coalescing":
        """From what `ethtool -i` and `ethtool -c` print."""
        fields = dict(re.findall(r"^(driver|rx-usecs):\s+(\S+)", text, re.MULTILINE))
        delay = fields.get("rx-usecs", "")
        return cls(
            fields.get("driver", ""), "Adaptive RX: on" in text, int(delay) if delay.isdecimal() else None
        )

    @property
    def adapts(self) -> bool:
        """Whether the delay varies with the traffic."""
        return self.flagged_adaptive or self.is_mode(self.rx_usecs)

    def is_mode(self, rx_usecs: int | None) -> bool:
        """Whether the driver takes this value for an adaptive mode."""
        return rx_usecs in _ADAPTIVE_MODES.get(self.driver, ())


@dataclass(frozen=True)
class Tuning:
    """A host's settings at one moment."""

    files: dict[str, str]
    coalescing: dict[str, Coalescing]
    """By interface."""

    @classmethod
    def read(cls, node: Node, interfaces: Sequence[str]) -> "Tuning":
        """Ask the host, in one trip."""
        listing, *coalescing = node.run_all(
            [
                ["sh", "-c", _READ, "sh", *(knob.files for knob in _KNOBS)],
                *(["sh", "-c", _READ_COALESCING, "sh", name] for name in interfaces),
            ]
        )
        files = dict(line.split(":", 1) for line in listing.splitlines())
        return cls(files, dict(zip(interfaces, map(Coalescing.parse, coalescing), strict=True)))

    def facts(self) -> Facts:
        """By the testbed file's keys; None where the host has no such setting."""
        facts: Facts = dict.fromkeys(KEYS)
        for knob in _KNOBS:
            if texts := self._files_by_text(knob):
                facts[knob.key] = knob.decode(set(texts))
        nics = self.coalescing.values()
        if delays := [nic.rx_usecs for nic in nics if nic.rx_usecs is not None]:
            facts["coalescing_us"] = "adaptive" if any(nic.adapts for nic in nics) else max(delays)
        return facts

    def check(self, role: str, spec: HostSpec) -> None:
        """Refuse a `coalescing_us` that would not be a fixed delay."""
        for name, nic in self.coalescing.items():
            if nic.is_mode(spec.coalescing_us):
                raise UsageError(
                    f"{role}.coalescing_us is {spec.coalescing_us}, which {nic.driver} on '{name}' takes for "
                    "an adaptive mode, not for a delay.",
                    "Use 0 for none, or 10 or more.",
                )

    def changes(self, spec: HostSpec) -> Iterator[Change]:
        """What leads from here to the settings in `spec`."""
        for knob in _KNOBS:
            if (wanted := getattr(spec, knob.key)) is None:
                continue
            for text, files in self._files_by_text(knob).items():
                if text != knob.encode(wanted):
                    yield Change(_write(knob.encode(wanted), files), _write(text, files))
        if spec.coalescing_us is None:
            return
        for name, nic in self.coalescing.items():
            # Two steps: some drivers refuse a delay while they adapt.
            ethtool = ["ethtool", "-C", name]
            if nic.flagged_adaptive:
                yield Change([*ethtool, "adaptive-rx", "off"], [*ethtool, "adaptive-rx", "on"])
            if nic.rx_usecs not in (None, spec.coalescing_us):
                ethtool.append("rx-usecs")
                yield Change([*ethtool, str(spec.coalescing_us)], [*ethtool, str(nic.rx_usecs)])

    def _files_by_text(self, knob: _Knob) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for file, text in self.files.items():
            if fnmatch(file, knob.files):
                groups[text].append(file)
        return groups


def tune(node: Node, spec: HostSpec, interfaces: Sequence[str]) -> None:
    """Give the host the settings that its table asks for, or refuse."""
    if not (keys := [key for key in KEYS if getattr(spec, key) is not None]):
        return
    found = Tuning.read(node, interfaces)
    found.check(node.role, spec)
    try:
        apply(node, found.changes(spec))
    except NodeError as error:
        raise UsageError(
            f"The {node.role} refused a value among its {', '.join(keys)}. {error}",
            "Choose another, or leave the key out.",
        ) from None
    if problem := mismatch(node.role, spec, Tuning.read(node, interfaces).facts()):
        raise UsageError(problem, "Leave the key out, or look at the firmware's settings.")


def mismatch(role: str, spec: HostSpec, facts: Facts) -> str | None:
    """A sentence about the first setting that is not as the testbed file asks."""
    for key in KEYS:
        if (wanted := getattr(spec, key)) not in (None, facts[key]):
            found = "has no such setting" if facts[key] is None else f"has {str(facts[key]).lower()}"
            return f"{role}.{key} is {str(wanted).lower()}, but the host {found}."
    return None


def _write(text: str, files: list[str]) -> list[str]:
    return ["sh", "-c", _WRITE, "sh", text, *files]
