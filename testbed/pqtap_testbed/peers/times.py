"""The table [times] of a peer file: how a client's own times are read from what it prints."""

import re
from typing import Annotated, Literal

from msgspec import structs
from pydantic import AfterValidator, BaseModel, ConfigDict

from pqtap_model.observation import EndpointRecord

_TIMES = ("client", "ttfb", "ttlb")
"""In the order in which they pass."""
_GROUPS = ("connect", *_TIMES, "port")
_NS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def _pattern(text: str) -> str:
    try:
        named = re.compile(text).groupindex.keys()
    except (re.error, OverflowError) as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    for name in sorted(named - set(_GROUPS)):
        raise ValueError(f"the group '{name}' is none of {', '.join(_GROUPS)}")
    if not named & set(_TIMES):
        raise ValueError(r"it needs a group named client, ttfb or ttlb, as in 'took (?P<ttlb>\S+)'")
    return text


class Times(BaseModel):
    """docs/peers.md describes the keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    pattern: Annotated[str, AfterValidator(_pattern)]
    unit: Literal["s", "ms", "us", "ns"]

    def read(self, record: EndpointRecord) -> EndpointRecord:
        """The record with the times in its output. If they cannot be right, a ValueError says why."""
        if not (matches := list(re.finditer(self.pattern, record.output or ""))):
            raise ValueError("its output does not match times.pattern")
        said = {name: text for name, text in matches[-1].groupdict().items() if text}
        try:
            port = int(said.pop("port")) if "port" in said else None
            clock = {name: round(float(text) * _NS[self.unit]) for name, text in said.items()}
        except (ValueError, OverflowError):
            raise ValueError("a group of times.pattern holds no number") from None
        took = {f"{name}_ns": clock[name] - clock.get("connect", 0) for name in _TIMES if name in clock}
        if (times := [0, *took.values()]) != sorted(times):
            raise ValueError("they are not in the order connect, client, ttfb, ttlb")
        if times[-1] > (record.end_ns or 0) - (record.start_ns or 0):
            raise ValueError("they are longer than the program ran; check times.unit")
        return structs.replace(record, port=port, **took)
