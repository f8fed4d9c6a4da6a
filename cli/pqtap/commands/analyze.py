"""`pqtap analyze`."""

import logging
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pqtap import server_options
from pqtap.options import Format
from pqtap_model.errors import UsageError


class Transport(StrEnum):
    """What carries TLS."""

    TCP = "tcp"
    QUIC = "quic"


def command(
    captures: Annotated[
        list[Path],
        typer.Argument(
            metavar="CAPTURE...",
            readable=False,
            help="pcap or pcapng, plain, gzip or zstd; - is standard input. Several are merged by time.",
        ),
    ],
    format: Annotated[
        Format | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="How to print rows. Without it, a terminal gets the summary and a pipe gets CSV.",
        ),
    ] = None,
    summary: Annotated[
        bool,
        typer.Option(
            "--summary", help="Print a row for each group, with medians, and the post-quantum share."
        ),
    ] = False,
    verdicts: Annotated[
        bool,
        typer.Option("--verdicts", help="Print a row for each server: post-quantum, classical or unknown."),
    ] = False,
    ladder: Annotated[
        int | None,
        typer.Option(
            "--ladder",
            metavar="N",
            min=1,
            help="Draw the Nth connection, packet by packet; in a run's capture, handshake N.",
        ),
    ] = None,
    extended: Annotated[
        bool,
        typer.Option(
            "--extended", help="Add the server name, key shares, the cipher, RTT and response times."
        ),
    ] = False,
    servers: server_options.ServerOption = None,
    names: server_options.ServerNameOption = None,
    by: server_options.ByOption = None,
    decode_as: server_options.DecodeAsOption = None,
    transport: Annotated[
        Transport | None,
        typer.Option("--transport", case_sensitive=False, help="Only TCP, or only QUIC; by default both."),
    ] = None,
    keylogs: Annotated[
        list[Path] | None,
        typer.Option(
            "--keylog",
            metavar="FILE",
            readable=False,
            help="An SSLKEYLOGFILE, to find Finished by decryption and not by size. Repeatable.",
        ),
    ] = None,
) -> None:
    """Print one row for each TLS connection in captures. Needs no database.

    Example: pqtap analyze capture.pcapng --format csv
    """
    import pqtap_wire
    from pqtap_wire.selection import AnalyzeOptions

    chosen, grouping = server_options.selection(servers, names, decode_as), server_options.grouping(by)
    selection = AnalyzeOptions(**vars(chosen), transport=transport, keylogs=tuple(keylogs or ()))
    summary |= bool(grouping) and not verdicts
    if sum((summary, verdicts, ladder is not None, extended)) > 1:
        raise UsageError(
            "--summary (or --by), --verdicts, --ladder and --extended print different things.",
            "Give one of them.",
        )
    server_options.refuse_terminal(captures)
    on_terminal = sys.stdout.isatty()
    if verdicts:
        from pqtap.analysis.verdicts import print_verdicts

        read = print_verdicts(captures, selection, grouping, format or Format.TABLE)
    elif summary or (on_terminal and not (format or ladder or extended)):
        from pqtap.analysis.medians import print_medians

        read = print_medians(captures, selection, grouping, format or Format.TABLE)
    elif ladder:
        from pqtap.analysis.timeline import print_ladder

        if not (found := print_ladder(captures, selection, ladder, format)):
            return
        read = found
    elif format is Format.TABLE or (on_terminal and format is None):
        from pqtap.analysis import connections

        read = (connections.print_records if extended else connections.print_table)(captures, selection)
    else:
        options = ["--format", format or Format.CSV, *["--extended"] * extended, *selection.options()]
        read = pqtap_wire.analyze(captures, options, None)
    sys.stdout.flush()
    read.log()
    log = logging.getLogger(__name__)
    if keylogs and read.handshakes and not read.decrypted:
        log.warning(
            "The key log fits no handshake in the capture, so Finished was found by size. Check the file."
        )
    is_plain = read.handshakes and not (summary or verdicts or ladder or extended)
    if on_terminal and is_plain and not format:
        log.info("For a row per connection add --format table, csv or json; to draw the first, --ladder 1.")
    elif format is Format.TABLE and is_plain:
        log.info("The table has the main columns. For all, add --extended, or use --format csv.")
