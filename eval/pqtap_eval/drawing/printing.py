"""A chart on a sheet of its printed size."""

from dataclasses import dataclass, replace

from pqtap_eval.drawing import font, lying, upright
from pqtap_eval.drawing.chart import Chart
from pqtap_eval.drawing.legend import draw_legend
from pqtap_eval.drawing.sheet import Sheet
from pqtap_eval.drawing.styles import Styles

_PAGE_HEIGHT = 8.5
"""In inches, with room for a caption."""


@dataclass(frozen=True)
class Size:
    """In inches. The defaults are those of ACM's two-column format."""

    column: float = 3.33
    text: float = 7.0
    width: float | None = None
    """None: a column if that is enough, else the text's width."""
    height: float | None = None
    points: float = font.POINTS
    """Of the font."""

    def fitting(self, needed: float) -> float:
        """The width for what needs so much. Both are in points, as if the font were the usual one."""
        scale = 72 * font.POINTS / self.points
        return scale * (self.width or (self.column if needed <= scale * self.column else self.text))


def draw(chart: Chart, size: Size, styles: Styles) -> Sheet:
    """Where a scatter plot has no room for its points' names, numbers stand for them."""
    side = lying if chart.marks.lie else upright
    sheet = Sheet(size.fitting(max(side.needed_width(chart), 15 * len(chart.numbers))))
    sheet.zoom = size.points / font.POINTS
    top = draw_legend(sheet, chart, styles)
    side.lay_out(sheet, chart, styles, top, size.height and 72 * size.height / sheet.zoom)
    is_cramped = sheet.height * sheet.zoom > 72 * _PAGE_HEIGHT or any(sheet.overprinted())
    if is_cramped and not (size.width or size.height):
        return draw(chart, replace(size, width=size.text), styles)
    if upright.UNNAMED not in sheet.faults or chart.numbers:
        return sheet
    names = dict.fromkeys(point.name for point in chart.points if point.name)
    return draw(replace(chart, numbers={name: str(n) for n, name in enumerate(names, 1)}), size, styles)
