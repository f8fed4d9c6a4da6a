"""The one figure with which `pqtap run` ends."""

from pathlib import Path

from pqtap_db import Database
from pqtap_eval.canvas import Size, render, styled, wrap
from pqtap_eval.data import Dataset
from pqtap_eval.exhibit import Item
from pqtap_eval.exhibits import phases
from pqtap_eval.slices import ANY_FACTOR, Slice
from pqtap_eval.sweeps import results

MOST_BARS = 150


def overview(db: Database, campaign: str, out: Path) -> Path | None:
    """Draw a campaign's latencies as overview.svg and overview.png in the folder `out`; return the PNG."""
    rows = [row for row in results(Dataset(db, (campaign,))) if row["total_ms"] is not None]
    if not rows:
        return None
    note = f"The first {MOST_BARS} of {len(rows)} configurations." if len(rows) > MOST_BARS else ""
    part = Slice(rows[:MOST_BARS], ("testbed", *ANY_FACTOR), note=note)
    size = Size(width=6.5)
    with styled():
        figure = phases.draw(part, size)
        caption = wrap(Item(part, phases.cautions(part)).caption, figure.get_figwidth() - 0.2)
        figure.supxlabel(caption, fontsize="medium", color="#666666")
        figure.set_figheight(figure.get_figheight() + 0.14 * len(caption.splitlines()))
        files = render(figure, ("svg", "png"))
    out.mkdir(parents=True, exist_ok=True)
    for format, content in files.items():
        (out / f"overview.{format}").write_bytes(content)
    return out / "overview.png"
