"""The views that results come from, and how their rows become results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Generic, TypeVar

from pqtap_eval.results import others
from pqtap_eval.results.measured import Capacity, Failed, Latency, Load, Run
from pqtap_eval.results.measures import MEASURES, OTHERS, Measure
from pqtap_eval.results.result import KEY, Result
from pqtap_model.contrast import Outcomes
from pqtap_model.intervals import Estimate, median

Row = Mapping[str, Any]
"""As the database gives it. It goes no further than this room."""
R_co = TypeVar("R_co", bound=Result, covariant=True)

OURS = "campaign = any(%(campaigns)s)"
LINK_NUMBERS = ("link_rtt_ms", "link_loss_percent", "link_rate_bps")
LIMITS = ("ram_limit_bytes", "stack_limit_bytes", "tcp_window_bytes")
_DIMENSIONS = (*KEY, *LINK_NUMBERS, *LIMITS, "stamps", "emulator", "scope", "user_only")
_DIMENSIONS += ("experiment", "position", "round", "limited_by", "cpu_source", "negotiation")
_DIMENSIONS += ("operation", "implementation", "build", "status", "role", "outcome", "reason", "measure")


@dataclass(frozen=True)
class View(Generic[R_co]):
    """A query of the campaigns' rows."""

    kind: type[R_co]
    sql: str
    ties: tuple[str, ...] = ()
    """The columns that order the rows of one configuration."""
    runs_sql: str | None = None
    """The measures of the runs behind its rows, if those are `Measured`."""

    def parse(self, row: Row, runs: Sequence[Row]) -> R_co:
        """One of its rows, with those of `runs_sql` that belong to it."""
        dimensions = {name: row[name] for name in _DIMENSIONS if name in row}
        if "algorithm" in row:
            dimensions[row["kind"]] = row["algorithm"]
        found = (each for each in (*MEASURES.values(), *OTHERS.values()) if each.column in row)
        estimates = {each: Estimate(*map(row.get, each.columns)) for each in found}
        given = {**row, "dimensions": dimensions, "estimates": estimates}
        given |= _measured(row, runs, estimates) if "outcomes" in row else {}
        return self.kind(**{each.name: given[each.name] for each in fields(self.kind) if each.name in given})


def _measured(row: Row, runs: Sequence[Row], own: Mapping[Measure, Estimate]) -> Row:
    of_runs = [each for each in MEASURES.values() if runs and each.column in runs[0]]
    replicates = tuple(
        Run(
            run["run"],
            run["round"],
            run["later_turn"],
            {each: value for each in of_runs if (value := run[each.column]) is not None},
        )
        for run in runs
    )

    def estimate(measure: Measure) -> Estimate:
        found = median([run.values[measure] for run in replicates if measure in run.values])
        value = row.get(measure.column, found.value)
        return Estimate() if value is None else found._replace(value=value)

    return {
        "estimates": {**own, **{each: estimate(each) for each in of_runs if each.columns[1] not in row}},
        "replicates": replicates,
        "outcomes": Outcomes.of(Outcomes(*each) for each in (row["outcomes"], row.get("failed")) if each),
        "started_at": min(each["started_at"] for each in runs or [row]),
    }


def _plain(view: str, more: str = "") -> str:
    return f"select *{more and ', '}{more} from {view} where {OURS}"


def _pools(view: str, outcomes: str, more: str) -> str:
    return f"""
        select v.*, array[{outcomes}] as outcomes, f.outcomes as failed, {more}
        from {view} v left join store.failed f using (pool) where {OURS}"""


def _runs(view: str, key: str, measures: str) -> str:
    return f"""
        select
            r.pool, r.run, r.round, r.started_at,
            case when r.brief ->> 'replaces' is not null then
                coalesce(r.brief #>> '{{turns,group}}', r.run::text)
            end as later_turn,
            {measures}
        from {view} v join store.runs r using ({key})
        where r.configuration in (select configuration from store.configurations where {OURS})
        order by r.round, r.started_at, r.run"""


_BYTES = "client_bytes + server_bytes as total_bytes, client_tls_bytes + server_tls_bytes as total_tls_bytes"
_SERVER_CPU = "server_cpu_us / 1e3 as server_cpu_ms"
_CPU = f"""
    {_SERVER_CPU}, client_cpu_us / 1e3 as client_cpu_ms,
    (client_cpu_us + server_cpu_us) / 1e3 as total_cpu_ms"""

LATENCY = View(
    Latency,
    _pools("latency", "handshakes, timeouts, failures - timeouts", _BYTES),
    runs_sql=_runs(
        "run_latency",
        "run",
        f"""total_ms, ch_to_sh_ms, sh_to_fin_ms, connect_ms, first_byte_ms, last_byte_ms, client_ms, ttfb_ms,
        ttlb_ms, client_bytes, server_bytes, client_tls_bytes, server_tls_bytes, {_BYTES}, client_packets,
        server_packets, round_trips, {_CPU}, handshakes_per_s as rate, connections_per_s,
        10 * coalesce(connections_per_s, handshakes_per_s) as handshakes_in_10_s""",
    ),
)
# Under load every failure ranks as infinite, as a timeout does.
LOAD = View(
    Load,
    _pools("load", "connections - failures, failures, 0", _SERVER_CPU),
    runs_sql=_runs(
        "(select * from store.loads where not searched)", "run_key", f"since_due_ms, achieved_per_s, {_CPU}"
    ),
)
CAPACITY = View(
    Capacity,
    _pools("capacity", "runs, 0, 0", _SERVER_CPU),
    runs_sql=_runs("store.searches", "run_key", f"capacity_per_s, estimated_per_s, {_SERVER_CPU}"),
)
_KEY = ", ".join(f'"{name}"' for name in KEY)
FAILED = View(
    Failed,
    f"""
    select
        {_KEY}, configuration, pool, started_at, outcomes, under_load,
        outcomes[2] + outcomes[3] as failures, conditions, null as stamps,
        store.ms(link_rtt_ns) as link_rtt_ms, link_loss_percent, link_rate_bps
    from store.failed join store.configurations using (configuration) where wholly and {OURS}""",
)

_RECORDING = ("side", "scope", "user_only")
PROFILES = View(others.Profile, _plain("cpu_profile"), _RECORDING)
LIBRARIES = View(others.Share, _plain("cpu_share", "library as part"), (*_RECORDING, "part"))
OPERATIONS = View(others.Share, _plain("operation_share", "operation as part"), (*_RECORDING, "part"))

_SHARED = f"""
    {_KEY}, configuration, pool, kind, valid,
    excluded, profiled, conditions, stamps, capture_backend, emulator, pqtap_version, group_name,
    classical_fallback"""
# There can be very many runs, so they are counted in the database.
RUN_GROUPS = View(
    others.RunGroup,
    f"""
    select
        {_SHARED}, count(*) as runs, bool_or(imported_from is not null) as imported, max(overlap) as overlap,
        min(started_at) as first_at, max(started_at) as last_at,
        min(nullif(measured_s, 0)) as shortest_s, max(nullif(measured_s, 0)) as longest_s,
        array_remove(array_agg(round), null) as rounds, count(turn_group) as in_turns,
        bool_or(negotiation = 'failure') as is_refusal,
        count(*) filter (where store.is_spoiled(checks)) as spoiled
    from runs where {OURS} and not is_reference group by {_SHARED}""",
    ("kind", "valid", "excluded", "profiled", "pqtap_version", "group_name"),
)

VIEWS: dict[str, View[Result]] = {
    "latency": LATENCY,
    "load": LOAD,
    "capacity": CAPACITY,
    "cpu_profile": PROFILES,
    "cpu_share": LIBRARIES,
    "operation_share": OPERATIONS,
    "capacity_steps": View(Result, _plain("capacity_steps"), ("round", "run", "step")),
    "asymmetry": View(Result, _plain("asymmetry")),
    "outcomes": View(Result, _plain("outcomes"), ("outcome",)),
    "speed": View(Result, _plain("speed"), ("operation", "implementation")),
    "embedded_primitives": View(Result, _plain("embedded_primitives"), ("operation", "build")),
    "embedded": View(Result, _plain("embedded"), ("build", *LIMITS, "role")),
    "runs": RUN_GROUPS,
}
"""By the names that presets use."""
