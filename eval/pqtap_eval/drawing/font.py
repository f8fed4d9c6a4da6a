"""The font of all figures, and how much room a text takes in it. Lengths are in points."""

import io
import re
import textwrap
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from fontTools import ttLib

POINTS = 7
LINE = 8.8
SANS, LATEX = "DejaVuSans", "cmr10"
_GLUE = "\N{NO-BREAK SPACE}"
_USUAL = "".join(map(chr, range(32, 127))) + "\N{MINUS SIGN}\N{EN DASH}\N{MULTIPLICATION SIGN}†∞→µ"


def width(text: str, font: str = SANS) -> float:
    """Of its longest line. A character that the font lacks counts as a square."""
    advances = _advances(font)
    return max((POINTS * sum(advances.get(each, 1) for each in line) for line in text.split("\n")), default=0)


def widest(texts: Iterable[str]) -> float:
    """Of any of their lines."""
    return max(map(width, texts), default=0)


def height(text: str) -> float:
    """Of all its lines."""
    return LINE * (text.count("\n") + 1) if text else 0


def wrap(text: str, room: float, font: str = SANS) -> str:
    """In as few lines as fit, broken after a comma, plus or arrow if that is as good. Words stay whole."""
    wrapped, characters, glued = text, len(text), re.sub(" (?=[+→] )", _GLUE, text)
    while (needed := width(wrapped, font)) > room and characters > 1:
        characters = max(min(characters - 1, round(characters * room / needed) + 2), 1)
        wrapped = textwrap.fill(glued, characters, break_on_hyphens=False, break_long_words=False)
        wrapped = wrapped.replace(_GLUE, " ")
    if wrapped != text and wrapped.count("\n") == 1:
        halves = (f"{text[: gap.start()]}\n{text[gap.end() :]}" for gap in re.finditer("(?<=[,+→]) ", text))
        return next((each for each in halves if width(each, font) <= room), wrapped)
    return wrapped


def lacking(text: str) -> set[str]:
    """Its characters that the font has no glyph for."""
    return set(text) - _advances(SANS).keys()


def embeddable(text: str) -> bytes:
    """A small TrueType file that has the text's characters. It has no kerning, so `width` is exact."""
    return _subset("".join(sorted(set(_USUAL + text) - lacking(text))))


@cache
def _subset(characters: str) -> bytes:
    from fontTools import subset  # slow to import, and most commands draw nothing

    options = subset.Options(hinting=False, name_IDs=[0, 1, 2, 4, 6], notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH", "GSUB", "GPOS", "GDEF", "kern"]
    subsetter, font, buffer = subset.Subsetter(options), _open(SANS), io.BytesIO()
    subsetter.populate(text=characters)
    subsetter.subset(font)
    font.save(buffer)
    return buffer.getvalue()


@cache
def _advances(name: str) -> dict[str, float]:
    font = _open(name)
    metrics, em = font["hmtx"], font["head"].unitsPerEm
    return {chr(code): metrics[glyph][0] / em for code, glyph in font.getBestCmap().items()}


def _open(name: str) -> ttLib.TTFont:
    file = files("matplotlib") / f"mpl-data/fonts/ttf/{name}.ttf"
    return ttLib.TTFont(io.BytesIO(file.read_bytes()), recalcTimestamp=False)
