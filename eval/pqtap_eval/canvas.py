"""Figures at their printed size, in one style, saved so that equal data gives equal bytes."""

import base64
import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import matplotlib
import matplotlib.style
from fontTools import subset
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

FONT_POINTS = 7
LINE_INCHES = 0.135
# Okabe and Ito's palette for colour-blind readers, then two of Tol's, and two greys.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    *("#332288", "#882255", "#999999", "#DDDDDD"),
)
INK = "#222222"
ROUND_STEPS = (1, 2, 2.5, 5, 10)

_FONT = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
_STYLE = Path(__file__).with_name("templates") / "figure.mplstyle"
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_ASCII = frozenset(map(chr, range(32, 127)))


@dataclass(frozen=True)
class Size:
    """In inches. The defaults are those of ACM's two-column format."""

    column: float = 3.33
    text: float = 7.0
    width: float | None = None
    """None: a column if the labels leave room, else the text's width."""
    height: float | None = None

    def fitting(self, needed: float) -> float:
        """The width for a figure that needs this much."""
        return self.width or (self.column if needed <= self.column else self.text)


@contextmanager
def styled(points: float = FONT_POINTS) -> Iterator[None]:
    """Draw and save in here, whatever the user's own Matplotlib settings are."""
    with matplotlib.style.context(["default", _STYLE, {"font.size": points}]), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "constrained_layout not applied"
        )  # reported as labels that overprint
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in a label; the SVG and the CSV keep the text
        yield


def new_figure(size: Size, width: float, height: float, legend: Sequence[Artist] = ()) -> Figure:
    """A figure with `height` for its panels, and above them a legend in as many columns as fit."""
    labels = [wrap(str(entry.get_label()), width - 0.5) for entry in legend]

    def across(columns: int) -> float:
        per_column = -(-len(labels) // columns)
        stacks = (labels[start : start + per_column] for start in range(0, len(labels), per_column))
        return sum(widest(stack) + 0.33 for stack in stacks)

    lines = next(
        (n for n in range(1, len(labels)) if across(-(-len(labels) // n)) < width - 0.1), len(labels)
    )
    wrapped = sum(label.count("\n") for label in labels)
    figure = Figure((width, size.height or height + (lines + wrapped) * LINE_INCHES), layout="constrained")
    if legend:
        figure.legend(legend, labels, loc="outside upper center", ncols=-(-len(labels) // lines))
    return figure


def row_panels(
    size: Size,
    panels: Sequence[tuple[str, Sequence[str]]],
    legend: Sequence[Artist] = (),
    *,
    shared: bool = True,
    room: float = 1.6,
    lines: float = 1,
) -> tuple[Figure, list[Axes]]:
    """Titled panels, one below the other, whose rows are labelled. `room` is what the marks need.

    A row is at least as high as `lines` of text.
    """
    width = size.fitting(widest([label for _, labels in panels for label in labels]) + room)
    wrapped = [[wrap(label, min(width - room, width * 0.6)) for label in labels] for _, labels in panels]
    pitch = LINE_INCHES * max(lines, *(label.count("\n") + 1 for labels in wrapped for label in labels))
    titles = [wrap(title, max(room, width * 0.4) - 0.4) for title, _ in panels]
    heights = [(len(labels) + 0.2) * pitch for labels in wrapped]
    around = sum(0.16 * len(title.splitlines()) + (0.08 if shared else 0.22) for title in titles) + 0.38
    figure = new_figure(size, width, sum(heights) + around, legend)
    grid = figure.subplots(len(panels), squeeze=False, sharex=shared, height_ratios=heights)
    for axes, title, labels in zip(grid.flat, titles, wrapped, strict=True):
        axes.set_title(title)
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
        axes.locator_params(axis="x", nbins=4 if width < 5 else 7, steps=ROUND_STEPS)
    return figure, list(grid.flat)


def render(figure: Figure, formats: Sequence[str]) -> dict[str, bytes]:
    """The figure's files, by format."""
    if engine := figure.get_layout_engine():  # once, not for each format
        engine.execute(figure)
        figure.set_layout_engine(None)
    files = {}
    for format in formats:
        buffer = io.BytesIO()
        figure.savefig(buffer, format=format, metadata=_METADATA[format])
        files[format] = _with_font(buffer.getvalue()) if format == "svg" else buffer.getvalue()
    return files


def widest(labels: Sequence[str]) -> float:
    """The width of the longest line, in inches."""
    return max((_width(line) for label in labels for line in label.splitlines()), default=0.0)


def wrap(label: str, inches: float, *, whole_words: bool = False) -> str:
    """The text in as few lines as fit the width, broken after a comma if that is as good."""
    text, characters, least = label, len(label), 4 if whole_words else 8
    while (width := widest([text])) > inches and characters > least:
        characters = max(min(characters - 1, round(characters * inches / width) + 2), least)
        text = textwrap.fill(label, characters, break_on_hyphens=False, break_long_words=not whole_words)
    if text.count("\n") == 1:
        halves = (f"{label[: comma.start()]},\n{label[comma.end() :]}" for comma in re.finditer(", ", label))
        return next((each for each in halves if widest([each]) <= inches), text)
    return text


@cache
def _width(line: str) -> float:
    font = FontProperties(fname=_FONT, size=FONT_POINTS)
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] / 72


def _with_font(svg: bytes) -> bytes:
    # Matplotlib can keep text as text or draw its outlines; a font in the file gives the good of both.
    text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "\N{REPLACEMENT CHARACTER}", svg.decode())  # not XML
    face = (
        f"@font-face{{font-family:'DejaVu Sans';src:url(data:font/ttf;base64,{_subset(_ASCII.union(text))})}}"
    )
    return text.replace("</style>", face + "</style>", 1).encode()


@cache
def _subset(characters: frozenset[str]) -> str:
    options = subset.Options(hinting=False, layout_features=["kern"], drop_tables=["FFTM", "MATH", "GSUB"])
    font = subset.load_font(_FONT, options)
    subsetter = subset.Subsetter(options)
    subsetter.populate(text="".join(sorted(characters)))
    subsetter.subset(font)
    buffer = io.BytesIO()
    subset.save_font(font, buffer, options)
    return base64.b64encode(buffer.getvalue()).decode()
