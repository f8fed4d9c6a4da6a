"""`pqtap capacity`."""

from typing import Annotated

import typer

from pqtap.campaign_options import PlanOptions, RunOptions
from pqtap.commands import run
from pqtap.options import Output, grouped


@grouped
def command(
    *,
    what: PlanOptions,
    max_p99: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Keep the 99th percentile within this too, such as 20ms."),
    ] = None,
    how: RunOptions,
    output: Output,
) -> None:
    """Find the highest rate that a server keeps up with.

    Each round is one search, and --seconds is the length of each of its steps, by default 2. Unless you
    name an experiment, algorithms or peers, it runs the experiment `capacity`. The view `capacity` keeps the
    results.

    Example: pqtap capacity --server nginx --sig rsa:2048,mldsa65 --max-p99 20ms
    """
    if not any((what.experiments, what.kem, what.sig, what.stack, what.client, what.server)):
        what = what._replace(experiments=["capacity"])
    settings = ["capacity=true", *([f"max_p99={max_p99}"] if max_p99 is not None else [])]
    run.measure(what._replace(assignments=[*(what.assignments or []), *settings]), how, output)
