"""Names for print, such as ML-DSA-65 and 20 ms RTT. Data files, file names and keys keep pqtap's spelling."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pqtap_eval.drawing.wording import MISSING
from pqtap_eval.results.result import PAIR, Result
from pqtap_model import catalogue
from pqtap_model.catalogue import Kind
from pqtap_model.declared import NAMING
from pqtap_model.errors import UsageError, nearest
from pqtap_model.factors import FACTORS, Factor, key_name, parse_value
from pqtap_model.units import scaled

BROKEN, MODELLED = "†", "‡"
ARROW = "\N{RIGHTWARDS ARROW}"
NAMED = (*FACTORS, "label", "testbed", "campaign")
"""What an author can give names to."""

_MOST_DESCRIBED = 2
_DIMENSIONS = FACTORS | {
    "testbed": Factor(str, "", phrase="testbed {}".format),
    "stamps": Factor(str, "", "Timestamps", phrase="{} timestamps".format),
    "emulated_by": Factor(str, "", "Emulator", phrase="emulator {}".format),
    "variant": Factor(str, "", "Conditions"),
    "rest_of_link": Factor(str, "", "Rest of the link"),
    "link_rtt_ms": Factor(str, "", "RTT", "ms", phrase="{:.10g} ms RTT".format),
    "link_loss_percent": Factor(str, "", "Loss", "%", phrase="{:.10g}% loss".format),
    "link_rate_bps": Factor(str, "", "Rate", "bit/s", phrase=lambda rate: scaled(rate, "bit/s")),
}
"""Other dimensions are printed as factors are."""


class Names:
    """The built-in names, and an author's `[names]`, whose keys are `VALUE`, `FACTOR=VALUE` or `FACTOR`."""

    def __init__(self, own: Mapping[str, str] | None = None) -> None:
        self._own = dict(own or {})
        self._keys = {
            meaning: key for key in sorted(self._own, key=lambda k: "=" in k) for meaning in _meanings(key)
        }
        self._used: set[str] = set()
        self._made: dict[tuple[str, object], str] = {}
        self._owners: dict[tuple[str, str], object] = {}

    @property
    def unused(self) -> list[str]:
        """The author's keys that have named nothing so far."""
        return [key for key in self._own if key not in self._used]

    def title(self, dimension: str) -> str:
        """The heading of a factor."""
        return self._chosen("label" if dimension == "scenario" else dimension, None) or _title(dimension)

    def axis(self, dimension: str) -> str:
        """The same with its unit, for an axis of numbers."""
        unit = _printed(dimension).unit
        return self._chosen(dimension, None) or _title(dimension) + (unit and f" ({unit})")

    def of(self, dimension: str, value: object) -> str:
        """A value, in words that stand alone. No two values of a dimension share them."""
        if (dimension, value) not in self._made:
            text = self._name(dimension, value)
            if (other := self._owners.setdefault((dimension, text), value)) != value:
                raise UsageError(
                    f"{dimension}={other} and {dimension}={value} would both be called '{text}'.",
                    "Give them different names under [names].",
                )
            self._made[dimension, value] = text
        return self._made[dimension, value]

    def algorithm(self, row: Result, kind: Kind) -> str:
        """A result's algorithm. For `kem`, that is the group that was negotiated."""
        used, asked = row.used(kind), row.text(kind)
        name = self.of(kind, used) if used or not asked else "a classical group"
        name += MODELLED * bool(row.model(kind))
        remark = "fell back" if kind == "kem" and row.classical_fallback else ""
        if asked not in (None, used):
            remark = f"{'fell back from' if remark else 'asked for'} {self.of(kind, asked)}"
            remark += MODELLED * bool(row.models_in(kind))
        return f"{name} ({remark})" if remark else name

    def pair(self, row: Result) -> str:
        """Both of its algorithms."""
        return self.words(row, PAIR)

    def spell(self, row: Result, dimension: str) -> str:
        """One of its dimensions."""
        if dimension in PAIR:
            return self.algorithm(row, "kem" if dimension == "kem" else "sig")
        if not row.applies(dimension):
            return MISSING
        text = row.text(f"{dimension}_name") or self.of(dimension, row.dimensions.get(dimension))
        return as_modelled(text) if dimension in NAMING and row.models_in(dimension) else text

    def words(self, row: Result, dimensions: Collection[str]) -> str:
        """Some of its dimensions."""
        known = [name for name in dimensions if row.dimensions.get(name) not in (None, "") or name in FACTORS]
        said = without_repeats(row, [*filter(row.applies, known or dimensions)] or dimensions)
        algorithms = " + ".join(self.algorithm(row, kind) for kind in PAIR if kind in said)
        return ", ".join(
            filter(None, [algorithms, *(self.spell(row, name) for name in said if name not in PAIR)])
        )

    def _chosen(self, dimension: str, value: str | None) -> str | None:
        if (key := self._keys.get((dimension, value))) is None:
            return None
        self._used.add(key)
        return self._own[key]

    def _name(self, dimension: str, value: Any) -> str:
        if value is None:
            return f"{noun(dimension)} unknown"
        chosen = self._chosen(dimension, key_name(str(value)))
        if dimension in ("kem", "sig") and (entry := catalogue.everything().get(value)):
            return (chosen or catalogue.title(entry)) + BROKEN * entry.broken
        if dimension == "label" and not value:
            return chosen or MISSING
        if text := chosen or _printed(dimension).words.get(value):
            return text
        if dimension in ("kem", "client_groups", "server_groups"):
            return self._groups(dimension, value)
        if dimension == "sig":
            return str(value)
        if dimension == "chain":
            return self._chain(value.split("/"))
        if phrase := _printed(dimension).phrase:
            return phrase(value)
        return f"{noun(dimension)} {value}" if dimension in FACTORS else str(value)

    def _groups(self, dimension: str, value: str) -> str:
        if dimension == "kem" and ":" not in value:
            return value
        names = ("the key agreement" if name == "kem" else self.of("kem", name) for name in value.split(":"))
        prefix = {"client_groups": "client offers ", "server_groups": "server accepts "}
        return prefix.get(dimension, "") + " or ".join(names)

    def _chain(self, names: list[str]) -> str:
        if set(names) == {"sig"}:
            return f"with {len(names) - 2} intermediates"
        path = ["same as leaf" if name == "sig" else self.of("sig", name) for name in names]
        return f" {ARROW} ".join([*path[:-1], "leaf"] if names[-1] == "sig" else path)


def as_modelled(text: str) -> str:
    """With the mark, unless it has that."""
    return text if MODELLED in text else text + MODELLED


def modelled_note(rows: Iterable[Result]) -> str:
    """What the mark means, if some of the rows have it. One or two models are described."""
    models = dict.fromkeys(f"{each.name}: {each.description}" for row in rows for each in row.models)
    described = f" ({'; '.join(models)})" * (len(models) <= _MOST_DESCRIBED)
    return f"{MODELLED} is modelled: its sizes and times were declared, not measured{described}." * bool(
        models
    )


def without_repeats(row: Result, dimensions: Collection[str]) -> list[str]:
    """Without `sig`, where the chain names it."""
    is_named = "chain" in dimensions and (row.text("chain") or "").endswith(f"/{row.sig}")
    return [name for name in dimensions if name != "sig" or not is_named]


def spelling(row: Result, dimension: str) -> str:
    """A dimension's value as pqtap spells it. For `kem`, that is the group that was negotiated."""
    return marked(row, *row.key([dimension]))


def marked(row: Result, value: object) -> str:
    """One of a result's values, with each broken algorithm in it marked."""
    text = "unknown" if value is None else str(value)
    return re.sub(r"\w+", lambda word: word[0] + BROKEN * (word[0] in row.broken_names), text)


def noun(dimension: str) -> str:
    """A factor within a sentence."""
    title = _title(dimension)
    return title if title[1:] != title[1:].lower() else title.lower()


def check_key(key: str) -> None:
    """Refuse a key of `[names]` whose factor does not exist."""
    name, equals, _ = key.partition("=")
    if equals and key_name(name) not in NAMED:
        raise UsageError(f"[names] has '{key}', but there is no factor '{name}'. {nearest(name, NAMED)}")


def _printed(dimension: str) -> Factor:
    return _DIMENSIONS.get(dimension) or Factor(str, "")


def _title(dimension: str) -> str:
    return _printed(dimension).title or dimension.replace("_", " ").capitalize()


def _meanings(key: str) -> Iterator[tuple[str, str | None]]:
    """All that a key can stand for: a dimension with a value, or without one for its title."""
    name, equals, text = key.partition("=")
    if not equals:
        yield key_name(key), None
    text = text if equals else key
    for dimension in [key_name(name)] if equals else NAMED:
        yield dimension, key_name(text)
        if dimension in FACTORS:
            with suppress(UsageError):
                yield dimension, key_name(str(parse_value(dimension, text)))
