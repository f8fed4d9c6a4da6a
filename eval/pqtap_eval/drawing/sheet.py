"""A figure as lines, areas and texts, in points from its upper left corner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pqtap_eval.drawing import font

XY = tuple[float, float]

INK, GREY, FAINT, PAPER = "#222222", "#777777", "#e0e0e0", "#ffffff"


class Box(NamedTuple):
    """A rectangle."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def corners(self) -> list[XY]:
        """In a row."""
        left, top, right, bottom = self
        return [(left, top), (right, top), (right, bottom), (left, bottom)]

    @property
    def width(self) -> float:
        """From left to right."""
        return self.right - self.left

    @property
    def height(self) -> float:
        """From top to bottom."""
        return self.bottom - self.top

    def padded(self, by: float) -> "Box":
        """Larger on each side."""
        return Box(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def meets(self, other: "Box") -> bool:
        """Whether they overlap."""
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def holds(self, other: "Box") -> bool:
        """Whether the other lies wholly in it."""
        across = self.left <= other.left and other.right <= self.right
        return across and self.top <= other.top and other.bottom <= self.bottom


class Pen(NamedTuple):
    """How a shape is drawn. One with a `fill` is closed."""

    stroke: str | None = None
    fill: str | None = None
    width: float = 0.5
    dotted: bool = False
    opacity: float = 1
    clip: Box | None = None


class Text(NamedTuple):
    """One line. `y` is its middle, and `anchor` the share of it that lies before `x`."""

    x: float
    y: float
    text: str
    anchor: float = 0
    upright: bool = False
    """It reads from the bottom up, so `x` and `y` change roles."""
    colour: str = INK

    @property
    def box(self) -> Box:
        """What its letters cover."""
        length, half = font.width(self.text), 0.45 * font.POINTS
        before, after = self.anchor * length, (1 - self.anchor) * length
        if self.upright:
            return Box(self.x - half, self.y - after, self.x + half, self.y + before)
        return Box(self.x - before, self.y - half, self.x + after, self.y + half)

    @property
    def origin(self) -> XY:
        """Where its baseline begins."""
        drop = 0.36 * font.POINTS
        return (self.x + drop, self.box.bottom) if self.upright else (self.box.left, self.y + drop)


@dataclass
class Sheet:
    """It is laid out for the usual font, and enlarged by `zoom` for another."""

    width: float
    height: float = 0
    zoom: float = 1
    shapes: list[tuple[Pen, Sequence[XY]]] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Those that only its maker can see."""

    def draw(self, pen: Pen, *points: XY) -> None:
        """Above all that was drawn before."""
        self.shapes.append((pen, points))

    def write(self, x: float, y: float, text: str, anchor: float = 0, *, upright: bool = False) -> None:
        """Any number of lines, around the middle that is given."""
        lines = text.split("\n") if text else []
        for index, line in enumerate(lines):
            shift = font.LINE * (index - (len(lines) - 1) / 2)
            self.texts.append(Text(x + shift * upright, y + shift * (not upright), line, anchor, upright))

    def illegible(self) -> Iterator[str]:
        """What makes it unfit to print."""
        yield from dict.fromkeys(self.faults)
        for character in sorted(font.lacking("".join(each.text for each in self.texts))):
            yield f"the font lacks the character U+{ord(character):04X}"
        whole = Box(0, 0, self.width, self.height).padded(0.3)
        yield from (f"{each.text!r} is cut off" for each in self.texts if not whole.holds(each.box))
        yield from (f"{one!r} overprints {other!r}" for one, other in self.overprinted())

    def overprinted(self) -> Iterator[tuple[str, str]]:
        """The pairs of texts that meet."""
        boxes = sorted((each.box, each.text) for each in self.texts)
        for index, (box, text) in enumerate(boxes):
            yield from ((text, other) for near, other in boxes[index + 1 :] if box.meets(near))
