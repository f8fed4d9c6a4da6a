"""The layout of the dataset of Sosnowski et al., "The Performance of Post-Quantum TLS 1.3"."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from pqtap_importing.source import Recording, Source
from pqtap_model.errors import PqtapError
from pqtap_model.factors import DEFAULTS, Value, parse_value

TESTBED = "sosnowski-2023"

_NUMBER = re.compile(r"run_?(\d+)")
_LOOP_KEYS = {"kem": "kem_alg", "sig": "sig_alg", "link": "tc"}
# What the authors' scripts fix. They leave TCP's settings and the cipher to their systems.
_FIXED: dict[str, Value] = {
    "stack": "oqs-openssl-1.1.1",
    **{name: DEFAULTS[name] for name in ("auth", "mode", "chain", "client_groups", "server_groups", "gap")},
}


@dataclass(frozen=True)
class Run:
    """The files of an experiment that carry one run's number."""

    experiment: Path
    number: int
    files: list[Path]

    def source(self) -> Source:
        """What the files and the experiment's name say."""
        captures = [self._one(f"timestamper/latencies-{side}*") for side in ("pre", "post")]
        recordings = {
            side: Recording(data=data[0], symbols=next(iter(self._all(f"{side}/perf-*.bz2")), None))
            for side in ("client", "server")
            if (data := self._all(f"{side}/perf-*.data"))
        }
        known = _FIXED | _read_loop(self._one("client/*.loop"))
        return Source(
            captures=captures,
            campaign=self.experiment.name,
            testbed=TESTBED,
            label="",
            factors=known | ({"flush": mode} if (mode := flush(self.experiment)) else {}),
            published=True,
            profiled=bool(recordings) or self.experiment.name.endswith("-perf"),
            recordings=recordings,
        )

    def _all(self, pattern: str) -> list[Path]:
        return [file for file in self.files if file.match(pattern)]

    def _one(self, pattern: str) -> Path:
        if not (found := self._all(pattern)):
            raise PqtapError(f"it has no {pattern}.")
        return found[0]

    def __str__(self) -> str:
        return f"{self.experiment.name} run {self.number}"


def is_experiment(folder: Path) -> bool:
    """Whether `folder` holds one of the dataset's experiments."""
    return any(folder.glob("timestamper/latencies-p*")) or any(folder.glob("client/*run*.loop"))


def runs(experiment: Path) -> list[Run]:
    """An experiment's runs, whole or not."""
    numbered: dict[int, list[Path]] = {}
    for role in ("timestamper", "client", "server"):
        for file in sorted(experiment.glob(f"{role}/[!.]*")):
            if match := _NUMBER.search(file.name):
                numbered.setdefault(int(match[1]), []).append(file)
    return [Run(experiment, number, files) for number, files in sorted(numbered.items())]


def flush(experiment: Path) -> str | None:
    """Only the folder's name tells, and only while it has one of the authors' names."""
    if "nopush" in experiment.name:
        return "buffered"
    return "push" if re.search(r"all-(kem|sig)|level\d", experiment.name) else None


def _read_loop(file: Path) -> dict[str, Value]:
    try:
        # JSON is YAML too, but for tabs between its values.
        loop = yaml.safe_load(file.read_text(encoding="utf-8-sig").replace("\t", " "))
    except (yaml.YAMLError, ValueError):
        loop = None
    if not isinstance(loop, dict) or not (loop.get("kem_alg") and loop.get("sig_alg")):
        raise PqtapError(f"{file.name} is not JSON or YAML with kem_alg and sig_alg.")
    return {name: parse_value(name, str(loop.get(key) or "none")) for name, key in _LOOP_KEYS.items()}
