"""The one figure with which `pqtap run` ends."""

from dataclasses import replace
from pathlib import Path

from pqtap_eval.canvas import Size, render, styled, wrap
from pqtap_eval.exhibit import Item
from pqtap_eval.exhibits import phases
from pqtap_eval.results.measures import TOTAL
from pqtap_eval.results.views import LATENCY
from pqtap_eval.slices import ANY_FACTOR
from pqtap_eval.source import Source
from pqtap_model.durable import write_atomically

MOST_BARS = 150


def overview(data: Source, out: Path) -> Path | None:
    """Draw a campaign's latencies as overview.svg and overview.png in the folder `out`; return the PNG."""
    whole = data.results(LATENCY).where(lambda row: row.has(TOTAL))
    if not (count := len(whole.rows)):
        return None
    note = f"The first {MOST_BARS} of {count} configurations." if count > MOST_BARS else ""
    part = replace(whole, rows=whole.rows[:MOST_BARS], varying=("testbed", *ANY_FACTOR), note=note)
    with styled():
        figure = phases.draw(part, Size(width=6.5))
        caption = wrap(Item(part, phases.CAUTION, ()).caption, figure.get_figwidth() - 0.2)
        figure.supxlabel(caption, fontsize="medium", color="#666666")
        figure.set_figheight(figure.get_figheight() + 0.14 * len(caption.splitlines()))
        files = render(figure, ("svg", "png"))
    out.mkdir(parents=True, exist_ok=True)
    for format, content in files.items():
        write_atomically(out / f"overview.{format}", content, sync=False)
    return out / "overview.png"
