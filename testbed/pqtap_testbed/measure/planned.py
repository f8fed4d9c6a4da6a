"""A run of handshakes that is about to be made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pqtap_model.expectation import Expectation
from pqtap_model.factors import Configuration
from pqtap_model.manifest import Manifest
from pqtap_model.negotiation import Negotiation, negotiate
from pqtap_model.observation import Side
from pqtap_testbed import certificates
from pqtap_testbed.certificates.credentials import Credentials, Generated, Own
from pqtap_testbed.peers import Assignment, Pace, Peer, PeerPair, TurnTaking
from pqtap_testbed.planning import timing
from pqtap_testbed.planning.pace import Pacing
from pqtap_testbed.planning.plan import Entry
from pqtap_testbed.planning.settings import AUTO, Settings

PORT = 4433
"""The servers of a group have this port and the following ones."""


class Place(NamedTuple):
    """What a run gets of its group."""

    number: int = 0
    turns: TurnTaking | None = None
    interval_seconds: float = 0
    ports: range = range(0)


_ALONE = Place()


@dataclass(frozen=True)
class PlannedRun:
    """What each end is to do, and what the wire must then show."""

    entry: Entry
    round: int = 1
    seed: int = 0
    profiled: bool = False

    @property
    def configuration(self) -> Configuration:
        """The factors' values."""
        return self.entry.configuration

    @property
    def settings(self) -> Settings:
        """How long and how."""
        return self.entry.settings

    @cached_property
    def peers(self) -> dict[Side, Peer]:
        """The two ends."""
        return {side: end.peer() for side, end in self.pair.ends.items()}

    @cached_property
    def pair(self) -> PeerPair:
        """What is known of them."""
        return self.entry.pair

    @cached_property
    def credentials(self) -> Credentials:
        """This round's certificates."""
        if own := self.entry.own_chain:
            parsed = own.load()
            return Own(own, parsed.with_key_pair() if self.pair.needs_key_pair else parsed)
        configuration, stack = self.configuration, self.pair.issuing.additions.ensure(self.pair.issuer)
        shape = certificates.Shape.of(configuration)
        return Generated(certificates.ensure(stack, configuration.chain_algorithms, self.round, shape))

    @cached_property
    def negotiation(self) -> Negotiation:
        """The ends' groups, and what they must lead to."""
        return negotiate(self.configuration)

    @cached_property
    def expectation(self) -> Expectation:
        """What the factors lead to, with the server's code points and sizes."""
        offers = self.peers["server"].offers
        client = self.pair.client
        known: dict[str, int | None] = {
            "signature_id": offers[self.configuration.sig].codepoint,
            # Other libraries put a client's certificate and its Finished into one record.
            "finished_stands_alone": client.is_on_openssl
            or self.configuration.transport == "quic"
            or client.browser is not None
            or not (client.file or self.configuration.auth == "mutual"),
            "tickets_precede_page": self.pair.may_send_tickets,
        }
        if group := self.negotiation.group:
            known["group_id"] = offers[group].codepoint
            known["client_share_bytes"] = offers[group].client_share_bytes
            known["server_share_bytes"] = offers[group].server_share_bytes
        return Expectation.of(self.configuration).model_copy(update=known)

    @property
    def must_progress(self) -> bool:
        """Nothing in the plan explains a long row of failures."""
        expected = self.expectation
        return not (
            expected.lossy or expected.outcome == "failure" or self.settings.timeout or self.entry.is_loaded
        )

    @property
    def takes_turns(self) -> bool:
        """A profile must tell whose time it counts."""
        return self.settings.interleave and not self.profiled

    @cached_property
    def pacing(self) -> Pacing:
        """How many connections it makes, and has open."""
        return Pacing(self.entry)

    def assignment(
        self, side: Side, address: str, place: Place = _ALONE, cpus: Sequence[int] = ()
    ) -> Assignment:
        """What one end is to do with a server at `address`. Under load it needs to know its `cpus`."""
        configuration, settings = self.configuration, self.settings
        other = self.pair.server if side == "client" else self.pair.client
        return Assignment(
            side=side,
            configuration=configuration,
            address=address,
            port=PORT + place.number,
            credentials=self.credentials,
            deadline_seconds=timing.deadline_seconds(self.entry) + configuration.hold * (side == "server"),
            overlap=self.pacing.lanes,
            pace=Pace(
                seconds=settings.seconds,
                min_handshakes=self.pacing.handshakes,
                stagger_seconds=place.interval_seconds,
                idle_seconds=self.pacing.idle_seconds,
                ports=place.ports,
                must_progress=self.must_progress,
                turns=place.turns,
            ),
            meets_program=other.file is not None,
            sends_name=other.file is not None and other.file.needs_name,
            seed=self.seed,
            cpus=cpus,
        )

    def manifest(self, campaign: str, testbed: str) -> Manifest:
        """What the manifest of a run that starts now says, whatever comes of it."""
        return Manifest(
            campaign=campaign,
            testbed=testbed,
            label=self.settings.label,
            experiment=self.entry.experiment,
            mix=self.entry.mix,
            factors=self.entry.factors,
            implied=list(self.entry.implied),
            settings=self.settings.model_dump(exclude={"label"}),
            round=self.round,
            seed=self.seed,
            profiled=self.profiled,
            overlap=1 if self.settings.overlap == AUTO else self.settings.overlap,
            negotiation=self.negotiation.outcome,
            expectation=self.expectation,
            versions=of_both(*(peer.versions for peer in self.peers.values())) | self._conditions(),
            models=list(self.entry.additions.models),
            provided=list(self.entry.additions.provided),
        )

    def _conditions(self) -> dict[str, str]:
        """They keep it apart from runs of releases that measured something else under the same factors.

        Those that start with "peer" divide a pool, and still let configurations be compared.
        """
        asked, own = self.configuration, self.entry.own_chain
        is_openssl_quic = asked.transport == "quic" and self.pair.server.is_on_openssl
        changes = [
            ("peer certificates", "normalised", own and own.pools_apart),
            ("peer tickets", "renewed", asked.resumes),
            ("peer ticket fetch", "uncounted", asked.resumes and self.pair.server.file),
            ("peer rustls server", "2", self.pair.server.name == "rustls"),
            ("peer overlap", "paced", self.settings.overlap not in (1, AUTO)),
            ("peer large pages", "sent at once", is_openssl_quic and asked.page_bytes > 500_000),
        ]
        return {name: value for name, value, applies in changes if applies}


def of_both(client: Mapping[str, str], server: Mapping[str, str]) -> dict[str, str]:
    """What either side has, with both sides' values where they differ."""
    both = {
        name: f"client: {client[name]}; server: {its}"
        for name, its in server.items()
        if client.get(name, its) != its
    }
    return {**client, **server, **both}
