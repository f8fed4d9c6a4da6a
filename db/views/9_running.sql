-- A row per pool of a server that is running, and per outcome that its handshakes had. Most pools have one.
create view outcomes as
with tallies as (
    select r.pool, r.configuration, r.conditions, r.run, r.started_at, r.manifest, t.*
    from store.judged r, jsonb_to_recordset(r.brief #> '{running,outcomes}')
        as t (outcome text, handshakes bigint, median_ns double precision, reason text, example integer)
    where r.valid and jsonb_typeof(r.brief -> 'running') = 'object'
), pooled as (
    select
        pool, configuration, conditions, outcome, count(*) as runs, sum(handshakes)::bigint as handshakes,
        percentile_cont(0.5) within group (order by median_ns) / 1e6 as waited_ms,
        percentile_cont(0.5) within group (order by (manifest #>> '{emulation,rtt_ns}')::bigint) / 1e6 as rtt_ms,
        mode() within group (order by reason collate "C") collate "default" as reason,
        (array_agg(run order by started_at, run))[1] as run,
        (array_agg(example order by started_at, run))[1] as handshake,
        (array_agg(manifest -> 'running' order by started_at, run))[1] as seen,
        min(started_at) as started_at,
        outcome in ('works', 'retried', 'fell back') as completes
    from tallies group by pool, configuration, conditions, outcome
), costs as materialized (
    select * from cost where exists (select from pooled)
)
select
    {key}, {later},
    outcome,  -- works, retried, fell back, refused, stalled, or untrusted if the server's chain did not verify.
    reason,  -- What it fell back to, which retry it was, or the client's words for the failure.
    handshakes,  -- Those with this outcome, without warm-up.
    store.ratio(handshakes, sum(handshakes) over (partition by pool)) as share,  -- Of the pool's handshakes.
    waited_ms,  -- Median time from the client's connect to the end of the handshake, the refusal or the deadline.
    measure, percent, percent_ci_low, percent_ci_high, difference_ms, baseline_pool,
    (select f.group_name from store.pool_facts f where f.pool = pooled.pool and completes) as group_name,
    rtt_ms,  -- The path's round trip: that of TCP's handshake, or over QUIC the time to the server's first datagram.
    conditions ? 'stamps' as verified,  -- A capture bears the client out. If false, the times are the client's alone.
    seen ->> 'address' as address,  -- The server's ip:port, as its name was resolved for the plan.
    seen ->> 'software' as software,  -- The server's HTTP header Server; NULL if it sent none.
    store.listed(seen -> 'certificates') as observed_chain,  -- The leaf's name @ a hash of the certificates that the server sent.
    store.listed(seen -> 'sig') as observed_sig,  -- The algorithm of that leaf's key.
    runs,  -- How many runs had this outcome.
    run,  -- The first of them.
    handshake,  -- The first handshake of that run with this outcome, for `pqtap explain`.
    started_at, conditions, pool
from pooled
join store.configurations using (configuration)
left join lateral (
    select measure, percent, percent_ci_low, percent_ci_high, difference_ms, baseline_pool
    from costs where costs.pool = pooled.pool and completes
) as c on true;
