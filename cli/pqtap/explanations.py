"""What `pqtap explain` prints and draws."""

import logging
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pqtap import server_options
from pqtap.analysis.timeline import in_ms, print_explained
from pqtap.options import Format, Output
from pqtap.output import print_dicts, print_rows
from pqtap_model.causes.account import MEANINGS, Explained, Time
from pqtap_model.causes.pauses import Cause
from pqtap_model.causes.stall import unanswered
from pqtap_model.declared import modelled
from pqtap_model.durable import write_atomically
from pqtap_model.errors import UsageError
from pqtap_model.factors import as_typed
from pqtap_model.runfolder import MANIFEST
from pqtap_model.text import one_line
from pqtap_wire import explaining
from pqtap_wire.selection import Selection

if TYPE_CHECKING:
    from pqtap_eval.explain import Choice, Typical

log = logging.getLogger(__name__)

_CHOOSE = "Name one, as in `pqtap explain CAMPAIGN kem=X25519,sig=mldsa44`"


class Shown(NamedTuple):
    """How the answer is wanted."""

    format: Format
    figure: Path | None


def of_capture(
    captures: Sequence[Path], selection: Selection, number: int, time: Time | None, shown: Shown
) -> None:
    """One connection. It needs no database."""
    server_options.refuse_terminal(captures)
    one, summary = explaining.of_capture(captures, selection, number, time)
    _show(one, {"connection": number}, shown)
    sys.stdout.flush()
    summary.log()
    connection = one.account.connection
    if connection.transport == "quic" and not connection.decrypted:
        log.info("Without --keylog, some of a QUIC library's computing may count as travel.")


def of_run(
    run: str, number: int, words: Sequence[str], time: Time | None, output: Output, shown: Shown
) -> None:
    """The handshake of a row in SQL. `words` may name the run's campaign."""
    folder = Path(run)
    if words or not (folder / MANIFEST).is_file():
        import pqtap_db
        from pqtap_eval.results.handshakes import run_folder

        with pqtap_db.connect_current(output.results, output.db) as database:
            folder = run_folder(database, run, words)
    (one,) = explaining.of_run(folder, [number], time)
    _show(one, {}, shown)
    if note := modelled(one.run.models if one.run else ()):
        log.warning("%s", note)


def of_campaign(
    words: Sequence[str], percentile: float | None, time: Time | None, output: Output, shown: Shown
) -> None:
    """One configuration, each of several, or the difference of two."""
    import pqtap_db
    from pqtap_eval import explain

    with pqtap_db.connect_current(output.results, output.db) as database:
        choice = explain.Choice.of(database, words)
        if shown.figure and (len(choice.sides) == 2 or len(choice.rows) > 1):
            raise UsageError(
                "--out draws one handshake, and these are several configurations.", f"{_CHOOSE}."
            )
        if len(choice.sides) == 2:
            _show_differences(choice, percentile, time, shown.format)
            return
        percentile = percentile or explain.MEDIAN
        found = explain.typical(choice.data, choice.rows, percentile, time)
    names = explain.naming([each.row for each in found])
    keys = [{"percentile": percentile, **explain.named(each.row, names)} for each in found]
    if len(found) == 1:
        if shown.format is Format.TABLE:
            print(one_line(f"Percentile {percentile:g} of {_spelled(explain.named(found[0].row, names))}"))
        _show(found[0].explained, keys[0], shown)
    elif shown.format is Format.TABLE:
        _print_overview(found, names, percentile)
    else:
        pairs = zip(found, keys, strict=True)
        print_dicts([row for each, key in pairs for row in _rows(each.explained, key)], shown.format)
    note = modelled(model for each in found for model in each.row.models)
    for warning in dict.fromkeys(filter(None, [*(each.warning for each in found), note])):
        log.warning("%s", warning)


def _show(one: Explained, key: Mapping[str, object], shown: Shown) -> None:
    one.account.check()
    if shown.format is Format.TABLE:
        print_explained(one)
    else:
        print_dicts(_rows(one, key), shown.format)
    if shown.figure:
        from pqtap_eval.drawing import files, timeline
        from pqtap_eval.drawing.printing import Size

        if not one.account.spans:
            raise UsageError(
                "There is no timeline to draw, since the capture has too little of this handshake."
            )
        sheet, kind = timeline.draw(one.account, Size(width=Size.text)), shown.figure.suffix.lower()
        is_svg = kind == ".svg"
        content = (
            files.svg(sheet).encode() if is_svg else files.picture(sheet, "pdf" if kind == ".pdf" else "png")
        )
        shown.figure.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(shown.figure, content)
        sys.stdout.flush()
        log.info("Figure: %s", shown.figure)


def _rows(one: Explained, key: Mapping[str, object]) -> list[dict[str, object]]:
    account = one.account
    run = one.run
    whose = {"run": str(run.id), "handshake": one.number, "modelled": bool(run.models)} if run else {}
    facts = {"measure": account.measure, "status": account.status, "unanswered": unanswered(account)}
    return [
        {"cause": cause.value, "ms": ns / 1e6 if account.spans else None, **facts, **whose, **key}
        for cause, ns in account.causes_ns.items()
    ]


def _print_overview(found: Sequence["Typical"], names: Sequence[str], percentile: float) -> None:
    accounts = [each.explained.account for each in found]
    causes = [cause for cause in Cause if any(in_ms(account.causes_ns[cause]) for account in accounts)]
    rows = [
        [
            *(each.row.dimensions[name] for name in names),
            account.measure,
            in_ms(account.ns) if account.spans else None,
            *(in_ms(account.causes_ns[cause]) or None for cause in causes),
        ]
        for each, account in zip(found, accounts, strict=True)
    ]
    print_rows([*names, "measure", "ms", *causes], rows)
    print(f"Each line is the handshake at percentile {percentile:g}. {_CHOOSE}, to see its packets.")
    for each, account in zip(found, accounts, strict=True):
        if text := unanswered(account):
            print(one_line(f"{_spelled({name: each.row.dimensions[name] for name in names})}: {text}"))


def _show_differences(choice: "Choice", percentile: float | None, time: Time | None, format: Format) -> None:
    from pqtap_eval import explain

    found, warnings = explain.differences(choice, percentile, time)
    names = [name for name in explain.naming([each.a for each in found]) if name not in choice.sides[0]]
    records = []
    for each in found:
        rows = [(cause.value, each.a_ms[cause], each.b_ms[cause]) for cause in Cause]
        key = explain.named(each.a, names)
        is_modelled = each.a.modelled or each.b.modelled
        facts = {"measure": each.time, "percentile": each.percentile, "modelled": is_modelled, **key}
        records += [{"cause": cause, "ms": b - a, "a_ms": a, "b_ms": b, **facts} for cause, a, b in rows]
        if format is Format.TABLE:
            rows.append(("all", sum(each.a_ms.values()), sum(each.b_ms.values())))
            cells = [(cause, *(in_ms(ms * 1e6) for ms in (a, b, b - a))) for cause, a, b in rows]
            if each is found[0]:
                print(one_line(f"A is {_spelled(choice.sides[0])}, and B is {_spelled(choice.sides[1])}."))
            whose = f" of {_spelled(key)}" * bool(key)
            heading = f"Percentile {each.percentile:g}{whose}, from {MEANINGS[each.time]} (`{each.time}`):"
            print(f"\n{one_line(heading)}")
            print_rows(["cause", "A ms", "B ms", "B - A"], [row for row in cells if any(row[1:])])
    if format is not Format.TABLE:
        print_dicts(records, format)
    for warning in warnings:
        log.warning("%s", warning)


def _spelled(values: Mapping[str, object]) -> str:
    return ",".join(as_typed(name, value) for name, value in values.items() if value is not None)
