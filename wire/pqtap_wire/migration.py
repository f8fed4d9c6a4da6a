"""How far a capture's clients and servers have moved to post-quantum groups."""

from collections import defaultdict
from dataclasses import dataclass, field

from pqtap_model.observation import Sighting


@dataclass(slots=True)
class Uptake:
    """Counts of connections, whatever their status."""

    connections: int = 0
    offered_pq: int = 0
    got_pq: int = 0
    fell_back: int = 0
    retried: int = 0
    offer_unknown: int = 0
    choice_unknown: int = 0

    def add(self, one: Sighting) -> None:
        """Count a connection."""
        # A server can choose only what was offered, even where the capture lacks that part of the hello.
        offered = one.chose_post_quantum or one.offered_post_quantum
        self.connections += 1
        self.offered_pq += bool(offered)
        self.got_pq += bool(one.chose_post_quantum)
        self.fell_back += bool(one.classical_fallback)
        self.retried += bool(one.hello_retry)
        self.offer_unknown += offered is None
        self.choice_unknown += one.chose_post_quantum is None

    def describe(self) -> str:
        """The shares, and for how many connections the capture cannot tell."""

        def share(count: int) -> str:
            return f"{count:,} ({100 * count / self.connections:.1f} %)"

        text = (
            f"Of {self.connections:,} connections, {share(self.offered_pq)} offered a post-quantum group "
            f"and {share(self.got_pq)} got one.\n"
            f"{share(self.fell_back)} fell back to a classical one, and {share(self.retried)} had to retry."
        )
        unknown = {"the client's offer": self.offer_unknown, "the server's choice": self.choice_unknown}
        if gaps := [f"{what} in {count:,}" for what, count in unknown.items() if count]:
            text += f"\nThe capture does not tell {', nor '.join(gaps)}."
        return text


@dataclass
class Migration:
    """The uptake in a whole capture, and by server and name."""

    overall: Uptake = field(default_factory=Uptake)
    servers: defaultdict[tuple[str | None, str | None], Uptake] = field(
        default_factory=lambda: defaultdict(Uptake)
    )

    def add(self, one: Sighting) -> None:
        """Count a connection."""
        self.overall.add(one)
        self.servers[one.server, one.server_name].add(one)

    def laggards(self) -> list[tuple[str | None, str | None, Uptake]]:
        """The servers that fell back or asked for a retry, those that did so most often first."""
        found = [(*key, uptake) for key, uptake in self.servers.items() if uptake.fell_back or uptake.retried]
        return sorted(found, key=lambda server: -server[2].fell_back - server[2].retried)
