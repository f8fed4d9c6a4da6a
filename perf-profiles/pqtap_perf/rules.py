"""Applies rules.toml: the library and the operation that a stack belongs to."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from pqtap_perf.samples import Frame

UNKNOWN = "unknown"

_RULES = tomllib.loads(Path(__file__).with_name("rules.toml").read_text(encoding="utf-8"))
_COMPILERS_SUFFIX = re.compile(r"(\.(isra|constprop|part|cold|lto_priv|llvm|localalias|abi0|\d+))+$")


class Role(NamedTuple):
    """What a side does with signatures, and of which algorithms."""

    side: Literal["signs", "verifies", "both"] = "both"
    sig: str = ""


@cache
def library(frame: Frame) -> str:
    """The library that a function is in, without its version."""
    file = PurePosixPath(frame.file).name
    if frame.in_kernel or file.startswith("[kernel") or ".ko" in PurePosixPath(file).suffixes:
        drivers = _RULES["drivers"]
        is_driver = re.match(rf"\[?({drivers})[].]", file) or re.match(rf"({drivers})_", frame.symbol)
        return "driver" if is_driver else "kernel"
    for files, libraries in _RULES["linked"].items():
        for name, pattern in libraries.items() if re.fullmatch(files, file) else ():
            if frame.symbol != "[unknown]" and re.fullmatch(pattern, frame.symbol):
                return str(name)
    named = (name for name, pattern in _RULES["libraries"].items() if re.fullmatch(pattern, file))
    return next(named, None) or re.sub(r"[-\d.]*(\.so.*)?$", "", file) or UNKNOWN


def operation(frames: Sequence[Frame], role: Role) -> str:
    """What a stack was working on."""
    rules = _RULES["operations"]
    first = min((_first_rule(frame.symbol, role) for frame in frames), default=len(rules))
    return str(rules[first]["name"]) if first < len(rules) else UNKNOWN


def is_interrupt(frames: Sequence[Frame]) -> bool:
    """Whether the kernel was serving an interrupt."""
    return any(re.fullmatch(_RULES["interrupts"], frame.symbol) for frame in frames)


@cache
def _first_rule(symbol: str, role: Role) -> int:
    name = _COMPILERS_SUFFIX.sub("", symbol)
    for index, rule in enumerate(_RULES["operations"]):
        applies = rule.get("side", role.side) == role.side and re.fullmatch(rule.get("sig", ".*"), role.sig)
        if applies and any(re.fullmatch(pattern, name) for pattern in rule["functions"]):
            return index
    return len(_RULES["operations"])
