"""Rows that may stand in one figure: they differ only in what the figure varies."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

from pqtap_eval import pools
from pqtap_eval.data import KEY, Row, natural
from pqtap_eval.names import BROKEN as BROKEN
from pqtap_eval.names import Names, noun
from pqtap_eval.rows import group as group
from pqtap_eval.wording import counted
from pqtap_model.factors import DEFAULTS, FACTORS, ON_STACK
from pqtap_model.runfolder import slug

DIMENSIONS = (*KEY, "stamps", "emulated_by", "variant")
PAIR = ("kem", "sig")
PEERS = ("client_peer", "server_peer")
ANY_FACTOR = ("label", *FACTORS, "stamps", "emulated_by", "variant")
BASELINE = {"kem": "X25519", "sig": "rsa:2048"}
NOUNS = {"kem": "key agreement", "sig": "signature algorithm"}
MOST_ROWS = 50
"""As many bars as fit on a printed page."""

_FEW_ROWS = 16
_USUAL: dict[str, object] = {name: value for name, value in DEFAULTS.items() if name not in ("stack", *PAIR)}
_USUAL |= {"label": "", "emulated_by": None, "variant": None}
"""The values that go without saying."""
_NAMED_BY = {kind: f"{kind}_name" for kind in PAIR}


@dataclass(frozen=True)
class Slice:
    """Rows of one campaign and testbed that agree in every dimension but `varying`."""

    rows: list[Row]
    varying: tuple[str, ...]
    name: tuple[str, ...] = ()
    """What tells it from the campaign's other slices, in file names."""
    note: str = ""
    telling: tuple[str, ...] = ()
    """The dimensions in which the campaign's other slices differ from it."""

    @property
    def campaign(self) -> str:
        """The campaign of all its rows."""
        return str(self.rows[0]["campaign"])

    @property
    def names(self) -> Names:
        """How its values are printed."""
        return cast(Names, self.rows[0]["names"])

    @cached_property
    def differing(self) -> list[str]:
        """The dimensions in which its rows do differ."""
        return [name for name in self.varying if len({_value(row, name) for row in self.rows}) > 1]

    def conditions(self) -> str:
        """Sentences for a caption: what all rows share, where it is not the default or could be otherwise."""
        first = self.rows[0]
        shared = [
            name
            for name in DIMENSIONS[2:]
            if name in first and len({_value(row, name) for row in self.rows}) == 1
        ]
        held = first.get("held", {})
        stated = [name for name in shared if name in (*self.telling, *held) or _is_unusual(first, name)]
        if first.get("stack") == DEFAULTS["stack"] and not any(map(_is_on_stack, self.rows)):
            stated = [name for name in stated if name != "stack"]
        parts = [spell(first, name) for name in stated if first[name] not in (None, "")]
        unknown = [name for name in shared if name in FACTORS and first[name] is None]
        if unknown not in ([], ["load"]):  # A search for the capacity has no one load.
            parts.append(f"{counted(len(unknown), 'factor')} unknown")
        if (overlap := max(int(row["conditions"].get("overlap", 1)) for row in self.rows)) > 1:
            parts.append(f"up to {overlap} connections at once")
        testbeds = " and ".join(dict.fromkeys(spell(row, "testbed") for row in self.rows))
        others = " and ".join(f"{count} values for the {noun(name)}" for name, count in held.items())
        sentences = [", ".join([f"Campaign {self.campaign} on {testbeds}", *parts]) + ".", self.note]
        return " ".join(
            filter(None, [*sentences, others and f"The campaign has {others}; only one is shown."])
        )

    def label(self, row: Row, without: Collection[str] = ()) -> str:
        """What tells a row from the others."""
        names = [name for name in self.differing if name not in without]
        if {"chain", "sig"} <= set(names) and (row["chain"] or "").endswith(f"/{row['sig']}"):
            names.remove("sig")  # the chain names it
        if row["kem_name"] != row.get("kem"):
            names.append("kem")  # even if all rows fell back
        pair = [algorithm(row, kind) for kind in PAIR if kind in names or set(names) <= {"label"}]
        others = [name for name in names if name not in PAIR]
        alone = len(others) == 1 and others != ["label"]
        shown = [name for name in others if (alone and name != "variant") or _is_unusual(row, name)]
        parts = [" + ".join(pair), *(spell(row, name) for name in shown)]
        return ", ".join(filter(None, parts)) or words(row, others) or "defaults"

    def keeping(self, rows: Iterable[Row], *name: str) -> "Slice":
        """A part of it."""
        return replace(self, rows=list(rows), name=(*self.name, *name))

    def sweep(self, kind: str) -> "Slice | None":
        """Where only `kind` varies: beside the papers' baseline if possible, else beside the commonest."""
        other = "sig" if kind == "kem" else "kem"
        counts = Counter(_value(row, other) for row in self.rows)
        partner = BASELINE[other] if counts[BASELINE[other]] > 1 else max(counts, key=counts.__getitem__)
        return (
            self.keeping(row for row in self.rows if _value(row, other) == partner)
            if counts[partner] > 1
            else None
        )

    def divided(self, names: Sequence[str]) -> list["Slice"]:
        """A slice for each of its combinations of these dimensions, the default first."""
        telling = [name for name in names if name in self.differing]
        varying = tuple(name for name in self.varying if name not in telling)
        parts = group(self.rows, lambda row: tuple(natural(value) for value in values(row, telling)))
        found = []
        for _, rows in sorted(parts.items()):
            name = [_file_word(rows[0], name) for name in telling if _is_unusual(rows[0], name)]
            found.append(
                replace(self.keeping(rows, *name), varying=varying, telling=(*self.telling, *telling))
            )
        return sorted(found, key=lambda part: part.name != self.name)

    def continued(self, pages: Sequence[list[Row]]) -> Iterator["Slice"]:
        """Parts that are named and noted as parts."""
        for index, rows in enumerate(pages, 1):
            part = self.keeping(rows, *([f"part{index}"] if index > 1 else []))
            note = f"{self.note} Part {index} of {len(pages)}.".strip()
            yield replace(part, note=note) if len(pages) > 1 else part

    def pages(self, most: int = MOST_ROWS) -> Iterator["Slice"]:
        """Parts of about equal size that each fit in one figure."""
        total, count = len(self.rows), -(-len(self.rows) // most)
        return self.continued(
            [self.rows[n * total // count : (n + 1) * total // count] for n in range(count)]
        )

    def condensed(self) -> Iterator["Slice"]:
        """Pages as above, but many pairs around the baseline become its two sweeps, which fit a column."""
        sweeps = {
            kind: [row for row in self.rows if is_baseline(row, other)] for kind, other in (PAIR, PAIR[::-1])
        }
        shown = len({id(row) for rows in sweeps.values() for row in rows})
        has_both = all(len({_value(row, kind) for row in rows}) > 1 for kind, rows in sweeps.items())
        if not has_both or len(self.rows) <= (_FEW_ROWS if shown == len(self.rows) else MOST_ROWS):
            yield from self.pages()
            return
        note = f"{len(self.rows) - shown} more configurations are in the tables." * (shown < len(self.rows))
        for kind, rows in sweeps.items():
            yield from replace(self.keeping(rows, kind), note=note).pages()


def split(rows: Sequence[Row], varying: Sequence[str], extra: Sequence[str] = ()) -> list[Slice]:
    """Slices in which only `varying` differs, of all dimensions and the `extra` ones."""
    fixed = [name for name in (*DIMENSIONS, *extra) if name not in varying]
    campaigns = group(rows, lambda row: row["campaign"]).values()
    slices = [part for own in campaigns for part in Slice(own, (*varying, *fixed)).divided(fixed)]
    return sorted(
        (replace(part, varying=tuple(varying)) for part in slices), key=lambda part: bool(part.name)
    )


def pairs(rows: Sequence[Row], measure: str = "total_ms") -> list[Slice]:
    """Slices that compare algorithms: of two or more pairs, each with a value for `measure`."""
    known = [row for row in rows if row["kem"] and row["sig"] and row[measure] is not None]
    return [part for part in split(known, PAIR) if len(part.rows) > 1]


def counterparts(slices: Sequence[Slice], factor: str, value: str) -> Iterator[tuple[Slice, Slice]]:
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
                other.rows[0]["label"] == first["label"],
                len(own & its) / len(own | its),
            )
            for index, other in enumerate(slices)
            if (first[factor], other.rows[0][factor]) == (value, DEFAULTS[factor])
            and all(first[name] == other.rows[0][name] for name in fixed)
            and pools.are_alike(first, other.rows[0])
            and len(own & (its := by_pair(other.rows).keys())) > 1
        }
        if likeness:
            yield part, slices[max(likeness, key=likeness.__getitem__)]


def by_pair(rows: Iterable[Row]) -> dict[tuple[str, str], Row]:
    """The rows of a slice by their two algorithms."""
    return {(row["kem_name"], row["sig_name"]): row for row in rows}


def is_baseline(row: Row, kind: str) -> bool:
    """Whether a row asked for the papers' baseline, and got it."""
    return _value(row, kind) == BASELINE[kind]


def by_level(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """Rows by the level of their stronger algorithm, as the papers group them."""

    def level(row: Row) -> int:
        return max(row["kem_level"] or 0, row["sig_level"] or 0)

    names = ("Level 2 and below",) * 3 + ("Level 3", "Level 4", "Level 5")
    groups = group(rows, lambda row: names[level(row)])
    return {name: groups[name] for name in names if name in groups}


def by_own_level(part: Slice, kind: str = "") -> dict[str, list[Row]]:
    """Rows by the level of `kind`, or of the algorithm that varies; of the key agreement if both do."""
    kind = kind or ("sig" if part.differing == ["sig"] else "kem")
    levels = group(part.rows, lambda row: row[f"{kind}_level"])
    headings = {None: "unknown level", 0: "below level 1"}
    return {
        f"{part.names.title(kind)}: {headings.get(level, f'level {level}')}": levels[level]
        for level in sorted(levels, key=natural)
    }


def algorithm(row: Row, kind: str) -> str:
    """An algorithm's name for print. For `kem`, that is the group that was negotiated."""
    names: Names = row["names"]
    used, asked = row[f"{kind}_used"], row.get(kind)
    name = names.of(kind, used) if used or not asked else "a classical group"
    remark = "fell back" if kind == "kem" and row.get("classical_fallback") else ""
    if asked not in (None, used):
        remark = f"{'fell back from' if remark else 'asked for'} {names.of(kind, asked)}"
    return f"{name} ({remark})" if remark else name


def spelling(row: Row, column: str) -> str:
    """A dimension's value as pqtap spells it. For `kem`, that is the group that was negotiated."""
    return marked(row, _NAMED_BY.get(column, column))


def marked(row: Row, column: str) -> str:
    """A column's own value, with each broken algorithm in it marked."""
    text = "unknown" if row.get(column) is None else str(row[column])
    return re.sub(r"\w+", lambda word: word[0] + BROKEN * (word[0] in row["broken_names"]), text)


def pair(row: Row) -> str:
    """Both algorithms of a row."""
    return " + ".join(algorithm(row, kind) for kind in PAIR)


def generation(row: Row, kinds: Sequence[str] = PAIR) -> str:
    """Whether the given algorithms of a row are classical, hybrid or post-quantum."""
    if any(row[f"{kind}_hybrid"] for kind in kinds):
        return "hybrid"
    return "classical" if all(row[f"{kind}_standing"] == "classical" for kind in kinds) else "post-quantum"


def spell(row: Row, name: str) -> str:
    """One dimension of a row, for print."""
    if name in PAIR:
        return algorithm(row, name)
    return str(row.get(f"{name}_name") or row["names"].of(name, row.get(name)))


def words(row: Row, names: Collection[str]) -> str:
    """Some dimensions of a row, for print."""
    said = [name for name in names if row.get(name) not in (None, "") or name in FACTORS] or list(names)
    if "chain" in said and "sig" in said and (row["chain"] or "").endswith(f"/{row['sig']}"):
        said.remove("sig")  # the chain names it
    algorithms = " + ".join(algorithm(row, kind) for kind in PAIR if kind in said)
    return ", ".join(filter(None, [algorithms, *(spell(row, name) for name in said if name not in PAIR)]))


def values(row: Row, names: Iterable[str]) -> tuple[object, ...]:
    """What a row is in some dimensions."""
    return tuple(_value(row, name) for name in names)


def key_words(row: Row, names: Collection[str]) -> list[str]:
    """The same for the key of a macro: the algorithms, then what is not the default."""
    algorithms = (":".join(map(slug, str(row[kind]).split(":"))) for kind in PAIR if kind in names)
    others = (name for name in names if name not in PAIR and _is_unusual(row, name))
    return [*algorithms, *(slug(_file_word(row, name)) for name in others)]


def _is_on_stack(row: Row) -> bool:
    return any(row.get(name) in (ON_STACK, None) for name in PEERS)


def _value(row: Row, dimension: str) -> object:
    return row.get(_NAMED_BY.get(dimension, dimension))


def _file_word(row: Row, name: str) -> str:
    return str(row[name]).replace(" ", "-") if name == "variant" else f"{name}-{spelling(row, name)}"


def _is_unusual(row: Row, name: str) -> bool:
    return name not in _USUAL or row[name] != _USUAL[name]
