"""An item of a report with its files."""

import base64
from dataclasses import dataclass, field
from functools import cached_property

from pqtap_eval.canvas import render, styled
from pqtap_eval.exhibit import Flame, Item, Plot, Sheet, Table
from pqtap_eval.look import Look, drawn
from pqtap_eval.tables import Grid, as_csv
from pqtap_eval.templating import fill
from pqtap_model.errors import UsageError
from pqtap_model.runfolder import slug

_ROWS_ON_A_PAGE = 60


@dataclass(frozen=True)
class Entry:
    """What the templates get for each item."""

    item: Item
    name: str
    look: Look
    alone: bool = True
    """No other item of its kind has the author's caption."""
    faults: list[str] = field(default_factory=list)
    """What is wrong with a figure, once its `files` are made."""

    @property
    def measured(self) -> str:
        """pqtap's own caption."""
        is_logarithmic = isinstance(self.item, Plot) and self.item.is_logarithmic
        return self.item.caption + " Note the logarithmic scales." * (
            is_logarithmic and self.look.y.log is not False
        )

    @property
    def caption(self) -> str:
        """The author's, if there is one. Several items that share it also say what tells them apart."""
        if self.look.caption is None:
            return self.measured
        return self.look.caption if self.alone else f"{self.look.caption} {self.item.part.conditions()}"

    @property
    def macros(self) -> dict[str, dict[str, str]]:
        """By key: its own, and those of its rows."""
        found = {
            self.key: dict(self.item.macros)
            | ({"caption": self.caption} if self.kind in ("plot", "table") else {})
        }
        for (name, row), values in self.item.row_macros.items():
            found.setdefault("/".join([self._key(name), *row]), {}).update(values)
        return found

    @property
    def key(self) -> str:
        """Its campaign and its name, in characters that are safe in a path, a link and LaTeX."""
        return self._key(self.item.part.name)

    def _key(self, words: tuple[str, ...]) -> str:
        return f"{slug(self.item.part.campaign)}/{slug('-'.join([self.name, *words]))}"

    @property
    def path(self) -> str:
        """Where its files are in the report, without their endings."""
        return f"campaigns/{self.key}"

    @property
    def kind(self) -> str:
        """`plot`, `table`, `sheet` or `flame`."""
        return type(self.item).__name__.lower()

    @property
    def is_long(self) -> bool:
        """Whether LaTeX must break it across pages."""
        return len(self.item.records) > _ROWS_ON_A_PAGE

    @property
    def grid(self) -> Grid | None:
        """A table's cells."""
        return self.item.grid if isinstance(self.item, Table) else None

    @property
    def svg_base64(self) -> str:
        """The picture, for a page that needs no other file."""
        return base64.b64encode(self.files["svg"]).decode()

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The contents of its files, by their endings."""
        csv = {"csv": as_csv(self.item.records).encode()}
        match self.item:
            case Plot():
                with styled(self.look.font_size):
                    try:
                        figure, self.faults[:] = drawn(self.item, self.look)
                    except UsageError as error:
                        raise UsageError(f"Cannot draw {self.key}. {error}") from None
                    pictures = render(figure, ("pdf", "svg"))
                figure.clear()  # or its memory waits for the garbage collector
                return pictures | csv
            case Table():
                latex = fill("table.tex", grid=self.grid, caption=self.caption, long=self.is_long)
                return {"tex": latex.encode()} | csv
            case Sheet():
                return csv
            case Flame(svg=svg):
                return {"svg": svg.encode()}
        raise TypeError(self.item)
