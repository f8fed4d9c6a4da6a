"""`pqtap doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from pqtap import options


def command(
    testbed: options.TestbedOption = None,
    format: options.FormatOption = options.Format.TABLE,
    results: options.ResultsOption = options.DEFAULT_RESULTS,
    report: Annotated[
        Path | None,
        typer.Option(
            "--report",
            metavar="FILE",
            dir_okay=False,
            help="Also write the findings and the hardware's details, without names or addresses, as JSON.",
        ),
    ] = None,
) -> None:
    """Check that this machine or a lab can measure.

    It makes a few handshakes, and gives a remedy for each finding.

    Example: pqtap doctor --testbed rack-4.toml
    """
    from pqtap.output import print_rows
    from pqtap_testbed.doctor import Finding, Report, examine

    findings = list(examine(testbed, results, details := Report()))
    print_rows(Finding._fields, findings, format)
    if report:
        details.write(report, findings)
    if any(finding.status == "error" for finding in findings):
        raise typer.Exit(1)
