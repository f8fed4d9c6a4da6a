"""What a run under load cannot be combined with."""

from pqtap_model.errors import UsageError
from pqtap_model.negotiation import negotiate
from pqtap_testbed.planning.experiment import Matrix
from pqtap_testbed.planning.plan import Entry
from pqtap_testbed.planning.settings import Settings

MOST_CONNECTIONS = 2_000_000
"""Of one run, whose rows are all in memory."""


def check(settings: Settings, matrix: Matrix) -> None:
    """Refuse a setting that would have no effect."""
    is_loaded = any(matrix.factors.get("load", []))
    if settings.capacity and is_loaded:
        raise UsageError("A search for the capacity chooses the load itself.", "Leave `load` out.")
    if settings.capacity and settings.profile:
        raise UsageError("A search for the capacity cannot be profiled.", "Profile one `load` instead.")
    if settings.max_p99 and not settings.capacity:
        raise UsageError("`max_p99` is a bound for a search.", "Use it with `pqtap capacity`.")
    if is_loaded and settings.profile_scope == "core":
        raise UsageError("Under load an end may have several cores.", "Leave `profile_scope` out.")


def obstacle(entry: Entry) -> str | None:
    """Why it is unsupported, if it is."""
    configuration, cast = entry.configuration, entry.cast
    reasons: dict[str, object] = {
        "server_cores needs a load": configuration.server_cores > 1,
        "hold needs a load": configuration.hold,
    }
    if entry.is_loaded:
        client, server = cast.client, cast.server
        connections = configuration.load * entry.settings.seconds
        reasons = {
            "load is for TCP only": configuration.transport == "quic",
            f"{client.name} cannot start connections on a schedule": not client.abilities.takes_load,
            f"{server.name} cannot have any number of connections at once": not server.abilities.takes_load,
            "under load the schedule sets the gaps; leave gap out": configuration.gap,
            "a server closes after its page; leave hold out": configuration.hold and configuration.page_bytes,
            "under load the groups must match": negotiate(configuration).outcome == "failure",
            f"a run may have {MOST_CONNECTIONS:,} connections at most": connections > MOST_CONNECTIONS,
        }
    return next((text for text, holds in reasons.items() if holds), None)
