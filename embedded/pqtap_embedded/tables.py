"""The two tables of a run folder, which have a row per sample."""

from typing import NamedTuple

Cells = dict[str, str | int | None]


class Table(NamedTuple):
    """The database's view of the same name sums up the samples."""

    name: str
    columns: tuple[str, ...]


HANDSHAKES = Table(
    "embedded",
    (
        *("role", "kem", "sig", "build", "ram_limit_bytes", "stack_limit_bytes", "tcp_window_bytes"),
        *("handshake", "status", "reason", "instructions", "tls_bytes"),
        *("peak_heap_bytes", "peak_stack_bytes", "static_ram_bytes", "flash_bytes", "auth"),
    ),
)
PRIMITIVES = Table(
    "embedded_primitives",
    (
        *("algorithm", "kind", "operation", "build"),
        *("sample", "status", "reason", "instructions", "public_key_bytes", "output_bytes"),
    ),
)
