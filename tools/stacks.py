"""Builds the named stacks, or all, so that no test waits for a compiler or shares its core with one."""

import logging
import sys
from concurrent.futures import ProcessPoolExecutor

from pqtap_model.errors import PqtapError
from pqtap_testbed import stacks

logging.basicConfig(level=logging.INFO, format="%(message)s")


def build(name: str) -> None:
    """Build one stack, or end with the reason."""
    try:
        stacks.ensure(name)
    except PqtapError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    # Two at once, since a build keeps only one core busy while it fetches, configures and links.
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(build, sys.argv[1:] or stacks.names()))
