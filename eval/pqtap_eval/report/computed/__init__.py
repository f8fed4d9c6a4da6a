"""What presets compute of their own.

Each function takes a slice that the recipe has selected. Most add measures to its rows and leave the drawing
to the recipe.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pqtap_eval.drawing.slices import Slice
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source


class Given(NamedTuple):
    """What else a function may use."""

    data: Source
    recipe: Recipe
    parts: Sequence[Slice[Any]]
    """All slices, with its own."""
