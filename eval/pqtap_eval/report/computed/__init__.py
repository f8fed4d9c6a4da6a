"""What figures compute of their own. Most add measures to some rows, and leave the drawing to a preset."""

from collections.abc import Sequence
from typing import NamedTuple

from pqtap_eval.drawing.slices import Slice
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source
from pqtap_eval.results.result import R, Result


class Given(NamedTuple):
    """The slices that a recipe has selected."""

    data: Source
    parts: Sequence[Slice[Result]]
    recipe: Recipe

    def of(self, kind: type[R]) -> list[Slice[R]]:
        """The same, as the results that the recipe's view has."""
        return [part.keeping(row for row in part.rows if isinstance(row, kind)) for part in self.parts]
