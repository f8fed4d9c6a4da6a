"""What QUIC changes in a configuration: defaults that its libraries overrule, and what they cannot do."""

from collections.abc import Iterator, Mapping

from pqtap_model.factors import DEFAULTS, NATIVE, Configuration, Value
from pqtap_model.negotiation import negotiate
from pqtap_testbed.stacks import Quic

Ends = Mapping[str, Quic]
"""By their names, with the server last."""


def applied(configuration: Configuration, ends: Ends) -> dict[str, Value]:
    """What the libraries make of the defaults. The window is the server's, which sends the most."""
    *_, server = ends.values()
    values: dict[str, Value] = {"flush": NATIVE}
    if not server.sets_window:
        values["initcwnd"] = server.window
    if not all(configuration.congestion in end.congestion for end in ends.values()):
        values["congestion"] = NATIVE
    return values


def obstacles(configuration: Configuration, ends: Ends) -> Iterator[str]:
    """Why it is unsupported, once the defaults are settled."""
    *_, (server_name, server) = ends.items()
    reasons = {
        f"QUIC cannot do {name}={getattr(configuration, name)}; leave {name} out": holds
        for name, holds in {
            "flush": configuration.flush != NATIVE,
            "cipher": "CCM" in configuration.cipher,
            "hello": configuration.hello == "browser",
            # The libraries choose their datagrams' size, and send them one by one.
            "mtu": configuration.mtu != DEFAULTS["mtu"],
            "offload": configuration.offload == "on",
        }.items()
    }
    reasons[f"{server_name} cannot be told to send Retry"] = (
        configuration.address_validation == "on" and not server.validates
    )
    reasons[f"over QUIC, {server_name} refuses a client in silence, so groups must match"] = (
        negotiate(configuration).outcome == "failure" and not server.tells_refusal
    )
    for name, end in ends.items():
        # A client's window matters for its certificates. Left alone, each end keeps its own.
        counts = name == server_name or (
            configuration.auth == "mutual" and configuration.initcwnd != server.window
        )
        reasons[f"{name} has an initial window of {end.window} datagrams; leave initcwnd out"] = (
            counts and not end.sets_window and configuration.initcwnd != end.window
        )
        reasons[f"{name} lacks congestion={configuration.congestion} over QUIC; leave congestion out"] = (
            configuration.congestion not in (NATIVE, *end.congestion)
        )
    return (text for text, holds in reasons.items() if holds)
