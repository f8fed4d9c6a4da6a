"""A sheet as SVG, PDF or PNG. Equal sheets give equal bytes, whatever the user's Matplotlib settings are."""

import base64
import io
import tempfile
from functools import cache
from html import escape
from itertools import groupby
from pathlib import Path
from typing import IO, Literal

import matplotlib
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path as Outline
from matplotlib.transforms import Affine2D, Bbox

from pqtap_eval.drawing import font
from pqtap_eval.drawing.sheet import INK, Pen, Sheet, Text

_DOTS = (1.2, 1.4)


def font_face(text: str) -> str:
    """CSS with which an SVG can show the text on any machine."""
    data = base64.b64encode(font.embeddable(text)).decode()
    return f"@font-face{{font-family:pqtap;src:url(data:font/ttf;base64,{data})}}"


def svg(sheet: Sheet, *, with_font: bool = True) -> str:
    """Its text stays text."""
    size = f'width="{sheet.width * sheet.zoom:.2f}pt" height="{sheet.height * sheet.zoom:.2f}pt"'
    view = f'viewBox="0 0 {sheet.width:.2f} {sheet.height:.2f}"'
    style = f'font-family="pqtap,DejaVu Sans,Verdana,sans-serif" font-size="{font.POINTS}" fill="{INK}"'
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {view} {style} stroke-linejoin="round">']
    parts += [f"<style>{font_face(''.join(each.text for each in sheet.texts))}</style>"] * with_font
    for pen, shapes in groupby(sheet.shapes, lambda shape: shape[0]):
        outlines = ("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in points) for _, points in shapes)
        parts.append(_path(pen, "".join(each + "z" * bool(pen.fill) for each in outlines)))
    return "".join([*parts, *map(_text, sheet.texts), "</svg>\n"])


def picture(sheet: Sheet, format: Literal["pdf", "png"]) -> bytes:
    """At its printed size. A PDF has its font embedded."""
    buffer = io.BytesIO()
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rc("pdf", fonttype=42)  # Publishers refuse fonts of Type 3.
        matplotlib.rc("text", hinting="no_hinting")
        figure = Figure((sheet.width * sheet.zoom / 72, sheet.height * sheet.zoom / 72))
        figure.add_artist(_Painter(sheet))
        undated = {"CreationDate": None} if format == "pdf" else {}
        figure.savefig(buffer, format=format, dpi=220, metadata=undated)
    return buffer.getvalue()


def _text(text: Text) -> str:
    x, y = (f"{each:.1f}" for each in text.origin)
    style = f'transform="translate({x} {y})rotate(-90)"' if text.upright else f'x="{x}" y="{y}"'
    style += f' fill="{text.colour}"' * (text.colour != INK)
    shown = "".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in text.text)
    return f"<text {style}>{escape(shown, quote=False)}</text>"


def _path(pen: Pen, outline: str) -> str:
    style = f'fill="{pen.fill or "none"}"'
    style += f' stroke="{pen.stroke}" stroke-width="{pen.width}"' * bool(pen.stroke)
    style += f' stroke-dasharray="{_DOTS[0]} {_DOTS[1]}"' * pen.dotted
    style += f' opacity="{pen.opacity}"' * (pen.opacity < 1)
    path = f'<path d="{outline}" {style}/>'
    if not (box := pen.clip):
        return path
    x, y, w, h = (f"{each:.1f}" for each in (box.left, box.top, box.width, box.height))
    return f'<svg x="{x}" y="{y}" width="{w}" height="{h}" viewBox="{x} {y} {w} {h}">{path}</svg>'


class _Painter(Artist):
    """Matplotlib's axes and their layout would take ten times as long."""

    def __init__(self, sheet: Sheet) -> None:
        super().__init__()
        self._sheet = sheet

    def draw(self, renderer: RendererBase) -> None:
        sheet, zoom = self._sheet, self._sheet.zoom
        scale = float(renderer.points_to_pixels(zoom))  # type: ignore[arg-type]
        place = Affine2D().scale(scale, -scale).translate(0, sheet.height * scale)
        for pen, points in sheet.shapes:
            context = renderer.new_gc()
            context.set_foreground(pen.stroke or "none")
            context.set_linewidth(zoom * pen.width if pen.stroke else 0)
            context.set_dashes(0, [zoom * each for each in _DOTS] if pen.dotted else None)
            context.set_joinstyle("round")
            context.set_snap(False)
            context.set_clip_rectangle(pen.clip and Bbox(place.transform(pen.clip.corners[3::-2])))
            outline = Outline([*points, points[0]], closed=True) if pen.fill else Outline(points)
            renderer.draw_path(context, outline, place, to_rgba(pen.fill, pen.opacity) if pen.fill else None)
            context.restore()
        every = "".join(each.text for each in sheet.texts)
        face = FontProperties(fname=Path(_font_file(font.embeddable(every)).name), size=zoom * font.POINTS)
        replaced = dict.fromkeys(map(ord, font.lacking(every)), "?")
        for text in sheet.texts:
            context = renderer.new_gc()
            context.set_foreground(text.colour)
            x, y = place.transform(text.origin)
            y = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
            renderer.draw_text(context, x, y, text.text.translate(replaced), face, 90 * text.upright)
            context.restore()


@cache
def _font_file(content: bytes) -> IO[bytes]:
    """Matplotlib embeds from a file, and a small one takes a fraction of the time."""
    file = tempfile.NamedTemporaryFile(suffix=".ttf")  # noqa: SIM115 (it lasts as long as the cache)
    file.write(content)
    file.flush()
    return file
