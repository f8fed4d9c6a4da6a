"""Rows of several views."""

from pqtap_eval.drawing.spec import TIMES
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency, Measured
from pqtap_eval.results.measures import MEASURES
from pqtap_eval.statistics.contrasts import bears
from pqtap_model.baselines import CONTROL_LABELS


def measured(data: Source, _: Recipe) -> list[Measured]:
    """Those of `latency`, `load` and `capacity`, and what failed in every run."""
    return data.measured()


def subjects(data: Source, recipe: Recipe) -> list[Measured]:
    """All that have the measures. By default, a campaign is shown by the first view that it has rows of."""
    rows = data.measured()
    if named := [MEASURES[name] for name in recipe.measures if name not in TIMES]:
        return [row for row in rows if any(bears(row, each) for each in named)]
    kinds = {row.campaign: type(row) for row in reversed(rows) if row.replicates}
    kinds |= {row.campaign: Latency for row in rows if isinstance(row, Latency)}
    with_failed = bool(recipe.baseline or recipe.x)
    return [
        row for row in rows if type(row) is kinds.get(row.campaign) or (with_failed and not row.replicates)
    ]


def controls(data: Source, _: Recipe) -> list[Measured]:
    """The control's rows alone, so that the others do not name its figure."""
    return [row for row in data.rows(views.LATENCY) if row.label in CONTROL_LABELS]
