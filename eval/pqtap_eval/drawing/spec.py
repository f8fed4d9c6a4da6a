"""What a figure or a table shows. A report file and a preset say it with the same keys."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict

from pqtap_eval.drawing.chart import Marks
from pqtap_eval.drawing.layout import Dimensions, Layout
from pqtap_model.factors import Value
from pqtap_model.tomlfile import listed

TIME = "time"
"""As a measure's name: the time that fits. `time_p95` and `time_p99` are its percentiles."""
TIMES = (TIME, "time_p95", "time_p99")


class Group(NamedTuple):
    """Measures that belong together: in a figure a column of panels, in a table a group of columns."""

    headings: Mapping[str, str]
    """By a measure's name. In a table, also by a dimension's."""
    under: str = ""
    """The heading of all. `{time}` stands for the time that fits."""
    interval: bool = False
    """A table has a column for the last one's interval."""
    scale: float = 1
    """A table multiplies them by this."""


def _groups(given: object) -> list[Group]:
    def read(one: str | Mapping[str, object] | Group) -> object:
        if not isinstance(one, Mapping):
            return Group({one: ""}, interval=True) if isinstance(one, str) else one
        options = {key: one[key] for key in Group._fields if key in one}
        return {"headings": {key: text for key, text in one.items() if key not in options}, **options}

    return [*map(read, listed(given))]  # type: ignore[list-item]


Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class Spec(BaseModel):
    """The roles, `y`, `baseline` and `relative` are those of docs/reports.md."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    marks: Marks | Literal["table"] | None = None
    x: Names | None = None
    series: Names | None = None
    panels: Names | None = None
    y: Annotated[tuple[Group, ...], BeforeValidator(_groups)] = (Group({TIME: ""}, interval=True),)
    baseline: dict[str, Value] | None = None
    relative: Literal["percent", "ratio", "difference"] = "percent"
    caption: str = ""
    """Without one, it names the measure and the factors."""
    parts: dict[str, str] = {}
    """The measures of a stacked bar, with their names."""
    also: Names = ()
    """What only the CSV has."""
    against: str | None = None
    """A measure to run along `x`."""
    notes: str | None = None
    """A measure for the margin, in place of the value."""
    guides: str | None = None
    """A measure whose values get dotted lines."""
    joins: str | None = None
    """A dimension that is true for the points of a line of steps."""
    log: tuple[Literal["x", "y"], ...] = ()
    """The axes that are logarithmic if their values range widely."""
    kilobytes: str = ""
    """The title of its axis of bytes, which then counts thousands: `x`, or that of stacked bars."""
    origin: float | None = None
    """The value that means no difference."""
    stub: str | None = None
    """The heading of the column that names a table's lines; empty for none. By default a factor has one."""

    @property
    def layout(self) -> Layout:
        """The roles that it gives."""
        return Layout(self.x, self.series, self.panels, None if self.marks == "table" else self.marks)

    @property
    def measures(self) -> Dimensions:
        """The names in `y`."""
        return tuple(name for each in self.y for name in each.headings)
