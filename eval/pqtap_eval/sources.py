"""Queries about runs. There can be very many, so they are counted in the database, or read narrowly."""

from pqtap_model.factors import FACTORS
from pqtap_model.manifest import GENERIC_CURVE_CODE

CONTROLS = ("control-a", "control-b")
GROUP = ("pool", "kind", "valid", "excluded", "profiled")
"""What joins NOTES to `run_groups`."""

_OURS = "campaign = any(%(campaigns)s)"
_GROUP = ", ".join(GROUP)
_SHARED = f"""
    campaign, testbed, label, {", ".join(f'"{name}"' for name in FACTORS)}, configuration, {_GROUP},
    conditions, stamps, capture_backend, emulator, overlap, pqtap_version, group_name, classical_fallback"""

VIEWS = {
    "run_groups": f"""
        select
            {_SHARED}, count(*) as runs, bool_or(imported_from is not null) as imported,
            min(started_at) as first_at, max(started_at) as last_at,
            min(nullif(measured_s, 0)) as shortest_s, max(nullif(measured_s, 0)) as longest_s,
            array_remove(array_agg(round), null) as rounds, count(turn_group) as in_turns,
            bool_or(negotiation = 'failure') as is_refusal,
            count(*) filter (
                where 'fail' in (checks #>> '{{drops,result}}', checks #>> '{{continuity,result}}')
            ) as spoiled
        from runs where {_OURS} group by {_SHARED}""",
    "control_runs": f"select * from run_latency where {_OURS} and label in {CONTROLS}",
}
"""Read like views."""

RUNS = f"""
    select
        pool, run, round, case when replaces is not null then coalesce(turn_group, run) end as replaced_in,
        total_ms, ch_to_sh_ms, sh_to_fin_ms, client_ms, first_byte_ms, last_byte_ms,
        connect_ms, client_bytes, server_bytes, client_bytes + server_bytes as total_bytes, client_packets,
        server_packets, round_trips, handshakes_per_s as rate,
        coalesce(connections_per_s, handshakes_per_s) as connection_rate,
        client_cpu_us / 1e3 as client_cpu_ms, server_cpu_us / 1e3 as server_cpu_ms,
        (client_cpu_us + server_cpu_us) / 1e3 as total_cpu_ms
    from run_latency where {_OURS} order by round, started_at, run"""
"""The measures of each run that counts."""

NOTES = f"""
    select {_GROUP}, what, detail, count(*) as runs, null as handshakes
    from runs cross join lateral (
        select case when excluded then 'Excluded' else 'Invalid' end,
            coalesce(invalid_reason, 'by an operator')
        where not valid
        union select 'Unverified', concat_ws(': ', name, nullif(checks -> name ->> 'reason', ''))
        from unnest(unverified) as name where valid
        union select 'Unverified', 'No checks were recorded.'
        where valid and checks is null and kind = 'handshakes'
        union select 'Tried again', unnest(failed_attempts)
        union select 'Warning', unnest(warnings)
        union select 'Warning', 'The link emulator fell behind.'
        where fell_behind and array_to_string(warnings, ' ') !~ 'fell behind'
        union select 'Warning', 'A side that prefers a post-quantum group got a classical one.'
        where classical_fallback
    ) as note (what, detail)
    where {_OURS} group by {_GROUP}, what, detail
    union all
    select
        pool, 'handshakes', true, false, profiled, 'Failed handshakes',
        concat_ws(': ', status, nullif(failure, '')) as detail, count(distinct run), count(*)
    from handshakes
    where status <> 'complete' and not warmup and run = any(array(
        select run from runs
        where {_OURS} and valid and failures > 0 and negotiation is distinct from 'failure'
    ))
    group by pool, profiled, detail"""
"""What went wrong, with how many runs it concerns."""

UNSUPPORTED = f"select * from unsupported where {_OURS} order by campaign, testbed, label, factors::text"
"""What the plans left out."""

RECORDS = """
    select distinct campaign, testbed, heading || ' ' || key as path, value
    from runs, lateral (values ('Version of', versions), ('Host', hosts), ('Code of', implementations))
        as record (heading, entries),
        jsonb_each(case when jsonb_typeof(entries) = 'object' then entries end)
    where pool = any(%(pools)s::uuid[])"""
"""The distinct versions, hosts and implementations."""

SLOW_CURVES = f"""
    select distinct pool, name
    from runs, jsonb_each_text(case when jsonb_typeof(implementations) = 'object' then implementations end)
        as served (name, code)
    where {_OURS} and valid and strpos(code, '{GENERIC_CURVE_CODE}') > 0 order by name"""
"""The algorithms that lacked OpenSSL's fast code."""
