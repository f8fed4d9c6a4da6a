"""Results that may stand in one figure: they differ only in what the figure varies."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic

from pqtap_eval.drawing.names import Names, as_modelled, noun, spelling
from pqtap_eval.drawing.wording import counted
from pqtap_eval.results.result import KEY, PAIR, R, Result, group, natural, varies
from pqtap_eval.results.views import LINK_NUMBERS, R_co
from pqtap_eval.statistics import independence
from pqtap_model.catalogue import Kind
from pqtap_model.factors import DEFAULTS, FACTORS, NATIVE, ON_STACK

DIMENSIONS = (*KEY, "stamps", "emulated_by", "variant")
PEERS = ("client_peer", "server_peer")
ANY_FACTOR = DIMENSIONS[2:]
BASELINE: dict[Kind, str] = dict(zip(PAIR, independence.BASELINE, strict=True))
OTHER: dict[Kind, Kind] = {"kem": "sig", "sig": "kem"}
MOST_ROWS = 50
"""As many bars as fit on a printed page."""

_OF_LINK = (*LINK_NUMBERS, "rest_of_link")
_FEW_ROWS = 16
_MOST_MEANINGS = 8
_USUAL: dict[str, object] = {name: value for name, value in DEFAULTS.items() if name not in ("stack", *PAIR)}
_USUAL |= {"label": "", "emulated_by": None, "variant": None}
"""The values that go without saying."""


@dataclass(frozen=True)
class Slice(Generic[R_co]):
    """Once it is `split`: rows of one campaign and testbed that agree in every dimension but `varying`."""

    rows: Sequence[R_co]
    names: Names
    varying: tuple[str, ...] = ()
    name: tuple[str, ...] = ()
    """What tells it from the campaign's other slices, in file names."""
    note: str = ""
    telling: tuple[str, ...] = ()
    """The dimensions in which the campaign's other slices differ from it."""
    held: Mapping[str, int] = field(default_factory=dict)
    """The dimensions of which only one value is shown, each with how many there are."""
    macros: Mapping[str, str] = field(default_factory=dict)
    """What was found in it."""
    baselines: Sequence[Result] = ()
    """The rows of a scenario that its values are relative to."""
    compared_with: Sequence[Result] = ()
    """All that they are relative to."""

    @cached_property
    def campaign(self) -> str | None:
        """That of all its rows, unless it sets several side by side."""
        return None if "campaign" in self.varying else self.rows[0].campaign

    @cached_property
    def differing(self) -> list[str]:
        """The dimensions in which its rows do differ."""
        return [name for name in self.varying if self.count([name]) > 1]

    def conditions(self) -> str:
        """Sentences for a caption: what all rows share, where it is not the default or could be otherwise."""
        every: list[Result] = [*self.rows, *self.baselines]
        first, held = self.rows[0], self.held
        parted = _OF_LINK * varies(every, "link") + ("experiment", "scenario")
        own = (
            name
            for name in (*ANY_FACTOR, *filter(self.telling.__contains__, parted))
            if name in first.dimensions
        )
        shared = {name: first.dimensions[name] for name in own if self.count([name]) == 1}
        shared = {name: x for name, x in shared.items() if name not in FACTORS or not varies(every, name)}
        stated = [name for name in shared if name in (*self.telling, *held) or is_unusual(first, name)]
        if first.text("stack") == DEFAULTS["stack"] and not any(map(_is_on_stack, self.rows)):
            stated = [name for name in stated if name != "stack"]
        parts = [self.names.spell(first, name) for name in stated if shared[name] not in (None, "")]
        unknown = [
            name for name in shared if name in FACTORS and shared[name] is None and first.applies(name)
        ]
        if unknown not in ([], ["load"]):  # A search for the capacity has no one load.
            parts.append(f"{counted(len(unknown), 'factor')} unknown")
        overlaps = {row.conditions.get("overlap", "1") for row in self.rows}
        if "auto" in overlaps:
            parts.append("each connection on its own link")
        elif (overlap := max(map(int, overlaps))) > 1:
            parts.append(f"up to {overlap} connections at once")
        testbeds = " and ".join(dict.fromkeys(self.names.spell(row, "testbed") for row in self.rows))
        others = " and ".join(f"{count} values for the {noun(name)}" for name, count in held.items())
        campaigns = dict.fromkeys(row.campaign for row in self.rows)
        place = f"Campaign{'s' * (len(campaigns) > 1)} {', '.join(campaigns)} on {testbeds}"
        sentences = [", ".join([place, *parts]) + ".", self._meanings(), self.note, *self._sides()]
        return " ".join(
            filter(None, [*sentences, others and f"The campaign has {others}; only one is shown."])
        )

    def label(self, row: Result, dimensions: Sequence[str] | None = None) -> str:
        """What tells a row from the others: in some dimensions, or in all."""
        names = tuple(self.subject if dimensions is None else dimensions)
        if names not in self._labels:
            self._labels[names] = _labels(self.names, self.rows, names)
        return self._labels[names][row.key(names)]

    @cached_property
    def subject(self) -> list[str]:
        """The dimensions that name a row. A fallback is named even if all rows fell back."""
        fell_back = "kem" in self.varying and any(row.kem_name != row.kem for row in self.rows)
        return list(dict.fromkeys([*["kem"] * fell_back, *self.differing])) or [
            name for name in PAIR if name in self.rows[0].dimensions
        ]

    @cached_property
    def _labels(self) -> dict[tuple[str, ...], dict[tuple[object, ...], str]]:
        return {}

    def _sides(self) -> Iterator[str]:
        """What tells the baselines from all other rows."""
        names = [name for name in FACTORS if self.baselines and varies([*self.rows, *self.baselines], name)]
        for who, rows in (("The baseline has", self.baselines), ("All others have", self.rows)):
            own = [name for name in names if not varies(rows, name)]
            if said := [name for name in own if name in PAIR or is_unusual(rows[0], name)]:
                yield f"{who} {self.names.words(rows[0], said)}."

    def _meanings(self) -> str:
        known = {row.text("scenario_meaning"): None for row in in_order(self.rows, ["scenario"])}
        texts = [text for text in known if text and "scenario" in self.differing]
        return "; ".join(texts) + "." if 0 < len(texts) <= _MOST_MEANINGS else ""

    def keeping(self, rows: Iterable[R], *name: str) -> "Slice[R]":
        """A part of it."""
        whole: Slice[Any] = self
        return replace(whole, rows=list(rows), name=(*self.name, *filter(None, name)))

    def where(self, wanted: Callable[[R_co], object]) -> "Slice[R_co]":
        """The rows that are wanted."""
        return self.keeping(filter(wanted, self.rows))

    def split(self, varying: Sequence[str], extra: Sequence[str] = ()) -> list["Slice[R_co]"]:
        """Slices in which only `varying` differs, of a campaign's dimensions and the `extra` ones."""
        fixed = [name for name in (*DIMENSIONS[1:], *extra) if name not in varying]
        parts = replace(self, varying=(*varying, *fixed)).divided(fixed)
        return [replace(part, varying=tuple(varying)) for part in parts]

    def sweep(self, kind: Kind) -> "Slice[R_co]":
        """Where only `kind` varies: beside the papers' baseline if possible, else beside the commonest."""
        other = [OTHER[kind]]
        counts, usual = Counter(row.key(other) for row in self.rows), (BASELINE[OTHER[kind]],)
        partner = usual if counts[usual] > 1 else max(counts, key=counts.__getitem__)
        return self.where(lambda row: row.key(other) == partner and counts[partner] > 1)

    def divided(self, names: Sequence[str]) -> list["Slice[R_co]"]:
        """A slice for each of its combinations of these dimensions, the default first."""
        telling = [name for name in names if name in self.differing]
        varying = tuple(name for name in self.varying if name not in telling)
        parts = group(self.rows, lambda row: tuple(map(natural, row.key(telling))))
        found = []
        for _, rows in sorted(parts.items()):
            name = [_file_word(rows[0], name) for name in telling if is_unusual(rows[0], name)]
            found.append(
                replace(self.keeping(rows, *name), varying=varying, telling=(*self.telling, *telling))
            )
        return sorted(found, key=lambda part: part.name != self.name)

    def noting(self, *sentences: str) -> "Slice[R_co]":
        """With more for its caption."""
        return replace(self, note=" ".join(filter(None, [self.note, *sentences])))

    def continued(self, pages: Sequence[Sequence[R]]) -> Iterator["Slice[R]"]:
        """Parts that are named and noted as parts."""
        for index, rows in enumerate(pages, 1):
            part = self.keeping(rows, *([f"part{index}"] if index > 1 else []))
            yield part.noting(f"Part {index} of {len(pages)}.") if len(pages) > 1 else part

    def condensed(self) -> Iterator["Slice[R_co]"]:
        """Many pairs around the baseline become its two sweeps, which fit a column."""
        sweeps = {
            kind: self.keeping(row for row in self.rows if is_baseline(row, OTHER[kind])) for kind in PAIR
        }
        shown = len({row for part in sweeps.values() for row in part.rows})
        has_both = all(kind in part.differing for kind, part in sweeps.items())
        if not has_both or len(self.rows) <= (_FEW_ROWS if shown == len(self.rows) else MOST_ROWS):
            yield self
            return
        note = f"{len(self.rows) - shown} more configurations are in the tables." * (shown < len(self.rows))
        for kind, part in sweeps.items():
            yield self.keeping(part.rows, kind).noting(note)

    def count(self, dimensions: Sequence[str]) -> int:
        """Of the combinations that its rows have."""
        return len({row.key(dimensions) for row in self.rows})


def by_pair(rows: Iterable[R]) -> dict[tuple[object, ...], R]:
    """The rows of a slice by their two algorithms."""
    return {row.key(PAIR): row for row in rows}


def is_baseline(row: Result, kind: Kind) -> bool:
    """Whether a row asked for the papers' baseline, and got it."""
    return row.key([kind]) == (BASELINE[kind],)


def in_order(rows: Iterable[R], names: Sequence[str]) -> list[R]:
    """Rows by some dimensions: numbers rise, links get slower, and a factor's default comes first.

    Scenarios come as they were planned. Algorithms and other names keep the rows' own order.
    """

    def place(row: Result, name: str) -> tuple[object, ...]:
        value = row.dimensions.get("scenario_place" if name == "scenario" else name)
        if name in PAIR or (name not in FACTORS and isinstance(value, str) and name != "rest_of_link"):
            return ()
        link = (row.number(each) or 0 for each in LINK_NUMBERS[:2] if name in ("link", "rest_of_link"))
        return isinstance(value, str) and value != DEFAULTS.get(name), *link, natural(value)

    return sorted(rows, key=lambda row: [place(row, name) for name in names])


def _labels(names: Names, rows: Sequence[Result], dimensions: Sequence[str]) -> dict[tuple[object, ...], str]:
    """Without what goes without saying, unless only that tells two rows apart."""
    heads = {row.key(dimensions): row for row in rows}
    measured = {row.key(dimensions) for row in rows if not row.modelled}
    subjects = [name for name in dimensions if name in (*PAIR, "scenario")]
    differing = [name for name in dimensions if name in subjects or len({r.key([name]) for r in rows}) > 1]
    dimensions = differing or dimensions
    variants = Counter(row.key(subjects) for row in heads.values())
    hosts = {(row.text("certificates") or "").rpartition("@")[0] for row in rows}

    def brief(row: Result) -> str:
        is_set_against = len(dimensions) == len(subjects) + 1 and variants[row.key(subjects)] > 1
        said = [name for name in dimensions if is_unusual(row, name) and row.text(name) != NATIVE]
        said = [name for name in dimensions if name in said or (name in FACTORS and is_set_against)]
        if row.label == row.text("experiment") and subjects:
            said = [name for name in said if name != "label"]
        if "certificates" in said and (host := str(row.text("certificates")).rpartition("@")[0]):
            said = said if len(hosts) > 1 else [name for name in said if name != "certificates"]
            row = row.having(certificates_name=host)
        return names.words(row, said) if said else ""

    found: dict[tuple[object, ...], str] = {key: brief(row) for key, row in heads.items()}
    counts = Counter(found.values())
    for key, row in heads.items() if dimensions else ():
        if counts[found[key]] > 1 or not found[key]:
            known = [name for name in dimensions if name in FACTORS or row.dimensions.get(name)]
            found[key] = names.words(row, known or PAIR)
    return {
        key: as_modelled(text) if measured and key not in measured else text for key, text in found.items()
    }


def key_words(row: Result, names: Collection[str]) -> list[str]:
    """What it is in some dimensions, for the key of a macro: the algorithms, then what is not the default."""
    others = [_file_word(row, name) for name in names if name not in PAIR and is_unusual(row, name)]
    return [str(row.text(kind)) for kind in PAIR if kind in names] + others


def _is_on_stack(row: Result) -> bool:
    return any(row.text(name) in (ON_STACK, None) for name in PEERS)


def _file_word(row: Result, name: str) -> str:
    if name in ("variant", "scenario"):
        return str(row.text(name)).replace(" ", "-")
    return f"{name}-{spelling(row, name)}"


def is_unusual(row: Result, name: str) -> bool:
    """Whether its value in a dimension needs saying."""
    return name not in _USUAL or row.asked(name) != _USUAL[name]
