"""What the dissector found in captures besides the rows, and the words for it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from pqtap_model import passed_over

TUNNELS = ("vxlan", "geneve", "gtp", "capwap", "gre", "mpls", "tzsp")


@dataclass(frozen=True)
class UdpPort:
    """The datagrams to one port that were passed over."""

    port: int
    packets: int
    tunnel: str | None
    """As which one of them holds TCP or UDP."""

    def hint(self) -> str:
        """For a capture that is mostly UDP, and gave no row."""
        seen = f"The capture is mostly UDP, with {self.packets:,} packets to port {self.port}."
        if self.tunnel:
            return f"{seen} They look like a tunnel: add --decode-as {self.port}={self.tunnel}."
        return f"{seen} If that is a tunnel, add --decode-as {self.port}=TUNNEL, one of {', '.join(TUNNELS)}."


@dataclass(frozen=True)
class CaptureFile:
    """What was read from one capture."""

    name: str
    packets: int
    damage: str | None
    trailers: bool
    unstamped: int
    untimed: int
    late_secrets: int
    senders: list[str]
    """The first 16 distinct source addresses of its segments and datagrams. Only `merge` lists them."""

    def warnings(self) -> Iterator[str]:
        """What was wrong with it."""
        if self.damage:
            yield f"{self.name} is damaged: {self.damage}. The {self.packets:,} packets before that are used."
        if self.unstamped:
            yield f"{self.name}: {self.unstamped:,} frames lack MoonSniff's trailer and keep the file's time."
        if self.untimed:
            yield f"{self.name}: {self.untimed:,} packets have no time and are passed over."
        if self.late_secrets:
            yield (
                f"{self.name}: {self.late_secrets:,} blocks of secrets came far into the stream, and may be "
                "too late for their connections. Save it as a file, and name that."
            )


@dataclass(frozen=True)
class CaptureSummary:
    """What was in the captures besides the rows."""

    inputs: list[CaptureFile]
    handshakes: int
    skipped: dict[str, int]
    udp_port: UdpPort | None
    copies: int
    decrypted: int
    sealed_ech: int
    damaged_secrets: int
    cut_packets: int
    other_connections: int
    openvpn: int
    interrupted: int
    unselected: int
    over_limit: int
    out_of_order: int
    skewed: int

    @property
    def packets(self) -> int:
        """In all captures."""
        return sum(capture.packets for capture in self.inputs)

    def describe(self) -> str:
        """One line: what was read, and what was passed over."""
        clock = " Times are MoonSniff's." if any(capture.trailers for capture in self.inputs) else ""
        keys = f" Decrypted: {self.decrypted:,}." if self.decrypted else ""
        passed = passed_over.listed(self.skipped)
        passed["TCP connections without a ClientHello"] = self.other_connections
        passed["OpenVPN connections"] = self.openvpn
        passed["TLS connections that were not asked for"] = self.unselected
        listed = ", ".join(f"{label}: {count:,}" for label, count in passed.items() if count)
        return f"Packets: {self.packets:,}. TLS connections: {self.handshakes:,}.{keys}{clock}" + (
            f" Passed over {listed}." if listed else ""
        )

    def log(self) -> None:
        """Say what was read, and warn."""
        logger = logging.getLogger(__name__)
        logger.info("%s", self.describe())
        for warning in self.warnings():
            logger.warning("%s", warning)

    def warnings(self) -> Iterator[str]:
        """Reasons why rows may be missing, lack values or mislead."""
        for capture in self.inputs:
            yield from capture.warnings()
        yield from passed_over.warnings(self.skipped)
        is_udp = 2 * self.skipped.get("protocol 17", 0) > self.packets - self.copies
        if self.udp_port and is_udp and not (self.handshakes or self.unselected):
            yield self.udp_port.hint()
        if self.damaged_secrets:
            yield (
                f"{self.damaged_secrets:,} lines of the key log are cut or malformed, and their secrets "
                "are not used. Copy the file again once its program has ended."
            )
        if self.sealed_ech:
            yield (
                f"{self.sealed_ech:,} connections offer ECH and were not decrypted: their secrets can only "
                "be found by trial, and the key log has too many. Cut it down to the time of the capture."
            )
        if self.copies:
            yield (
                f"{self.copies:,} packets are copies of others, as a mirror port or `tcpdump -i any` makes "
                "them. Each packet is counted once, at the time of its first sight."
            )
        if self.interrupted:
            yield (
                f"In {self.interrupted:,} connections TLS lies within another protocol's framing, which "
                "hides Finished. Their rows are `truncated`."
            )
        if self.cut_packets:
            yield (
                f"The snap length cut {self.cut_packets:,} packets, so rows may be missing or `truncated`. "
                "Capture whole packets (tcpdump -s 0)."
            )
        if self.over_limit:
            yield (
                f"{self.over_limit:,} connections passed a limit on memory and were not followed to their "
                "end, so rows may be missing or `truncated`. Split the capture by host or port."
            )
        if self.out_of_order:
            yield (
                f"Time jumps back in the capture, so {self.out_of_order:,} rows are out of order. "
                "Sort it first (reordercap)."
            )
        if self.skewed:
            yield (
                f"In {self.skewed:,} rows an answer precedes its question, so their times are wrong: the "
                "clock stepped back, or the two directions' clocks differ. Capture both on one steady "
                "clock, or shift one (editcap -t)."
            )
