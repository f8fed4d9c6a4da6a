"""What the checks ask of a connection. A million connections have only a few different answers."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pqtap_model.observation import UNSEEN, EarlyData, Observation, Outcome, Status


class Traits(NamedTuple):
    """An observation without its times, sizes and addresses."""

    status: Status
    warmup: bool
    failure: str | None
    client_outcome: Outcome | None
    server_outcome: Outcome | None
    client_verified: int | None
    server_verified: int | None
    client_decompressed: int | None
    server_decompressed: int | None
    on_wire: bool
    wire_status: Status
    answered: bool
    """The wire shows a whole ServerHello."""
    tls_version: str | None
    group: str | None
    group_id: int | None
    client_share_bytes: int | None
    server_share_bytes: int | None
    cipher_id: int | None
    key_share_groups: str | None
    hello_retry: bool | None
    resumed: bool | None
    classical_fallback: bool | None
    has_client_packets: bool
    has_server_packets: bool
    has_page: bool
    fin_inferred: bool | None
    skewed: bool
    """An answer is stamped before its question."""
    transport: str | None
    quic_retry: bool | None
    quic_token: bool | None
    decrypted: bool | None
    unstarted: bool
    early_data: EarlyData | None
    client_early_data: bool | None


Tally = Counter[Traits]


def traits(observation: Observation) -> Traits:
    """The traits of one connection."""
    wire, client, server = observation.wire, observation.client, observation.server
    return Traits(
        observation.status,
        observation.warmup,
        observation.failure,
        client.outcome if client else None,
        server.outcome if server else None,
        client.peer_sigalg if client else None,
        server.peer_sigalg if server else None,
        client.peer_compression if client else None,
        server.peer_compression if server else None,
        wire is not UNSEEN,
        wire.status,
        wire.server_share_bytes is not None or wire.status == "complete",
        wire.tls_version,
        wire.group,
        wire.group_id,
        wire.client_share_bytes,
        wire.server_share_bytes,
        wire.cipher_id,
        wire.key_share_groups,
        wire.hello_retry,
        wire.resumed,
        wire.classical_fallback,
        bool(wire.client_bytes),
        bool(wire.server_bytes),
        wire.last_byte_ns is not None,
        wire.fin_inferred,
        wire.skewed,
        wire.transport,
        wire.quic_retry,
        wire.quic_token,
        wire.decrypted,
        bool(client and client.unstarted),
        wire.early_data,
        client.early_data if client else None,
    )


def tally(observations: Iterable[Observation]) -> Tally:
    """How many connections have each set of traits."""
    return Counter(map(traits, observations))
