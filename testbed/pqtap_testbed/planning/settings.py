"""How a configuration is measured, as opposed to what is measured."""

from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, ConfigDict

from pqtap_model.errors import UsageError
from pqtap_model.factors import one_of, whole
from pqtap_model.units import DURATION, PERCENT

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def parse_flag(text: str) -> bool:
    """`true` or `false`, in their usual spellings."""
    if text.lower() not in _TRUTH:
        raise UsageError(f"'{text}' is neither true nor false.")
    return _TRUTH[text.lower()]


def _seconds(text: str) -> float:
    if not 0.001 <= (seconds := float(DURATION.parse(text, bare="s")) / 10**9) <= 3600:
        raise UsageError(f"'{text}' is not between 1 ms and an hour.")
    return seconds


def _precision(text: str) -> float:
    if not 0 < (percent := PERCENT.parse(text)) < 100:
        raise UsageError(f"'{text}' is not between 0% and 100%.")
    return float(percent / 100)


class Settings(BaseModel):
    """Each field is a key of experiment files, declared with the function that reads it."""

    model_config = ConfigDict(frozen=True)

    label: Annotated[str, str] = ""
    rounds: Annotated[int, whole(1, 10_000)] = 6
    seconds: Annotated[float, _seconds] = 1.0
    min_handshakes: Annotated[int, whole(1, 1_000_000)] = 10
    timeout: Annotated[float | None, _seconds] = None
    """Of one handshake, in seconds. By default it follows from the link."""
    overlap: Annotated[int, whole(1, 64)] = 1
    precision: Annotated[float | None, _precision] = None
    """The wanted half-width of the total's interval, as a share of its median."""
    max_rounds: Annotated[int, whole(6, 10_000)] = 48
    profile: Annotated[bool, parse_flag] = False
    profile_scope: Annotated[str, one_of("process", "core")] = "process"
    profile_hz: Annotated[int, whole(10, 10_000)] = 499  # a prime, so as not to beat with timers
    retries: Annotated[int, whole(0, 10)] = 2
    keep_captures: Annotated[bool, parse_flag] = True


SETTINGS: dict[str, Callable[[str], object]] = {
    name: field.metadata[0] for name, field in Settings.model_fields.items()
}
