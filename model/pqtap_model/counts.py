"""The measures of a series that are no times."""

from typing import NamedTuple


class Count(NamedTuple):
    """How one is judged and printed."""

    kind: str
    """An acceptance covers all measures of a kind."""
    unit: str
    least_step: float
    least_error: float
    share_title: str = ""
    """Only a fault has one: it is a share of the handshakes, in percent."""


COUNTS = {
    # Signatures vary by a few bytes.
    "client_tls_bytes": Count("bytes", " bytes", 16, 2),
    "server_tls_bytes": Count("bytes", " bytes", 16, 2),
    "round_trips": Count("round trips", "", 0.5, 0.05),
    "failures": Count("failures", " %", 1, 0.05, "Failed handshakes (points)"),
    "fallback": Count("fallback", " %", 50, 5, "Fallbacks (points)"),
}
NOT_JUDGED = ("client_bytes", "server_bytes")
"""They count acknowledgements, whose number is a matter of timing."""
