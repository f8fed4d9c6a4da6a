"""Samples of the catalogue, and handshakes between any two stacks."""

import os

import pytest

from pqtap_model import catalogue
from pqtap_testbed import stacks
from tests.endpoint.loopback import Loopback


def sample(names):
    """The first algorithm and the first hybrid of each family, which are its cheapest."""
    firsts = {}
    for name in names:
        algorithm = catalogue.lookup(name)
        firsts.setdefault((algorithm.family, algorithm.hybrid), name)
    return list(firsts.values())


def users_prefix(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return stacks.canonical(os.environ[variable])


def ends(stack, name, folder):
    """Endpoints that use `name` beside a cheap algorithm of the other kind."""
    if catalogue.lookup(name).kind == "kem":
        return Loopback(stack, folder, kem=name)
    return Loopback(stack, folder, chain=(name, name))


def shake_hands(server, client, **options):
    """One handshake in which the client trusts the server's authority. Returns the client's row."""
    with server.start("server") as listening:
        (row,) = client.client(
            listening.ready["port"], **{"ca": server.ca, "min_handshakes": 1, **options}
        ).rows
    return row


def assert_verified(row, server):
    assert (row["outcome"], row["reason"], row["peer_sigalg"]) == ("ok", "", server.codepoint)
