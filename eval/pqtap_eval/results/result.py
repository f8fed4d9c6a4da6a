"""What every result has: a configuration, and the conditions under which it was measured."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

from pqtap_eval.results.measures import Measure
from pqtap_model import catalogue
from pqtap_model.catalogue import Kind
from pqtap_model.declared import NAME, Model
from pqtap_model.factors import DEFAULTS, FACTORS, Value, inapplicable
from pqtap_model.intervals import Estimate
from pqtap_model.link import Link

KEY = ("campaign", "testbed", "label", *FACTORS)
"""The dimensions that name a configuration."""
PAIR: tuple[Kind, Kind] = ("kem", "sig")

Filter = Mapping[str, Sequence[object]]
"""The values that each dimension, `kem_level` or `sig_level` may have."""

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """A row of a view. `row[measure]` is its estimate."""

    dimensions: Mapping[str, Value | None]
    """Those of KEY that its view has, and what else can tell it from other rows. None is unknown."""
    implied: Sequence[str] = ()
    """The factors that pqtap set to suit the others, which therefore tell it from no other row."""
    pool: str
    conditions: Mapping[str, str]
    configuration: str | None = None
    """Only results of handshakes have one."""
    group_name: str | None = None
    classical_fallback: bool | None = None
    slow_curves: tuple[str, ...] = ()
    """Its algorithms that lacked OpenSSL's fast code."""
    models: tuple[Model, ...] = ()
    """Its algorithms that were nothing but sizes and times."""
    runs: int | None = None
    failures: int = 0
    estimates: Mapping[Measure, Estimate] = field(default_factory=dict)

    def __getitem__(self, measure: Measure) -> Estimate:
        return self.estimates.get(measure, Estimate())

    def has(self, measure: Measure) -> bool:
        """Whether there is a value, be it a timeout."""
        return self[measure].value is not None

    def value(self, measure: Measure) -> float:
        """Of a measure that it has."""
        value = self[measure].value
        assert value is not None, measure.name
        return value

    def adding(self, more: Mapping[Measure, Estimate | float | None], **dimensions: Value | None) -> Self:
        """With further measures and dimensions."""
        added = {each: x if isinstance(x, Estimate) else Estimate(x) for each, x in more.items()}
        return replace(
            self, estimates={**self.estimates, **added}, dimensions={**self.dimensions, **dimensions}
        )

    def text(self, dimension: str) -> str | None:
        """Its value in a dimension of names."""
        return value if isinstance(value := self.dimensions.get(dimension), str) else None

    def number(self, dimension: str) -> float | None:
        """Its value in a dimension of numbers."""
        return None if isinstance(value := self.dimensions.get(dimension), str) else value

    def asked(self, dimension: str) -> Value | None:
        """Its value, or the default where pqtap implied that or the factor does not apply."""
        return DEFAULTS[dimension] if dimension in self._unasked else self.dimensions.get(dimension)

    def applies(self, dimension: str) -> bool:
        """False for a factor that means nothing beside its others."""
        return dimension not in inapplicable(self.dimensions)

    @cached_property
    def _unasked(self) -> tuple[str, ...]:
        return *self.implied, *inapplicable(self.dimensions)

    def key(self, dimensions: Iterable[str]) -> tuple[Value | None, ...]:
        """What it is in some dimensions. For `kem`, that is what was asked for and what came of it."""
        return tuple(self.kem_name if name == "kem" else self.asked(name) for name in dimensions)

    def having(self, **dimensions: Value | None) -> Self:
        """With further dimensions."""
        return replace(self, dimensions={**self.dimensions, **dimensions})

    def passes(self, where: Filter) -> bool:
        """A filter on a dimension that it lacks lets it pass. A sweep's name stands for all its points."""
        facts = {**self.dimensions, **{f"{kind}_level": self.level(kind) for kind in PAIR}}
        return all(
            facts[name] in values or any(model.sweep in values for model in self.models_in(name))
            for name, values in where.items()
            if name in facts
        )

    @property
    def campaign(self) -> str:
        """One name is one campaign."""
        return self.text("campaign") or ""

    @property
    def testbed(self) -> str:
        """Where it was measured."""
        return self.text("testbed") or ""

    @property
    def label(self) -> str:
        """Usually empty."""
        return self.text("label") or ""

    @property
    def position(self) -> int | None:
        """In its campaign's plan."""
        return None if (number := self.number("position")) is None else int(number)

    @property
    def kem(self) -> str | None:
        """The factor, which need not be the group that was negotiated."""
        return self.text("kem")

    @property
    def sig(self) -> str | None:
        """The leaf's signature algorithm."""
        return self.text("sig")

    @cached_property
    def link(self) -> Link | None:
        """None if it is unknown."""
        return Link.parse(text) if (text := self.text("link")) else None

    @property
    def is_lossy(self) -> bool:
        """Whether its link is known to drop packets on purpose."""
        return self.link is not None and self.link.loses

    def used(self, kind: Kind) -> str | None:
        """Where no handshake completed, `kem` stands in for the group, unless the plan was to fall back."""
        if kind == "sig":
            return self.sig
        return self.group_name or (None if self.classical_fallback else self.kem)

    @cached_property
    def kem_name(self) -> str | None:
        """It equals `kem` only if that was negotiated."""
        used = self.used("kem")
        remarks = ["fell back"] if self.classical_fallback else []
        remarks += [f"kem={self.kem}"] if self.kem not in (None, used) else []
        return f"{used or 'a classical group'} ({', '.join(remarks)})" if remarks else used

    def algorithm(self, kind: Kind) -> catalogue.Algorithm | None:
        """The catalogue's entry for what it used."""
        entry = catalogue.everything().get(self.used(kind) or "")
        return entry if entry and entry.kind == kind else None

    @property
    def modelled(self) -> bool:
        """Whether one of its algorithms is a model."""
        return bool(self.models)

    def model(self, kind: Kind) -> Model | None:
        """What it used, if that is one."""
        return next((each for each in self.models if each.name == self.used(kind)), None)

    def models_in(self, dimension: str) -> list[Model]:
        """Those that a factor's value names."""
        return [each for each in self.models if each.name in re.split("[/:]", self.text(dimension) or "")]

    def level(self, kind: Kind) -> int | None:
        """The NIST level of what it used."""
        return entry.level if (entry := self.algorithm(kind)) else None

    def is_classical(self, kind: Kind) -> bool:
        """Whether what it used is known to be classical."""
        if entry := self.algorithm(kind):
            return entry.standing == "classical"
        return kind == "kem" and bool(self.classical_fallback) and not self.used(kind)

    def is_post_quantum(self, kind: Kind) -> bool:
        """Whether what it used is known to be post-quantum, or a hybrid."""
        return bool(self.algorithm(kind) or self.model(kind)) and not self.is_classical(kind)

    def is_hybrid(self, kind: Kind) -> bool:
        """Whether what it used is known to be a hybrid."""
        if model := self.model(kind):
            return model.classical is not None
        return (entry := self.algorithm(kind)) is not None and entry.hybrid

    @property
    def algorithms(self) -> list[str]:
        """All that its handshakes ran."""
        return [name for name in (*map(self.used, PAIR), *(self.text("chain") or "").split("/")) if name]

    @cached_property
    def broken(self) -> bool:
        """Whether it used a broken scheme."""
        return bool(_broken(self.algorithms))

    @property
    def is_catalogued(self) -> bool:
        """Whether the catalogue knows what it used, and so whether that is broken."""
        return all(self.algorithm(kind) for kind in PAIR if self.used(kind))

    @cached_property
    def broken_names(self) -> frozenset[str]:
        """The broken schemes that it used or offered."""
        return _broken([*self.algorithms, *map(self.text, ("kem", "client_groups", "server_groups"))])


R = TypeVar("R", bound=Result)


def group(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Items by a key, in order of first appearance."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def varies(rows: Iterable[Result], dimension: str) -> bool:
    """Whether some of the rows differ in it."""
    return len({row.asked(dimension) for row in rows}) > 1


def natural(value: object) -> tuple[int, float, str]:
    """A sort key for a value of any type: unknown first, then numbers, then text."""
    if isinstance(value, int | float):
        return 1, value, ""
    return (0, 0, "") if value is None else (2, 0, str(value))


def _broken(lists: Iterable[str | None]) -> frozenset[str]:
    entries = map(catalogue.everything().get, re.findall(NAME, " ".join(filter(None, lists))))
    return frozenset(entry.name for entry in entries if entry and entry.broken)
