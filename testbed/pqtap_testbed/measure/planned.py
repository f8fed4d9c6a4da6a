"""A run of handshakes that is about to be made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pqtap_model.expectation import Expectation
from pqtap_model.factors import Configuration
from pqtap_model.link import Link
from pqtap_model.manifest import Manifest
from pqtap_model.negotiation import Negotiation, negotiate
from pqtap_model.observation import Side
from pqtap_testbed import certificates, stacks
from pqtap_testbed.credentials import Credentials, Generated, Own
from pqtap_testbed.peers import Assignment, Cast, OverQuic, Pace, Peer, Seat, UnderLoad
from pqtap_testbed.planning import timing
from pqtap_testbed.planning.plan import Entry
from pqtap_testbed.planning.settings import Settings

PORT = 4433
"""Servers that take turns have this port and the following ones."""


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
        return {side: role.peer() for side, role in self.cast.roles.items()}

    @cached_property
    def cast(self) -> Cast:
        """What is known of them."""
        return self.entry.cast

    @cached_property
    def credentials(self) -> Credentials:
        """This round's certificates."""
        if own := self.entry.own_chain:
            parsed = own.load()
            return Own(own, parsed.with_key_pair() if self.cast.needs_key_pair else parsed)
        configuration, stack = self.configuration, stacks.ensure(self.cast.issuer)
        shape = certificates.Shape(configuration.certificates == "web", configuration.extra_bytes)
        return Generated(certificates.ensure(stack, configuration.chain_algorithms, self.round, shape))

    @cached_property
    def negotiation(self) -> Negotiation:
        """The ends' groups, and what they must lead to."""
        return negotiate(self.configuration)

    @cached_property
    def expectation(self) -> Expectation:
        """What the factors lead to, with the server's code points and sizes."""
        offers = self.peers["server"].offers
        client = self.cast.client
        known: dict[str, int | None] = {
            "signature_id": offers[self.configuration.sig].codepoint,
            # Other libraries put a client's certificate and its Finished into one record.
            "finished_stands_alone": client.is_on_openssl
            or self.configuration.transport == "quic"
            or not (client.file or self.configuration.auth == "mutual"),
            "tickets_precede_page": self.cast.may_send_tickets,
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

    def assignment(
        self, side: Side, address: str, seat: Seat | None = None, cpus: Sequence[int] = ()
    ) -> Assignment:
        """What one end is to do with a server at `address`. Under load it needs to know its `cpus`."""
        configuration, settings, expected = self.configuration, self.settings, self.expectation
        other = self.cast.server if side == "client" else self.cast.client
        pace = Pace(
            seconds=settings.seconds,
            min_handshakes=settings.min_handshakes,
            gap_seconds=configuration.gap / 1000,
            stagger_seconds=timing.cycle_seconds(Link.parse(configuration.link)) / settings.overlap,
            must_progress=self.must_progress,
            seat=seat,
        )
        return Assignment(
            side=side,
            address=address,
            port=PORT + (seat.number if seat else 0),
            groups=self.negotiation.client if side == "client" else self.negotiation.server,
            chain=configuration.chain_algorithms,
            cipher=configuration.cipher,
            credentials=self.credentials,
            deadline_seconds=timing.deadline_seconds(self.entry) + configuration.hold * (side == "server"),
            mutual=expected.mutual,
            resumes=bool(expected.resumes),
            flush=configuration.flush,
            page_bytes=configuration.page_bytes,
            overlap=settings.overlap,
            key_shares=configuration.key_shares,
            compression=configuration.compression,
            browser=configuration.hello == "browser",
            foreign=other.file is not None or configuration.hold > 0,
            sends_name=other.file is not None and other.file.needs_name,
            renews_tickets=self.cast.renews_tickets,
            quic=OverQuic(expected.quic_retry, configuration.initcwnd, configuration.congestion)
            if expected.quic
            else None,
            pace=pace,
            load=UnderLoad(configuration.load, self.seed, configuration.hold, cpus)
            if configuration.load
            else None,
        )

    def manifest(self, campaign: str, testbed: str) -> Manifest:
        """What the manifest of a run that starts now says, whatever comes of it."""
        own = self.entry.own_chain
        # Conditions that start with "peer" divide a pool, and still let configurations be compared.
        apart = {"peer certificates": "normalised"} if own and own.pools_apart else {}
        return Manifest(
            campaign=campaign,
            testbed=testbed,
            label=self.settings.label,
            experiment=self.entry.experiment,
            factors=self.entry.factors,
            settings=self.settings.model_dump(exclude={"label"}),
            round=self.round,
            seed=self.seed,
            profiled=self.profiled,
            overlap=self.settings.overlap,
            negotiation=self.negotiation.outcome,
            expectation=self.expectation,
            versions=of_both(*(peer.versions for peer in self.peers.values())) | apart,
        )


def of_both(client: Mapping[str, str], server: Mapping[str, str]) -> dict[str, str]:
    """What either side has, with both sides' values where they differ."""
    both = {
        name: f"client: {client[name]}; server: {its}"
        for name, its in server.items()
        if client.get(name, its) != its
    }
    return {**client, **server, **both}
