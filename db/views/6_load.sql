-- The valid, unprofiled runs under load, and the steps of their searches, with their summaries as columns.
create view store.loads as
select
    r.run_key, r.run, r.configuration, r.round, r.started_at, r.conditions, r.pool,
    step,  -- The position in a search, from 1; 0 for the run's own summary.
    coalesce(r.manifest -> 'search' <> 'null', false) as searched,  -- The run is a search for the capacity.
    l.planned_per_s,  -- The mean rate of the schedule's Poisson process.
    l.offered_per_s,  -- The rate at which connections were due in the seeded schedule.
    l.achieved_per_s,  -- The rate at which handshakes completed meanwhile.
    l.connections,  -- Those that were due, without warm-up.
    l.failures,
    l.most_open,  -- The most connections that were open at once.
    l.backlog_overflows,  -- How often the server's listen backlog was full.
    l.bytes_per_connection,  -- The server's resident memory for each connection that is held open, without the kernel's; NULL below 1,000.
    -- Older runs name the server for want of another limit. This asks for its evidence, as `Load.bottleneck` does.
    case
        when l.limited_by is distinct from 'server' or server.busy >= 0.8 or l.backlog_overflows > 0 then l.limited_by
        when l.p99_ns > 1e6 * (r.manifest #>> '{settings,max_p99}')::double precision and server.busy > client.busy
            and l.p99_ns * (1 - server.busy) <= 4600 * server.cpu_us then 'server'
        else 'unknown'
    end as limited_by,  -- What could not keep up: server, client, link, tap, or unknown without evidence. NULL if all did.
    coalesce(l.median_ns / 1e6, 'Infinity') as since_due_ms,  -- Median time from the intended start to the end of the handshake. A failure ranks as infinite.
    coalesce(l.p99_ns / 1e6, 'Infinity') as p99_ms,  -- The 99th percentile of that time.
    l.late_p99_ns / 1e6 as late_p99_ms,  -- The 99th percentile of the client's own lateness.
    case when is_counted then server.cpu_us end as server_cpu_us,  -- The server's CPU microseconds for one complete handshake.
    client.cpu_us as client_cpu_us,  -- The client's CPU microseconds for one complete handshake.
    case when is_counted then server.busy end as server_busy,  -- The share of its cores that the server used.
    client.busy as client_busy,  -- The share of its cores that the client used.
    client.cores as client_cores,  -- How many cores started the connections.
    greatest(server.busy, client.busy, l.link_busy) >= 0.8 as saturated  -- Something was full.
from store.judged r
cross join lateral (
    select 0::bigint as step, r.manifest -> 'load' as summary
    union all
    select step, summary from jsonb_array_elements(r.manifest #> '{search,steps}') with ordinality as s (summary, step)
) as steps
cross join lateral jsonb_to_record(summary) as l (
    planned_per_s double precision, offered_per_s double precision, achieved_per_s double precision,
    connections bigint, failures bigint, most_open integer, backlog_overflows bigint, bytes_per_connection bigint,
    limited_by text, median_ns double precision, p99_ns double precision, late_p99_ns double precision,
    link_busy double precision, server jsonb, client jsonb
)
cross join lateral jsonb_to_record(l.server) as server (cpu_us double precision, busy double precision)
cross join lateral jsonb_to_record(l.client) as client (cpu_us double precision, busy double precision, cores integer)
-- Without its ended children's, a server's CPU time can still show that it was full, but is no figure.
cross join lateral (select r.usage -> 'server' ? 'cpu_user_ns' is not false as is_counted) as cpu
where r.valid and not r.profiled and r.under_load;

-- A row per valid, unprofiled run with the factor `load`, without warm-up. In every percentile a failure ranks as infinite.
create view run_load as
select
    run, {key}, round, started_at, offered_per_s, achieved_per_s, connections, failures, limited_by,
    l.since_due_ms,
    t.since_due_ms[1][1] as since_due_p90_ms,  -- The 90th percentile of the time from the intended start; NULL below 29 connections.
    t.since_due_ms[2][1] as since_due_p95_ms,  -- The 95th; NULL below 59 connections.
    t.since_due_ms[3][1] as since_due_p99_ms,  -- The 99th; NULL below 299 connections.
    since_due_mean_ms,  -- The mean time from the intended start, over complete handshakes.
    t.ch_to_sh_ms[1][1] as ch_to_sh_ms,
    t.ch_to_sh_ms[2][1] as ch_to_sh_p99_ms,  -- The 99th percentile of ClientHello to ServerHello, where the server's queue shows; NULL below 299 connections.
    late_p99_ms, server_cpu_us, client_cpu_us, server_busy, client_busy, client_cores,
    most_open, bytes_per_connection, backlog_overflows, group_name, classical_fallback, conditions, pool
from store.loads l
join store.pool_facts using (pool, configuration, conditions)
join store.configurations using (configuration)
cross join lateral store.load_times(array[run_key]) as t
where not searched;

-- A row per pool with the factor `load`. Counts are sums, percentiles from the 90th on are over all connections, and
-- the rest is the median over runs.
create view load as
with pooled as (
    select
        pool,
        array_agg(run_key) as run_keys,
        percentile_cont(0.5) within group (order by offered_per_s) as offered_per_s,
        percentile_cont(0.5) within group (order by achieved_per_s) as achieved_per_s,
        sum(connections)::bigint as connections,
        sum(failures)::bigint as failures,
        count(limited_by) as runs_behind,
        mode() within group (order by limited_by) as limited_by,
        array_agg(since_due_ms order by since_due_ms) as medians,
        percentile_cont(0.5) within group (order by late_p99_ms) as late_p99_ms,
        percentile_cont(0.5) within group (order by server_cpu_us) as server_cpu_us,
        percentile_cont(0.5) within group (order by client_cpu_us) as client_cpu_us,
        percentile_cont(0.5) within group (order by server_busy) as server_busy,
        percentile_cont(0.5) within group (order by client_busy) as client_busy,
        min(client_cores) as client_cores,
        max(most_open) as most_open,
        percentile_disc(0.5) within group (order by bytes_per_connection) as bytes_per_connection,
        sum(backlog_overflows)::bigint as backlog_overflows
    from store.loads
    where not searched
    group by pool
)
select
    {key},
    cardinality(run_keys) as runs,  -- How many runs this rests on.
    offered_per_s, achieved_per_s, connections, failures,
    runs_behind,  -- How many runs did not keep up.
    limited_by,  -- What could not keep up in most of those: server, client, link or unknown.
    store.median(medians) as since_due_ms,
    store.ci_low(medians) as since_due_ci_low_ms,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(medians) as since_due_ci_high_ms,  -- Upper end of the median's 95 % interval; NULL below six runs.
    t.since_due_ms[1][1] as since_due_p90_ms, t.since_due_ms[2][1] as since_due_p95_ms, t.since_due_ms[3][1] as since_due_p99_ms,
    since_due_mean_ms,
    t.ch_to_sh_ms[1][1] as ch_to_sh_ms,  -- Median time from ClientHello to ServerHello, over all connections.
    t.ch_to_sh_ms[2][1] as ch_to_sh_p99_ms,
    late_p99_ms, server_cpu_us, client_cpu_us, server_busy, client_busy, client_cores,
    most_open, bytes_per_connection, backlog_overflows, group_name, classical_fallback, conditions, pool,
    {later},
    t.since_due_ms[2][2] as since_due_p95_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    t.since_due_ms[2][3] as since_due_p95_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    t.since_due_ms[3][2] as since_due_p99_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    t.since_due_ms[3][3] as since_due_p99_ci_high_ms  -- Upper end; Infinity if the runs do not bound it.
from pooled
join store.pool_facts using (pool)
join store.configurations using (configuration)
cross join lateral store.load_times(run_keys) as t;

-- A row per step of a valid search for the capacity.
create view capacity_steps as
select
    run, {key}, round, step, planned_per_s, offered_per_s, achieved_per_s, connections, failures, limited_by,
    since_due_ms,
    case when connections >= 299 then p99_ms end as since_due_p99_ms,
    late_p99_ms, server_cpu_us, client_cpu_us, server_busy, client_busy, client_cores,
    most_open, bytes_per_connection, backlog_overflows, group_name, classical_fallback, conditions, pool
from store.loads
join store.pool_facts using (pool, configuration, conditions)
join store.configurations using (configuration)
where step > 0;

-- A row per valid search for the capacity, at its best step.
create view store.searches as
with limits as (
    -- That of the lowest load that failed, as in `search.result`. Unless something was full, it must fail twice.
    select distinct on (run_key) run_key, limited_by
    from (
        select *, lag(planned_per_s) over (partition by run_key order by step) as planned_before
        from store.loads where step > 0
    ) as steps
    where limited_by is not null and (saturated or planned_before = planned_per_s)
    order by run_key, offered_per_s, step
), found as (
    select
        l.run_key, l.pool, l.since_due_ms, l.server_cpu_us, l.server_busy, l.client_busy, l.client_cores,
        case when l.connections >= 299 then l.p99_ms end as p99_ms,
        coalesce((r.manifest #>> '{search,sustained_per_s}')::double precision, 0) as sustained_per_s,
        limits.limited_by,
        (r.manifest #>> '{settings,max_p99}')::double precision as max_p99_ms,
        c.server_cores * 1e6 / nullif(l.server_cpu_us, 0) as estimated_per_s
    from store.loads l join store.runs r using (run_key) join store.configurations c on c.configuration = l.configuration
    left join limits using (run_key)
    where searched and step = 0
), of_server as (
    select pool, percentile_cont(0.5) within group (order by sustained_per_s) filter (where limited_by = 'server') as median
    from found group by pool having 2 * count(*) filter (where limited_by = 'server') > count(*)
)
select
    run_key, pool, since_due_ms, server_cpu_us, server_busy, client_busy, client_cores, p99_ms, limited_by,
    sustained_per_s,  -- The highest rate that was kept up, whatever the limit: the capacity is at least this. 0 if none was.
    max_p99_ms,  -- The bound on the 99th percentile, if the search had one.
    estimated_per_s,  -- An estimate, not a measurement: server_cores over the server's CPU time for a handshake. It ignores max_p99_ms.
    -- The client gives out first when the server is at its fastest. Leaving those runs out would keep only the slow ones.
    case
        when median is not null and (limited_by = 'server' or sustained_per_s > median) then sustained_per_s
    end as capacity_per_s  -- sustained_per_s, if the run counts in its pool's capacity.
from found left join of_server using (pool);

-- A row per pool of searches for the capacity: medians over its valid runs, each at its best step.
create view capacity as
with pooled as (
    select
        pool,
        max(max_p99_ms) as max_p99_ms,
        count(*) as runs,
        count(*) filter (where limited_by = 'server') as server_runs,
        mode() within group (order by limited_by) filter (where limited_by <> 'server') as other_limit,
        array_agg(capacity_per_s order by capacity_per_s) as own,
        percentile_cont(0.5) within group (order by sustained_per_s) as sustained_per_s,
        array_agg(estimated_per_s order by estimated_per_s) as estimates,
        percentile_cont(0.5) within group (order by server_cpu_us) as server_cpu_us,
        percentile_cont(0.5) within group (order by server_busy) as server_busy,
        percentile_cont(0.5) within group (order by client_busy) as client_busy,
        min(client_cores) as client_cores,
        percentile_disc(0.5) within group (order by since_due_ms) as since_due_ms,
        percentile_disc(0.5) within group (order by p99_ms) as p99_ms
    from store.searches
    group by pool
)
select
    {key},
    runs,  -- How many searches this rests on.
    max_p99_ms,
    case when 2 * server_runs > runs then 'server' else other_limit end as limited_by,  -- server if that was the limit in more than half of the runs; else client, link, tap or unknown.
    server_runs,  -- In how many runs the server was the limit.
    store.median(own) as capacity_per_s,  -- The highest rate at which the server kept up, over those runs and any that held more than their median; NULL unless it was the limit.
    store.ci_low(own) as capacity_ci_low_per_s,  -- Lower end of the median's 95 % interval; NULL below six such runs.
    store.ci_high(own) as capacity_ci_high_per_s,  -- Upper end of the median's 95 % interval; NULL below six such runs.
    store.median(own) / server_cores as capacity_per_core,  -- capacity_per_s over server_cores.
    sustained_per_s,
    store.median(estimates) as estimated_per_s,
    store.ci_low(estimates) as estimated_ci_low_per_s,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(estimates) as estimated_ci_high_per_s,  -- Upper end of the median's 95 % interval; NULL below six runs.
    server_cpu_us, server_busy, client_busy, client_cores, since_due_ms,
    p99_ms as since_due_p99_ms,
    group_name, classical_fallback, conditions, pool
from pooled
join store.pool_facts using (pool)
join store.configurations using (configuration);
