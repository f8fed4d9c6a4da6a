"""The one figure with which `pqtap run` ends."""

from dataclasses import replace
from pathlib import Path

from pqtap_eval.drawing import files, font, printing, styles
from pqtap_eval.drawing.chart import Chart
from pqtap_eval.drawing.sheet import GREY, Text
from pqtap_eval.report.making import make
from pqtap_eval.report.presets import presets
from pqtap_eval.report.selection import Source
from pqtap_model.durable import write_atomically


def overview(data: Source, out: Path) -> Path | None:
    """Draw a campaign's mix, sweep or else latencies as overview.svg and .png in `out`; return the PNG."""
    phases = presets()["phases"].recipes[0].model_copy(update={"holds": False, "condensed": False})
    recipes = (*(presets()[name].recipes[0] for name in ("mix", "sweep")), phases)
    if not (items := next(filter(None, ([*make(data, each)] for each in recipes)), None)):
        return None
    item, more = items[0], " `pqtap report` draws the rest." * (len(items) > 1)
    assert isinstance(item.body, Chart)
    sheet = printing.draw(item.body, printing.Size(width=6.5), styles.assign([item.body.styled]))
    lines = font.wrap(item.caption + more, sheet.width - 10).split("\n")
    sheet.texts += [
        Text(5, sheet.height + font.LINE * (n + 1), line, colour=GREY) for n, line in enumerate(lines)
    ]
    sheet = replace(sheet, height=sheet.height + font.LINE * (len(lines) + 1))
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(out / "overview.svg", files.svg(sheet), sync=False)
    write_atomically(out / "overview.png", files.picture(sheet, "png"), sync=False)
    return out / "overview.png"
