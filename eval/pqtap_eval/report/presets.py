"""The figures and tables that a report can have. presets.toml lists them, in the order of a full report."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from pqtap_eval.drawing.spec import Names, Spec
from pqtap_model.factors import Value
from pqtap_model.tomlfile import listed


class Recipe(Spec):
    """Which rows stand together, and what is drawn of them."""

    rows: str = "latency"
    """A view, or `module:function` in computed/."""
    control: bool = False
    """It shows the control's rows too."""
    having: Names = ()
    """The measures that a row must have, and the dimensions that must be neither zero nor empty."""
    lacking: Names = ()
    anywhere: Names = ()
    """Those that one row of a figure must have."""
    compares: Names | None = None
    """The dimensions that may differ within a figure; by default, every factor."""
    scenarios: bool = True
    """`label` among those stands for scenarios alone, and for the factors that belong to them."""
    apart: Names = ()
    """Further dimensions that may not."""
    holds: bool = False
    """A link or a number that it does not vary is held at one value, if it has more than three."""
    varies: str | None = None
    """A dimension that must differ."""
    most: int | None = None
    """How many values it may have."""
    least: int = 1
    """How many rows a figure needs; with `lines`, each line."""
    compute: str | None = None
    """`module:function` in computed/."""
    shows_failures: bool = False
    """Otherwise its caption counts what failed in every run."""
    condensed: bool = False
    """A large matrix is shown as its two sweeps."""
    file: str = ""
    """A word for its files' names."""
    a: dict[str, Value] | None = None
    b: dict[str, Value] | None = None
    margin: str = "2%"
    percentile: float = 50


class Preset(BaseModel):
    """A kind of figure or table, by the name that files and report files use."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str
    source: str = ""
    """The paper that it follows."""
    needs: str = "a valid run"
    supply: str = "pqtap run quick"
    """The command that measures what it needs."""
    keys: Names = ()
    """Those of its recipes' that a report file can set."""
    by_default: bool = True
    turned: bool = False
    """Where its measure runs from left to right, a report file still calls that axis `y`."""
    recipes: Annotated[tuple[Recipe, ...], BeforeValidator(listed), Field(alias="show")]


def parse(text: str) -> dict[str, Preset]:
    """A text like that of presets.toml."""
    tables = tomllib.loads(text)
    sentences = tables.pop("sentences", {}) | {"time": "{time}"}
    for recipe in (recipe for table in tables.values() for recipe in listed(table["show"])):
        recipe["caption"] = recipe.get("caption", "").format_map(sentences)
    return TypeAdapter(dict[str, Preset]).validate_python(tables)


@cache
def presets() -> dict[str, Preset]:
    """The built-in ones."""
    return parse(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))
