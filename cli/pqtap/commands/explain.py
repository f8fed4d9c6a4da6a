"""`pqtap explain`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from pqtap import server_options
from pqtap.options import Output, grouped
from pqtap_model.errors import UsageError, nearest


@grouped
def command(
    output: Output,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CAMPAIGN [A [B]] | CAPTURE...",
            help="A campaign, and one or two configurations as FACTOR=VALUE,...; two campaigns; or captures.",
        ),
    ] = None,
    percentile: Annotated[
        float | None,
        typer.Option(
            "--percentile", metavar="P", help="The handshake at this percentile of the times; by default 50."
        ),
    ] = None,
    run: Annotated[
        str | None, typer.Option("--run", metavar="RUN", help="A run's id, as in SQL, or its folder.")
    ] = None,
    handshake: Annotated[
        int | None, typer.Option("--handshake", metavar="N", min=1, help="That run's handshake, as in SQL.")
    ] = None,
    connection: Annotated[
        int | None,
        typer.Option(
            "--connection", metavar="N", min=1, help="A capture's row in `pqtap analyze`; by default 1."
        ),
    ] = None,
    measure: Annotated[
        str | None,
        typer.Option(
            "--measure",
            metavar="TIME",
            help="The time to divide: total, ch_to_sh, connect, last_byte, client, ttlb or since_due; by "
            "default the one that `pqtap compare` takes.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Also draw the timeline: .pdf, .svg or .png.")
    ] = None,
    keylogs: Annotated[
        list[Path] | None,
        typer.Option("--keylog", metavar="FILE", readable=False, help="A capture's SSLKEYLOGFILE."),
    ] = None,
    servers: server_options.ServerOption = None,
    names: server_options.ServerNameOption = None,
    decode_as: server_options.DecodeAsOption = None,
) -> None:
    """Say what a handshake waited for.

    It shows the time by cause, the packets, and where it stalled. With two configurations, it says where
    their difference comes from, at the median and in the tail.

    Example: pqtap explain overnight sig=mldsa44 --percentile 99 --out slow.pdf
    """
    from pqtap import explanations
    from pqtap_model.causes.account import TIMES
    from pqtap_wire.selection import AnalyzeOptions

    words, spelled = words or [], (measure or "").strip().lower().replace("-", "_").removesuffix("_ms")
    time = next((each for each in TIMES if each == spelled), None)
    if measure is not None and not time:
        raise UsageError(f"`explain` cannot divide '{measure}'.", nearest(spelled, TIMES))
    if percentile is not None and not 0 < percentile <= 100:
        raise UsageError(
            f"--percentile takes a number above 0 and up to 100, such as 99, not {percentile:g}."
        )
    if out and out.suffix.lower() not in (".pdf", ".svg", ".png"):
        raise UsageError(f"--out takes a file that ends in .pdf, .svg or .png, not '{out}'.")
    shown = explanations.Shown(output.format, out)
    of_captures = {"--connection": connection, "--keylog": keylogs, "--server": servers}
    of_captures |= {"--server-name": names, "--decode-as": decode_as}
    if run is not None or handshake:
        if run is None or not handshake:
            raise UsageError("--run and --handshake go together: they are columns of the view `handshakes`.")
        _refuse({**of_captures, "--percentile": percentile}, "--run and --handshake")
        explanations.of_run(run, handshake, words, time, output, shown)
    elif not words:
        raise UsageError("Name a campaign or a capture, or give --run and --handshake.")
    elif connection or any(map(_is_capture, words)):
        _refuse({"--percentile": percentile}, "a capture. Choose with --connection, or `pqtap load` it")
        chosen = server_options.selection(servers, names, decode_as)
        selection = AnalyzeOptions(**vars(chosen), keylogs=tuple(keylogs or ()))
        explanations.of_capture([*map(Path, words)], selection, connection or 1, time, shown)
    else:
        _refuse(of_captures, "a campaign")
        explanations.of_campaign(words, percentile, time, output, shown)


def _is_capture(word: str) -> bool:
    """One that does not exist gets the error of a capture, if it is named like one."""
    is_named_so = "=" not in word and any(suffix in word.lower() for suffix in (".pcap", ".cap"))
    return word == "-" or is_named_so or (os.path.exists(word) and not os.path.isdir(word))  # noqa: PTH110, PTH112


def _refuse(options: Mapping[str, object], what: str) -> None:
    for name in (name for name, value in options.items() if value is not None):
        raise UsageError(f"{name} does not go with {what}.")
