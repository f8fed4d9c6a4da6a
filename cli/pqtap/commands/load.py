"""`pqtap load`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from pqtap import server_options
from pqtap.console import progress
from pqtap.options import DEFAULT_RESULTS, DbOption, ResultsOption
from pqtap_model.errors import UsageError, utf8

log = logging.getLogger(__name__)


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Run folders, captures, or folders of the published dataset; by default the results folder.",
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(metavar="CAMPAIGN", help="The campaign; by default, the file's name, or a run's own."),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Keeps these captures apart within their campaign.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="FACTOR=VALUE", help="A factor that you know; the others stay NULL. Repeatable."
        ),
    ] = None,
    measured_on: Annotated[
        str | None,
        typer.Option(metavar="TESTBED", help="Where the captures were taken; by default `unknown`."),
    ] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="The captures are one, as with a file per direction.")
    ] = False,
    servers: server_options.ServerOption = None,
    names: server_options.ServerNameOption = None,
    by: server_options.ByOption = None,
    decode_as: server_options.DecodeAsOption = None,
    redissect: Annotated[
        bool,
        typer.Option(
            "--redissect", help="Dissect the loaded runs' captures anew; with --name, one campaign's."
        ),
    ] = False,
    results: ResultsOption = DEFAULT_RESULTS,
    dsn: DbOption = None,
) -> None:
    """Load run folders, captures or the published dataset. Loading twice changes nothing.

    Example: pqtap load office.pcapng --name office --set sig=ecdsa_p256
    """
    from pqtap import loading
    from pqtap_db import connect
    from pqtap_importing import inputs

    described = label or settings or measured_on or merge or servers or names or by or decode_as
    if redissect and (paths or described):
        raise UsageError("--redissect reads again what is already loaded, and takes only --name.")
    if not (paths or redissect) and (name or described):
        raise UsageError("Name the captures that these options describe.")
    for text in filter(None, (name, label, measured_on)):
        utf8(text)
    selection, grouping = server_options.selection(servers, names, decode_as), server_options.grouping(by)
    labels = inputs.Labels(name, measured_on, label, dict(map(_factor, settings or [])), selection, grouping)
    found = inputs.find(paths or [])
    with connect(results, dsn) as db, progress() as report:
        if redissect:
            loaded = loading.dissect_again(db, name, report)
        else:
            loaded = loading.load_inputs(db, found, labels, report, merge=merge)
    outcome = f"{loaded.new} changed" if redissect else f"{loaded.new} new, {loaded.known} already loaded"
    log.info("Runs: %s, %d failed.", outcome, len(loaded.failed))
    if loaded.failed:
        raise typer.Exit(1)


def _factor(setting: str) -> tuple[str, str | int | float]:
    from pqtap_model.factors import factor_name, parse_value

    word, _, value = setting.partition("=")
    if not value.strip():
        raise UsageError(f"--set takes FACTOR=VALUE, such as sig=mldsa65, not '{setting}'.")
    return (name := factor_name(word)), parse_value(name, value)
