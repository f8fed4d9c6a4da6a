"""campaign.json: all that a campaign will measure, fixed when it starts."""

import secrets
from datetime import UTC, datetime
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, TypedDict

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from pqtap_model.baselines import CONTROL_LABELS, Member, baselines
from pqtap_model.errors import UsageError, utf8
from pqtap_model.factors import DEFAULTS, NATIVE, Configuration, Value, as_shown
from pqtap_model.manifest import LeftOut
from pqtap_model.mix import Part
from pqtap_testbed.certificates import OwnChain
from pqtap_testbed.peers import PeerFile, PeerPair
from pqtap_testbed.peers.running import OF_THE_PATH, OF_THE_SERVER, RunningServer
from pqtap_testbed.planning.settings import Settings
from pqtap_testbed.stacks import Needs
from pqtap_testbed.stacks.additions import NO_ADDITIONS, Additions
from pqtap_testbed.testbeds import name_of_testbed

FORMAT = 2
"""Format 1 has plans of handshakes only."""

EmulatorChoice = Literal["auto", "netem", "relay"]


class Footprint(BaseModel):
    """What decides how closely a configuration's connections may follow each other."""

    model_config = ConfigDict(frozen=True)

    cpu_seconds: float
    """Of one connection, on the busier core."""
    typical_seconds: float
    """The median time of its handshakes, or pages."""


class Entry(BaseModel):
    """A configuration, and how to measure it."""

    model_config = ConfigDict(frozen=True)

    configuration: Configuration
    settings: Settings = Settings()
    computes_seconds: float = 0
    """How long its trial handshake computed on the busier side."""
    own_chain: OwnChain | None = None
    """Where `certificates` stands for a folder."""
    peer_files: tuple[PeerFile, ...] = ()
    """The user's own that its peers stand for."""
    experiment: str | None = None
    """Where the campaign has several, the one whose name begins the label. A stored plan may not say."""
    implied: tuple[str, ...] = ()
    """The factors that pqtap set to suit the others."""
    mix: Part | None = None
    wants_tails: bool = False
    """Nobody said how long its runs are, so they go on for a 99th percentile."""
    runs_alone: bool = False
    """On a slow link, no other configuration runs at the same time."""
    footprint: Footprint | None = None
    """As its latest run showed it."""
    reference_of: int | None = None
    """If it is a reference of a series: the position of the entry that it serves."""
    additions: Additions = NO_ADDITIONS
    running: RunningServer | None = None
    """Its server, if pqtap does not start that."""

    @property
    def pair(self) -> PeerPair:
        """Its two ends."""
        if self.running:
            return self.running.pair(self.configuration, self.peer_files, self.additions)
        return PeerPair.of(self.configuration, self.peer_files, self.additions)

    @property
    def needs(self) -> Needs:
        """All that it asks of its stack."""
        own = self.own_chain
        oids = dict(zip(own.algorithms, own.oids, strict=True)) if own else None
        return self.additions.left_to_stack(Needs.of(self.configuration, oids))

    @property
    def is_loaded(self) -> bool:
        """Whether its connections start on a schedule."""
        return self.configuration.load > 0 or self.settings.capacity

    @property
    def factors(self) -> dict[str, Value | None]:
        """As its runs record them. A search has no one load."""
        unknown = [*["load"] * self.settings.capacity, *(OF_THE_SERVER + OF_THE_PATH if self.running else ())]
        if self.running and self.pair.client.browser:  # It offers some, and does not tell what came.
            unknown.append("compression")
        return self.configuration.model_dump() | dict.fromkeys(unknown)

    @property
    def applied(self) -> dict[str, Value | None]:
        """As the views show them."""
        window = {} if self.running else {"client_initcwnd": self.pair.window("client")}
        return as_shown(self.factors | window)

    def member(self, position: int) -> Member:
        """As the rules for baselines see it."""
        family = None if self.settings.label in CONTROL_LABELS else self.experiment
        return Member(self.settings.label, self.applied, position, family=family)

    def having(self, **factors: Value) -> "Entry":
        """With other values of some factors."""
        return self.model_copy(update={"configuration": self.configuration.model_copy(update=factors)})

    def measured(self, **settings: object) -> "Entry":
        """The same configuration with some other settings."""
        return self.model_copy(update={"settings": self.settings.model_copy(update=settings)})

    def __str__(self) -> str:
        stack, label = self.configuration.stack, self.settings.label
        unusual = f" stack={stack}" if stack != DEFAULTS["stack"] else ""
        words = str(self.configuration)
        if self.running:  # Without what is unknown, and what is the same for all.
            unsaid = {
                *OF_THE_SERVER,
                *OF_THE_PATH,
                "gap",
                *["cipher"] * (self.configuration.cipher == NATIVE),
            }
            known = self.configuration.model_copy(update={name: DEFAULTS[name] for name in unsaid})
            words = str(known).replace(f" {known.sig}", "", 1)
        return f"{words}{unusual}{f' ({label})' if label else ''}"


class Plan(BaseModel):
    """What every kind of campaign stores. Resuming reads this, not the options or files that made it."""

    format: int = FORMAT
    kind: str
    name: str
    created_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    seed: int
    testbed_file: Path | None = None
    share_cores: bool = False
    """It does not wait for other campaigns on this machine."""
    notify: str | None = None
    series: str | None = None
    """The one that it is a night of."""
    stop_by: AwareDatetime | None = None
    """As it was last given."""
    conditions: dict[str, str] = {}
    """The libraries and the testbed as they were found. Empty until all has been tried once."""
    changes: list[str] = []
    """The differences from the first conditions, which later runs carry as warnings."""
    experiment_files: dict[str, str] = Field(default_factory=dict, exclude=True)
    """Of a new plan: the texts that its folder is to keep, by names without `.toml`."""


class HandshakePlan(Plan):
    """The plan of `pqtap run`."""

    format: int = 1
    kind: Literal["handshakes"] = "handshakes"
    entries: list[Entry] = Field(min_length=1)
    unsupported: list[str] = []
    """The configurations that no stack can run, with the reason."""
    left_out: list[LeftOut] = []
    """The same, with their factors."""
    notes: list[str] = []
    """Where a setting had to be lowered, and what is only a model."""
    emulator: EmulatorChoice = "auto"

    @property
    def subjects(self) -> list[Entry]:
        """The entries that the user asked for. References come after them."""
        return [entry for entry in self.entries if entry.reference_of is None]

    @property
    def has_running_servers(self) -> bool:
        """Then it has no others."""
        return any(entry.running for entry in self.entries)

    @cached_property
    def baselines(self) -> dict[int, int]:
        """For each entry that has one, the position of the entry that its cost is counted from."""
        return baselines([each.member(index) for index, each in enumerate(self.subjects)])

    @property
    def own_chains(self) -> list[tuple[OwnChain, str, Additions]]:
        """The user's chains, each with a stack that is to use it, and what is added to that."""
        used = ((each.own_chain, each.pair.issuer, each.additions) for each in self.entries if each.own_chain)
        return list(dict.fromkeys(used))

    @property
    def stacks(self) -> list[str]:
        """The stacks that the entries need."""
        pairs = (entry.pair for entry in self.pairings)
        return list(
            dict.fromkeys(
                name for each in pairs for name in (each.client.stack, each.server.stack, each.issuer)
            )
        )

    @property
    def pairings(self) -> list[Entry]:
        """An entry for each pair of peers, and one more if they are profiled."""
        keys = attrgetter(
            "configuration.stack",
            "configuration.client_peer",
            "configuration.server_peer",
            "settings.profile",
            "additions.provider",
        )
        return list({keys(entry): entry for entry in self.entries}.values())


class Request(TypedDict, total=False):
    """What a user may say of a campaign of any kind."""

    name: str | None
    testbed_file: Path | None
    share_cores: bool
    seed: int | None
    notify: str | None


def check_name(name: str, of: Literal["campaign", "series"]) -> str:
    """Refuse one that could not be typed again."""
    if not (name.strip() and name.isprintable() and not name.startswith("-")):
        raise UsageError(f"{name!r} cannot name a {of}: use printable text that does not start with '-'.")
    return name


def timed_name(stem: str) -> str:
    """For a campaign that begins now, and was given none."""
    return f"{stem[:50]}-{datetime.now().astimezone():%Y%m%d-%H%M%S}"


def common_fields(request: Request, stem: str) -> dict[str, Any]:
    """The fields of `Plan`, checked. Without a name, a campaign has `stem` and the time."""
    name, file, seed = request.get("name"), request.get("testbed_file"), request.get("seed")
    if name is not None:
        check_name(name, "campaign")
    utf8(request.get("notify") or "")
    name_of_testbed(file := file and file.expanduser())
    return {
        **request,
        "name": name or timed_name(stem),
        "seed": secrets.randbits(31) if seed is None else seed,
        "testbed_file": file and file.absolute(),
    }
