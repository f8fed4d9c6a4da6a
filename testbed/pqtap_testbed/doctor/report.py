"""The file that an operator attaches to a report: what the hardware is and does, but not whose or where."""

import getpass
import importlib.metadata
import ipaddress
import json
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pqtap_model.errors import PqtapError
from pqtap_model.manifest import Manifest
from pqtap_testbed.doctor.finding import Finding
from pqtap_testbed.lab.changes import optional
from pqtap_testbed.lab.spec import LabSpec
from pqtap_testbed.seams import hostfacts
from pqtap_testbed.seams.node import Node

HIDDEN = "(hidden)"

_PRIVATE_KEYS = {"ssh", "address", "folder", "moongen", "hostname"}
_COMMON_WORDS = {"client", "server", "timestamper", "lab", "local", "root", "ssh", "pqtap"}
_PRIVATE_FORMS = (
    r"(?<![\w/])/(?!dev/|proc/|sys/)[^\s`'\"]*[^\s`'\".,:]",  # a path
    r"\b(?:[0-9a-f]{2}:){5}[0-9a-f]{2}\b",  # a MAC address
    r"(?<=enx)[0-9a-f]{12}",  # the same, as an interface's name
)
_ETHTOOL = {"link": [], "driver": ["-i"], "features": ["-k"], "coalescing": ["-c"], "stamping": ["-T"]}
_PCI_NICS = (
    'cd /sys/bus/pci/devices; for d in *; do read -r class < "$d/class"; case $class in 0x02*) '
    'echo "$d" $(cat "$d/vendor" "$d/device") "$(basename "$(readlink "$d/driver")")";; esac; done'
)


class Report:
    """Collects details while the doctor examines."""

    def __init__(self) -> None:
        self._details: dict[str, Any] = {"hosts": {}}
        self._names = {socket.gethostname()}
        with suppress(KeyError, OSError):
            self._names.add(getpass.getuser())

    def add_lab(self, spec: LabSpec) -> None:
        """The testbed file."""
        self._details["testbed"] = {role: host.model_dump() for role, host in spec.hosts.items()}
        for host in spec.hosts.values():
            self._names |= {host.folder, *re.split(r"[@:/\[\]]", host.ssh)}
        self._names.add(spec.timestamper.moongen or "")

    def add_host(self, node: Node, interfaces: Sequence[str]) -> None:
        """A host's kernel, CPU and NICs, and what ethtool says of its `interfaces`."""
        facts = hostfacts.describe(node)
        self._names.add(str(facts["hostname"]))
        host: dict[str, Any] = {key: facts[key] for key in ("kernel", "cpu", "cores")}
        asked = [["ethtool", *words, name] for name in interfaces for words in _ETHTOOL.values()]
        answers = map(_lines, node.run_all(map(optional, [["sh", "-c", _PCI_NICS], *asked])))
        host["pci_nics"] = next(answers)
        host["interfaces"] = [{topic: next(answers) for topic in _ETHTOOL} for _ in interfaces]
        self._details["hosts"][node.role] = host

    def add_run(self, manifest: Manifest) -> None:
        """The trial run's capture, and the hosts' settings during it."""
        self._details["run"] = manifest.model_dump(mode="json", include={"capture", "checks", "hosts"})

    def write(self, file: Path, findings: Sequence[Finding]) -> None:
        """Write it all as JSON."""
        # ssh's own words may name any host, user or key from its configuration, or quote a banner.
        rows = [
            row._replace(finding=HIDDEN)
            if row.check == "access" or "connection to" in row.finding.lower()
            else row
            for row in findings
        ]
        details = self._cleaned({"findings": [row._asdict() for row in rows], **self._details})
        text = json.dumps({"pqtap": importlib.metadata.version("pqtap"), **details}, indent=1)
        try:
            file.write_text(text + "\n")
        except OSError as error:
            raise PqtapError(f"Cannot write {file}: {error.strerror}.", "Name another --report.") from None

    def _cleaned(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._cleaned(item) for key, item in value.items() if key not in _PRIVATE_KEYS}
        if isinstance(value, list):
            return [self._cleaned(item) for item in value]
        return self._hide(value) if isinstance(value, str) else value

    def _hide(self, text: str) -> str:
        names = sorted(
            (name for name in self._names - _COMMON_WORDS if name and not name.isdecimal()), key=len
        )
        whole_words = [rf"(?<!\w){re.escape(name)}(?:\.[\w-]+)*(?!\w)" for name in reversed(names)]
        text = re.sub(
            "|".join([r"\S+@\S+", *whole_words, *_PRIVATE_FORMS]), HIDDEN, text, flags=re.IGNORECASE
        )
        return re.sub(
            r"\d+(?:\.\d+){3}|[0-9a-f]*(?::[0-9a-f]*){2,}", _hide_address, text, flags=re.IGNORECASE
        )


def _hide_address(found: re.Match[str]) -> str:
    for text in (found[0], found[0].removesuffix(":")):
        with suppress(ValueError):
            ipaddress.ip_address(text)
            return HIDDEN
    return found[0]


def _lines(output: str) -> list[str]:
    # ethtool prints the password for Wake-on-LAN.
    return [line.strip() for line in output.splitlines() if line.strip() and "password" not in line]
