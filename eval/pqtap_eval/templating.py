"""Templates for HTML and for LaTeX. Both escape all that is put into them."""

import re
import unicodedata

from jinja2 import Environment, PackageLoader, StrictUndefined

from pqtap_eval.canvas import COLOURS
from pqtap_eval.names import ARROW
from pqtap_eval.wording import MINUS, MISSING, TIMES

_LATEX = {
    **{character: "\\" + character for character in "#$%&_"},
    **{character: f"{{{character}}}" for character in "[]*"},  # options of a line break before them
    **{character: f"\\texttt{{\\char{ord(character)}}}" for character in '\\{}"^~'},
    **{character: f"${character}$" for character in "<>|"},
    "`": r"\`{}",
    "†": r"$^\dagger$",
    "∞": r"$\infty$",
    "µ": r"$\mu$",
    ARROW: r"$\to$",
    MINUS: "$-$",
    "\N{EM DASH}": "---",
    "\u2018": "`",
    "\u2019": "'",
    "\u201c": "``",
    "\u201d": "''",
    "±": r"$\pm$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≈": r"$\approx$",
    "\N{NO-BREAK SPACE}": "~",
    MISSING: "--",
    TIMES: r"$\times$",
}
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0303\u0308\u030a\u030c\u0327]|ß")


def latex_text(value: object) -> str:
    """Text that pdfLaTeX prints with its basic fonts. What they lack is spelled as its code point."""

    def spell(character: str) -> str:
        if character in _LATEX:
            return _LATEX[character]
        is_latin = character <= "\u017f" and _ACCENTED.fullmatch(unicodedata.normalize("NFD", character))
        return character if " " <= character <= "~" or is_latin else f"(U+{ord(character):04X})"

    pieces = re.split(r"(?<=-)(?=-)|(?<=')(?=')", str(value))  # between what would be a ligature
    return "{}".join("".join(map(spell, piece)) for piece in pieces)


class Verbatim(str):
    """LaTeX that needs no escaping: file names and keys that pqtap made from plain characters."""


_HTML = Environment(
    loader=PackageLoader("pqtap_eval"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# Jinja's own braces and percent signs would be hard to tell from LaTeX's.
_TEX = _HTML.overlay(
    *("<%", "%>", "<<", ">>", "<#", "#>"),
    autoescape=False,
    finalize=lambda value: value if isinstance(value, Verbatim) else latex_text(value),
)
_TEX.filters["verbatim"] = Verbatim


def fill(template: str, **values: object) -> str:
    """A template's text. Its name's ending chooses the language."""
    return (
        (_TEX if template.endswith(".tex") else _HTML).get_template(template).render(values, colours=COLOURS)
    )
