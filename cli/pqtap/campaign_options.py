"""The options of the commands that start campaigns."""

import re
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from pqtap import completion
from pqtap.options import NameOption, ProviderOption, TestbedOption, algorithms, split
from pqtap_model.errors import UsageError

if TYPE_CHECKING:
    from pqtap_testbed.planning.plan import HandshakePlan


class Emulator(StrEnum):
    """What emulates a link."""

    AUTO = "auto"
    NETEM = "netem"
    RELAY = "relay"


Profile = Annotated[bool, typer.Option("--profile", help="Add separate runs that are recorded with perf.")]
StartAt = Annotated[
    str | None,
    typer.Option(
        "--start-at",
        metavar="HH:MM",
        help="Wait until this local time, or a date and time such as 2030-01-31T22:00.",
    ),
]
StopBy = Annotated[
    str | None,
    typer.Option(
        "--stop-by",
        metavar="HH:MM",
        help="Begin no round that would end after this local time; `none` lifts an earlier limit.",
    ),
]
Detach = Annotated[bool, typer.Option("--detach", help="Go on in the background; see `pqtap status`.")]
Notify = Annotated[
    str | None,
    typer.Option(
        "--notify",
        metavar="COMMAND",
        help="A shell command to run at the end, good or bad. It gets a summary on its input, and "
        "PQTAP_CAMPAIGN, PQTAP_STATE and PQTAP_REGRESSIONS.",
    ),
]
ShareCores = Annotated[
    bool,
    typer.Option(
        "--share-cores",
        help="Do not wait for another campaign on this machine, although it disturbs the times.",
    ),
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Agree to run the programs of a plan that was made elsewhere.")
]


class PlanOptions(NamedTuple):
    """What to measure, and when: the options of `run`, `capacity` and `submit`."""

    experiments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[EXPERIMENT]...",
            help="Built-in names (see `pqtap experiments`), or TOML files.",
            autocompletion=completion.experiments,
        ),
    ] = None
    kem: Annotated[list[str] | None, algorithms("kem", "X25519")] = None
    sig: Annotated[list[str] | None, algorithms("sig", "rsa:2048")] = None
    link: Annotated[
        list[str] | None,
        typer.Option(
            "--link",
            metavar="LINK",
            help='A name such as lte, or words such as "delay 50ms loss 1%"; by default none. Repeatable.',
        ),
    ] = None
    stack: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="TLS libraries: built-in stacks, or the prefixes of your own installs; by default the "
            "first that has the algorithms.",
        ),
    ] = None
    provider: ProviderOption = None
    client: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Stacks, curl, chromium, firefox or peer files; by default pqtap's own, on --stack.",
        ),
    ] = None
    server: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Stacks, nginx, caddy, peer files, or a running server's HOST:PORT; by default pqtap's "
            "own, on --stack.",
        ),
    ] = None
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="FACTOR=V,V", help="Any factor or setting of experiment files. Repeatable."
        ),
    ] = None
    rounds: Annotated[
        str | None,
        typer.Option(
            metavar="N", help="Runs of each configuration; by default 6, the fewest that give an interval."
        ),
    ] = None
    seconds: Annotated[
        str | None, typer.Option(metavar="S", help="The least time that a run measures; by default 1.")
    ] = None
    name: NameOption = None
    series: Annotated[
        str | None,
        typer.Option("--series", metavar="NAME", help="Make it a night of this series; see `pqtap history`."),
    ] = None
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="Decides the runs' order and the losses; by default random."),
    ] = None
    start_at: StartAt = None
    stop_by: StopBy = None
    notify: Notify = None

    def starting(self, results: Path) -> AbstractContextManager[None]:
        """Leave a trace if a night fails within this. What it would be called is found without a plan."""
        from pqtap import notifying
        from pqtap_testbed.planning.plan import timed_name
        from pqtap_testbed.planning.request import series_named

        series, experiments = self.series, self.experiments or []
        with suppress(UsageError):
            series = series_named(experiments, series)
        name = self.name or timed_name(series or "_".join(Path(each).stem for each in experiments) or "run")
        return notifying.starting(results, name, series, self.notify, unattended=bool(self.stop_by))

    def plan(self, profile: bool, **where: Any) -> tuple["HandshakePlan", datetime | None, datetime | None]:
        """The plan, when to start and when to be done. `where` has further keywords of `make_plan`."""
        from pqtap_campaign import clock
        from pqtap_model.units import spell_seconds
        from pqtap_testbed.planning.request import make_plan

        start, stop = window(self.start_at, self.stop_by)
        lists = {"kem": self.kem, "sig": self.sig, "stack": self.stack}
        lists |= {"client_peer": self.client, "server_peer": self.server}
        keys = overrides(self.assignments, self.link, self.rounds, self.seconds, profile, **lists)
        keys |= {"provider": [str(self.provider)]} if self.provider else {}
        plan = make_plan(
            self.experiments or [],
            keys,
            name=self.name,
            series=self.series,
            seed=self.seed,
            notify=self.notify,
            **where,
        )
        needed = round_seconds(plan)
        if stop and seconds_until(stop, start) < needed:
            raise UsageError(
                f"One round takes about {spell_seconds(needed)}, and would not end by {clock.spell(stop)}."
            )
        return plan, start, stop


class RunOptions(NamedTuple):
    """Where and how this process measures: the options of `run` and `capacity`."""

    testbed: TestbedOption = None
    emulator: Annotated[
        Emulator,
        typer.Option(
            case_sensitive=False,
            help="What emulates the link. auto takes netem if the kernel has it, and else pqtap's relay.",
        ),
    ] = Emulator.AUTO
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Measure nothing: print the configurations, builds, duration and disk space."
        ),
    ] = False
    detach: Detach = False
    share_cores: ShareCores = False
    trust: Trust = False


def overrides(
    assignments: list[str] | None,
    links: list[str] | None,
    rounds: str | None,
    seconds: str | None,
    profile: bool,
    **lists: list[str] | None,
) -> dict[str, list[str]]:
    """The options as keys of an experiment file."""
    from pqtap_model.factors import key_name
    from pqtap_model.link import split_links

    given = {key: split(values) for key, values in lists.items() if values}
    given |= {
        key: [value] for key, value in {"rounds": rounds, "seconds": seconds}.items() if value is not None
    }
    given |= {"profile": ["true"]} if profile else {}
    for assignment in [*(f"link={link}" for link in links or []), *(assignments or [])]:
        key, equals, values = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set takes FACTOR=V,V, such as initcwnd=10,30; '{assignment}' has no '='.")
        if re.search(r"\d,0\d\d\b", values):
            raise UsageError(f"A comma separates values, so write '{assignment}' without one for thousands.")
        key = key_name(key)
        items = {"label": [values], "link": split_links(values)}
        given.setdefault(key, []).extend(items.get(key) or split([values]))
    return given


def window(start_at: str | None, stop_by: str | None) -> tuple[datetime | None, datetime | None]:
    """When to start and when to be done: the next time that the clock shows each, in that order."""
    from pqtap_campaign import clock

    start = clock.next_time(start_at, clock.now()) if start_at else None
    stop = clock.next_time(stop_by, start or clock.now()) if stop_by and stop_by.lower() != "none" else None
    if start and stop and stop <= start:
        raise UsageError(f"--stop-by {stop_by} is not after --start-at {start_at}.")
    return start, stop


def seconds_until(stop: datetime, start: datetime | None) -> float:
    """From the start, or from now if that is later."""
    now = datetime.now(UTC)
    return (stop - max(start or now, now)).total_seconds()


def round_seconds(plan: "HandshakePlan") -> float:
    """How long one round is expected to take."""
    from pqtap_testbed.planning.schedule import expected_seconds

    return sum(
        seconds * (1 + entry.settings.profile)
        for entry, seconds in zip(plan.entries, expected_seconds(plan), strict=True)
    )
