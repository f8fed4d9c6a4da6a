"""`pqtap algorithms`."""

from typing import Annotated

import typer

from pqtap import options
from pqtap_model.errors import UsageError


def command(
    stack: Annotated[
        str | None,
        typer.Option(
            "--stack",
            "--peer",
            metavar="NAME",
            help="Only what this offers: a stack, the prefix of an OpenSSL, a program or a peer file.",
        ),
    ] = None,
    provider: options.ProviderOption = None,
    format: options.FormatOption = options.Format.TABLE,
) -> None:
    """List the key agreements and signatures.

    Each comes with the stacks and programs that have it. `output_bytes` is a ciphertext, or the longest
    signature.

    Example: pqtap algorithms --stack oqs-0.7.2
    """
    from pqtap.output import print_rows
    from pqtap_testbed.peers import listing

    if provider and stack is not None:
        raise UsageError("It lists either a stack or a provider.", "Leave one of the two out.")
    if provider:
        rows = listing.of_provider(provider.expanduser().absolute())
    else:
        rows = listing.everything() if stack is None else listing.of_peer(stack)
    print_rows(listing.AlgorithmRow._fields, rows, format)
