"""Results that may stand in one figure: they differ only in what the figure varies."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, Literal

from pqtap_eval.names import Names, noun, spelling, without_repeats
from pqtap_eval.results import conditions
from pqtap_eval.results.result import KEY, PAIR, R, Result, group, natural
from pqtap_eval.results.views import R_co
from pqtap_eval.wording import counted
from pqtap_model.catalogue import Kind
from pqtap_model.factors import DEFAULTS, FACTORS, ON_STACK
from pqtap_model.runfolder import slug

DIMENSIONS = (*KEY, "stamps", "emulated_by", "variant")
PEERS = ("client_peer", "server_peer")
ANY_FACTOR = DIMENSIONS[2:]
BASELINE: dict[Kind, str] = {"kem": "X25519", "sig": "rsa:2048"}
OTHER: dict[Kind, Kind] = {"kem": "sig", "sig": "kem"}
NOUNS: dict[Kind, str] = {"kem": "key agreement", "sig": "signature algorithm"}
MOST_ROWS = 50
"""As many bars as fit on a printed page."""

Generation = Literal["classical", "hybrid", "post-quantum"]

_FEW_ROWS = 16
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
    held: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By campaign: the dimensions of which only one value is shown, each with how many there are."""

    @property
    def campaign(self) -> str:
        """The campaign of all its rows."""
        return self.rows[0].campaign

    @cached_property
    def differing(self) -> list[str]:
        """The dimensions in which its rows do differ."""
        return [name for name in self.varying if self._count(name) > 1]

    def conditions(self) -> str:
        """Sentences for a caption: what all rows share, where it is not the default or could be otherwise."""
        first, held = self.rows[0], self.held.get(self.campaign, {})
        own = (name for name in ANY_FACTOR if name in first.dimensions)
        shared = {name: first.dimensions[name] for name in own if self._count(name) == 1}
        stated = [name for name in shared if name in (*self.telling, *held) or _is_unusual(first, name)]
        if first.text("stack") == DEFAULTS["stack"] and not any(map(_is_on_stack, self.rows)):
            stated = [name for name in stated if name != "stack"]
        parts = [self.names.spell(first, name) for name in stated if shared[name] not in (None, "")]
        unknown = [name for name in shared if name in FACTORS and shared[name] is None]
        if unknown not in ([], ["load"]):  # A search for the capacity has no one load.
            parts.append(f"{counted(len(unknown), 'factor')} unknown")
        if (overlap := max(int(row.conditions.get("overlap", 1)) for row in self.rows)) > 1:
            parts.append(f"up to {overlap} connections at once")
        testbeds = " and ".join(dict.fromkeys(self.names.spell(row, "testbed") for row in self.rows))
        others = " and ".join(f"{count} values for the {noun(name)}" for name, count in held.items())
        sentences = [", ".join([f"Campaign {self.campaign} on {testbeds}", *parts]) + ".", self.note]
        return " ".join(
            filter(None, [*sentences, others and f"The campaign has {others}; only one is shown."])
        )

    def label(self, row: Result, without: Collection[str] = ()) -> str:
        """What tells a row from the others."""
        names = without_repeats(row, [name for name in self.differing if name not in without])
        if row.kem_name != row.kem:
            names.append("kem")  # even if all rows fell back
        pair = [self.names.algorithm(row, kind) for kind in PAIR if kind in names or set(names) <= {"label"}]
        others = [name for name in names if name not in PAIR]
        alone = len(others) == 1 and others != ["label"]
        shown = [name for name in others if (alone and name != "variant") or _is_unusual(row, name)]
        parts = [" + ".join(pair), *(self.names.spell(row, name) for name in shown)]
        return ", ".join(filter(None, parts)) or self.names.words(row, others) or "defaults"

    def keeping(self, rows: Iterable[R], *name: str) -> "Slice[R]":
        """A part of it."""
        return Slice(
            list(rows), self.names, self.varying, (*self.name, *name), self.note, self.telling, self.held
        )

    def where(self, wanted: Callable[[R_co], object]) -> "Slice[R_co]":
        """The rows that are wanted."""
        return self.keeping(filter(wanted, self.rows))

    def split(self, varying: Sequence[str], extra: Sequence[str] = ()) -> list["Slice[R_co]"]:
        """Slices in which only `varying` differs, of all dimensions and the `extra` ones."""
        fixed = [name for name in (*DIMENSIONS, *extra) if name not in varying]
        slices = [
            replace(part, varying=tuple(varying))
            for own in group(self.rows, lambda row: row.campaign).values()
            for part in replace(self, rows=own, varying=(*varying, *fixed)).divided(fixed)
        ]
        return sorted(slices, key=lambda part: bool(part.name))

    def pairs(self, wanted: Callable[[R_co], object]) -> list["Slice[R_co]"]:
        """Slices that compare algorithms: of two or more pairs that are wanted."""
        known = self.where(lambda row: row.kem and row.sig and wanted(row))
        return [part for part in known.split(PAIR) if len(part.rows) > 1]

    def sweep(self, kind: Kind) -> "Slice[R_co] | None":
        """Where only `kind` varies: beside the papers' baseline if possible, else beside the commonest."""
        other = [OTHER[kind]]
        counts, usual = Counter(row.key(other) for row in self.rows), (BASELINE[OTHER[kind]],)
        partner = usual if counts[usual] > 1 else max(counts, key=counts.__getitem__)
        return self.where(lambda row: row.key(other) == partner) if counts[partner] > 1 else None

    def divided(self, names: Sequence[str]) -> list["Slice[R_co]"]:
        """A slice for each of its combinations of these dimensions, the default first."""
        telling = [name for name in names if name in self.differing]
        varying = tuple(name for name in self.varying if name not in telling)
        parts = group(self.rows, lambda row: tuple(map(natural, row.key(telling))))
        found = []
        for _, rows in sorted(parts.items()):
            name = [_file_word(rows[0], name) for name in telling if _is_unusual(rows[0], name)]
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

    def pages(self, most: int = MOST_ROWS) -> Iterator["Slice[R_co]"]:
        """Parts of about equal size that each fit in one figure."""
        total, count = len(self.rows), -(-len(self.rows) // most)
        return self.continued(
            [self.rows[n * total // count : (n + 1) * total // count] for n in range(count)]
        )

    def condensed(self) -> Iterator["Slice[R_co]"]:
        """Pages as above, but many pairs around the baseline become its two sweeps, which fit a column."""
        sweeps = {
            kind: self.keeping(row for row in self.rows if is_baseline(row, OTHER[kind])) for kind in PAIR
        }
        shown = len({row for part in sweeps.values() for row in part.rows})
        has_both = all(part._count(kind) > 1 for kind, part in sweeps.items())
        if not has_both or len(self.rows) <= (_FEW_ROWS if shown == len(self.rows) else MOST_ROWS):
            yield from self.pages()
            return
        note = f"{len(self.rows) - shown} more configurations are in the tables." * (shown < len(self.rows))
        for kind, part in sweeps.items():
            yield from self.keeping(part.rows, kind).noting(note).pages()

    def _count(self, dimension: str) -> int:
        return len({row.key([dimension]) for row in self.rows})


def counterparts(slices: Sequence[Slice[R]], factor: str, value: str) -> Iterator[tuple[Slice[R], Slice[R]]]:
    """Each slice where `factor` has `value`, with its like at the default.

    That is taken from the same campaign, or else from the one whose algorithms are most alike. Labels
    may differ, since each experiment of a campaign has its own.
    """
    fixed = [name for name in DIMENSIONS if name not in ("campaign", "label", "variant", factor, *PAIR)]
    for part in slices:
        first, own = part.rows[0], by_pair(part.rows).keys()
        likeness = {
            index: (
                other.campaign == part.campaign,
                other.rows[0].label == first.label,
                len(own & its) / len(own | its),
            )
            for index, other in enumerate(slices)
            if (first.text(factor), other.rows[0].text(factor)) == (value, DEFAULTS[factor])
            and first.key(fixed) == other.rows[0].key(fixed)
            and conditions.are_alike(first, other.rows[0])
            and len(own & (its := by_pair(other.rows).keys())) > 1
        }
        if likeness:
            yield part, slices[max(likeness, key=likeness.__getitem__)]


def by_pair(rows: Iterable[R]) -> dict[tuple[object, ...], R]:
    """The rows of a slice by their two algorithms."""
    return {row.key(PAIR): row for row in rows}


def is_baseline(row: Result, kind: Kind) -> bool:
    """Whether a row asked for the papers' baseline, and got it."""
    return row.key([kind]) == (BASELINE[kind],)


def by_level(rows: Iterable[R]) -> dict[str, list[R]]:
    """Rows by the level of their stronger algorithm, as the papers group them."""
    names = ("Level 2 and below",) * 3 + ("Level 3", "Level 4", "Level 5")
    groups = group(rows, lambda row: names[max(row.level(kind) or 0 for kind in PAIR)])
    return {name: groups[name] for name in names if name in groups}


def by_own_level(part: Slice[R], kind: Kind | None = None) -> dict[str, list[R]]:
    """Rows by the level of `kind`, or of the algorithm that varies; of the key agreement if both do."""
    own: Kind = kind or ("sig" if part.differing == ["sig"] else "kem")
    levels = group(part.rows, lambda row: row.level(own))
    headings = {None: "unknown level", 0: "below level 1"}
    return {
        f"{part.names.title(own)}: {headings.get(level, f'level {level}')}": levels[level]
        for level in sorted(levels, key=natural)
    }


def generation(row: Result, kinds: Sequence[Kind] = PAIR) -> Generation:
    """What the given algorithms of a row are."""
    if any(map(row.is_hybrid, kinds)):
        return "hybrid"
    return "classical" if all(map(row.is_classical, kinds)) else "post-quantum"


def key_words(row: Result, names: Collection[str]) -> list[str]:
    """What it is in some dimensions, for the key of a macro: the algorithms, then what is not the default."""
    algorithms = (":".join(map(slug, str(row.text(kind)).split(":"))) for kind in PAIR if kind in names)
    others = (name for name in names if name not in PAIR and _is_unusual(row, name))
    return [*algorithms, *(slug(_file_word(row, name)) for name in others)]


def _is_on_stack(row: Result) -> bool:
    return any(row.text(name) in (ON_STACK, None) for name in PEERS)


def _file_word(row: Result, name: str) -> str:
    return str(row.text(name)).replace(" ", "-") if name == "variant" else f"{name}-{spelling(row, name)}"


def _is_unusual(row: Result, name: str) -> bool:
    return name not in _USUAL or row.dimensions.get(name) != _USUAL[name]
