"""What a report file can ask of the general exhibits."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, model_validator

from pqtap_eval.results.measures import Measure, measure_named
from pqtap_eval.results.result import KEY
from pqtap_eval.statistics.matching import parse_side
from pqtap_model.errors import UsageError, nearest
from pqtap_model.factors import Value, key_name
from pqtap_model.tomlfile import listed

_OF_LINK = {"rtt": "link_rtt_ms", "loss": "link_loss_percent", "rate": "link_rate_bps"}
_DIMENSIONS = {name: name for name in KEY if name != "campaign"} | _OF_LINK


def _dimensions(given: object) -> tuple[str, ...]:
    for name in listed(given):
        if key_name(str(name)) == "campaign":
            raise UsageError(
                "A figure shows one campaign.", 'To set two against each other, use name = "compare".'
            )
        if key_name(str(name)) not in _DIMENSIONS:
            raise UsageError(f"There is no factor '{name}'. {nearest(str(name), _DIMENSIONS)}")
    return tuple(_DIMENSIONS[key_name(name)] for name in listed(given))


def _measures(given: object) -> tuple[Measure, ...]:
    return tuple(dict.fromkeys(measure_named(str(name)) for name in listed(given)))


def _side(given: object) -> dict[str, Value]:
    if not given or not isinstance(given, str | dict):
        raise UsageError(f"'{given}' is no side or baseline.", 'Give one such as { kem = "X25519" }.')
    return parse_side(given)


def _word(given: object) -> str:
    return str(given).strip().lower()


_Dimensions = Annotated[tuple[str, ...] | None, BeforeValidator(_dimensions)]
_Side = Annotated[dict[str, Value] | None, BeforeValidator(_side)]


class Request(BaseModel):
    """The keys of a `[[show]]` that say what to compute."""

    model_config = ConfigDict(extra="forbid")

    x: _Dimensions = None
    y: Annotated[tuple[Measure, ...], PlainValidator(_measures)] = ()
    """Without any, the measure is the one that fits."""
    series: _Dimensions = None
    panels: _Dimensions = None
    marks: Annotated[Literal["bars", "rows", "dots", "lines"] | None, BeforeValidator(_word)] = None
    baseline: _Side = None
    relative: Annotated[Literal["percent", "ratio", "difference"], BeforeValidator(_word)] = "percent"
    a: _Side = None
    b: _Side = None
    margin: str = "2%"

    def one_y(self, what: str) -> Measure | None:
        """The measure of an exhibit that takes only one."""
        if len(self.y) > 1:
            raise UsageError(f"A {what} has one y.", "Give each measure a [[show]] of its own.")
        return next(iter(self.y), None)

    @model_validator(mode="after")
    def _consistent(self) -> "Request":
        placed = [name for names in (self.x, self.series, self.panels) for name in names or ()]
        factors = ["link" if name in _OF_LINK.values() else name for name in placed]
        if twice := [name for name in factors if factors.count(name) > 1]:
            raise UsageError(f"{twice[0]} is in x, series or panels twice.", "Give it one place.")
        if "relative" in self.model_fields_set and not self.baseline:
            raise UsageError("`relative` needs a baseline.", 'Add one such as baseline = { kem = "X25519" }.')
        if self.baseline and "campaign" in self.baseline:
            raise UsageError("A baseline is made of factors.", 'For two campaigns, use name = "compare".')
        if self.b and not self.a:
            raise UsageError("`b` needs an `a` to be compared with.", 'Add one such as a = "kem=X25519".')
        return self
