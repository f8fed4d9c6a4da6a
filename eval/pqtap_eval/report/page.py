"""The report as one page, which opens with a campaign's main figure and its costs."""

import base64
import gzip
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pqtap_eval.drawing import files
from pqtap_eval.drawing.styles import PARTS
from pqtap_eval.report import methods
from pqtap_eval.report.entries import Entry
from pqtap_eval.report.findings import findings
from pqtap_eval.report.presets import Preset
from pqtap_eval.report.selection import Source
from pqtap_eval.results import views
from pqtap_eval.results.result import group

_MOST_FLAMES = 24
_HTML = Environment(
    loader=PackageLoader("pqtap_eval.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_HTML.filters["svg"] = lambda entry: Markup(files.svg(entry.sheet, with_font=False))
_HTML.filters["packed"] = lambda text: base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()


@dataclass(frozen=True)
class Section:
    """A preset with all that it made of the data."""

    name: str
    preset: Preset
    entries: list[Entry]
    variants: Callable[[Entry], Mapping[str, Entry]] = lambda _: {}
    """One of its figures in other measures, by their titles."""


def page(data: Source, title: str, sections: Sequence[Section], costs: Sequence[Entry]) -> str:
    """`costs` are shown even if the report has no files of them."""
    campaigns = list(_campaigns(data, sections, costs))
    shown = [entry for each in sections for entry in each.entries]
    figures = [
        *(entry for entry in shown if entry.kind == "plot"),
        *(e for c in campaigns for e in c.variants.values()),
    ]
    return _HTML.get_template("index.html").render(
        title=title,
        campaigns=campaigns,
        filed=set(shown),
        flames=[entry for entry in shown if entry.kind == "flame"][:_MOST_FLAMES],
        missing=[section.preset for section in sections if not section.entries],
        font=Markup(files.font_face("".join(text.text for entry in figures for text in entry.sheet.texts))),
        colours=PARTS,
    )


@dataclass(frozen=True)
class _Campaign:
    name: str | None
    heading: str
    main: Entry | None
    variants: Mapping[str, Entry]
    costs: list[Entry]
    findings: list[str]
    problems: methods.Problems | None
    sections: list[tuple[Section, list[Entry]]]
    facts: Mapping[str, Mapping[str, str]]


def _campaigns(data: Source, sections: Sequence[Section], costs: Sequence[Entry]) -> Iterator[_Campaign]:
    """The newest first, after the figures that show several."""
    runs = group(data.rows(views.RUN_GROUPS), lambda row: row.campaign)
    began = {name: min(row.first_at for row in own) for name, own in runs.items()}
    found = findings(data)
    for name in (None, *sorted(began, key=began.__getitem__, reverse=True)):
        own = [
            (each, [entry for entry in each.entries if entry.item.part.campaign == name]) for each in sections
        ]
        section, main = next(
            ((each, e) for each, entries in own for e in entries if e.kind == "plot"), (None, None)
        )
        first = [entry for entry in costs if entry.item.part.campaign == name]
        rest = [
            (each, others)
            for each, entries in own
            if (others := [e for e in entries if e not in (main, *first)])
        ]
        if name is not None or main or rest:
            yield _Campaign(
                name,
                "Campaigns side by side" if name is None else f"{began[name]:%Y-%m-%d %H:%M} UTC, {name}",
                main,
                section.variants(main) if section and main else {},
                first,
                found.get(name or "", []),
                methods.problems(data, runs[name]) if name else None,
                rest,
                methods.facts(data, runs[name]) if name else {},
            )
