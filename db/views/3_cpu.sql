-- Each side's CPU time as its process reports it, over valid, unprofiled runs without load, warm-up included.
-- Times are the median over runs.
create view cpu as
with sides as (
    select
        pool,
        side,
        count(*) as runs,
        percentile_cont(0.5) within group (order by store.ratio(cpu_user_ns + cpu_system_ns, handshakes * 1e3)) as cpu_us,
        percentile_cont(0.5) within group (order by store.ratio(cpu_user_ns, handshakes * 1e3)) as user_us,
        percentile_cont(0.5) within group (order by store.ratio(cpu_system_ns, handshakes * 1e3)) as system_us,
        max(peak_rss_bytes) as peak_rss_bytes
    from
        store.judged,
        jsonb_each(usage) as each_side (side, facts),
        jsonb_to_record(facts) as (handshakes bigint, cpu_user_ns bigint, cpu_system_ns bigint, peak_rss_bytes bigint)
    where valid and not profiled and not under_load
    group by pool, side
)
select
    {key}, side,
    runs,  -- How many runs this rests on.
    cpu_us as cpu_us_per_handshake,  -- CPU microseconds for one handshake; NULL for a program as the client.
    user_us as user_us_per_handshake,  -- Those in user space.
    system_us as system_us_per_handshake,  -- Those in the kernel.
    peak_rss_bytes,  -- The most memory that the process held in any run.
    group_name, classical_fallback, conditions, pool
from sides
join store.pool_facts using (pool)
join store.configurations using (configuration);

-- The recordings of valid runs. Those that saw different things are never pooled.
create view store.recordings as
select
    w.*, r.configuration,
    count(*) over alike as runs,
    sum(w.handshakes) over alike as pool_handshakes,  -- The handshakes of all recordings that are pooled with this one.
    every(w.cpu_ns is not null and w.handshakes is not null) over alike as timed,  -- All of those know their time and handshakes.
    case  -- By time where all know it, else equally.
        when every(coalesce(w.cpu_ns, 0) > 0) over alike then w.cpu_ns::numeric / nullif(sum(w.cpu_ns) over alike, 0)
        else 1.0 / count(*) over alike
    end as weight,  -- This recording's part of those that are pooled with it.
    r.pool
from store.cpu_windows w
join store.judged r using (run_key)
where r.valid
window alike as (partition by r.pool, r.configuration, w.side, w.scope, w.user_only);

-- What perf counted for each side, over valid, profiled runs.
create view cpu_profile as
with sides as (
    select
        w.pool, side, scope, user_only,
        count(*) as runs,
        sum(w.handshakes)::bigint as handshakes,
        case when every(timed) then store.ratio(sum(cpu_ns), sum(w.handshakes) * 1e3) end as cpu_us,
        store.ratio(sum(cycles) filter (where w.handshakes > 0), sum(w.handshakes) filter (where cycles is not null)) as cycles,
        store.ratio(
            sum(instructions) filter (where w.handshakes > 0), sum(w.handshakes) filter (where instructions is not null)
        ) as instructions,
        case when every(open_ns is not null) then store.ratio(sum(s.handshakes) * 1e9, sum(open_ns)) end as rate,
        percentile_disc(0.5) within group (order by client_packets) as client_packets,
        percentile_disc(0.5) within group (order by server_packets) as server_packets
    from store.recordings w
    join store.runs r using (run_key)
    left join store.summaries s using (run_key)
    group by w.pool, side, scope, user_only
)
select
    {key}, side, scope, user_only,
    runs,  -- How many runs this rests on.
    handshakes,  -- Handshakes inside the recorded windows.
    cpu_us as cpu_us_per_handshake,
    cycles as cycles_per_handshake,  -- CPU cycles for one handshake, where there are hardware counters.
    instructions as instructions_per_handshake,  -- Instructions for one handshake, where there are hardware counters.
    rate as handshakes_per_s,
    client_packets, server_packets,
    group_name, classical_fallback, conditions, pool
from sides
join store.pool_facts using (pool)
join store.configurations using (configuration);

-- The parts of each side's CPU time, in all four ways of dividing it.
create view store.cpu_parts as
select
    configuration, side, scope, user_only,
    division,  -- library, operation, symbol or stack.
    library,
    part,  -- The operation, symbol or stack.
    least(sum(p.share::numeric * weight), 1)::double precision as share,
    case when every(timed) then store.ratio(sum(p.cpu_ns), max(pool_handshakes) * 1e3) end as cpu_us_per_handshake,
    sum(samples)::bigint as samples,
    pool
from (
    select 'library' as division, run_key, side, library, null as part, cpu_ns, share, samples from store.cpu_libraries
    union all
    select 'operation', run_key, side, null, operation, cpu_ns, share, samples from store.cpu_operations
    union all
    select 'symbol', run_key, side, library, symbol, cpu_ns, share, samples from store.cpu_symbols
    union all
    select 'stack', run_key, side, null, stack, cpu_ns, share, samples from store.cpu_stacks
) as p
join store.recordings using (run_key, side)
group by pool, configuration, side, scope, user_only, division, library, part;

-- Each library's part of a side's CPU time, over valid, profiled runs.
create view cpu_share as
select
    {key}, side, library, share, cpu_us_per_handshake, samples, scope, user_only,
    group_name, classical_fallback, conditions, pool
from store.cpu_parts
join store.pool_facts using (pool, configuration)
join store.configurations using (configuration)
where division = 'library';

-- Each operation's part of a side's CPU time, over valid, profiled runs.
create view operation_share as
select
    {key}, side,
    part as operation,  -- What the time was spent on, such as signing.
    share, cpu_us_per_handshake, samples, scope, user_only,
    group_name, classical_fallback, conditions, pool
from store.cpu_parts
join store.pool_facts using (pool, configuration)
join store.configurations using (configuration)
where division = 'operation';

-- Each function's part of a side's CPU time, over valid, profiled runs.
create view top_symbols as
select
    {key}, side, library, part as symbol, share, cpu_us_per_handshake, samples, scope, user_only,
    row_number() over (
        partition by pool, configuration, side, scope, user_only order by share desc, library collate "C", part collate "C"
    ) as rank,  -- 1 for the side's largest.
    group_name, classical_fallback, conditions, pool
from store.cpu_parts
join store.pool_facts using (pool, configuration)
join store.configurations using (configuration)
where division = 'symbol';

-- Each call stack's part of a side's CPU time, over valid, profiled runs: the input of a flame graph.
create view flame_stacks as
select
    {key}, side,
    part as frames,  -- The call stack, folded: outermost;...;innermost.
    share, cpu_us_per_handshake, samples, scope, user_only,
    group_name, classical_fallback, conditions, pool
from store.cpu_parts
join store.pool_facts using (pool, configuration)
join store.configurations using (configuration)
where division = 'stack';

-- What a handshake costs the server for each unit that it costs the client: an attacker's leverage.
create view asymmetry as
with costs as (
    select
        pool, 'process' as source, c.cpu_us_per_handshake as client_us, s.cpu_us_per_handshake as server_us,
        s.cpu_us_per_handshake / nullif(c.cpu_us_per_handshake, 0) as ratio, 0::bigint as runs
    from cpu c join cpu s using (pool)
    where (c.side, s.side) = ('client', 'server')
    union all
    select
        pool, 'perf', c.cpu_us_per_handshake, s.cpu_us_per_handshake,
        coalesce(
            s.cpu_us_per_handshake / nullif(c.cpu_us_per_handshake, 0),
            s.cycles_per_handshake / nullif(c.cycles_per_handshake, 0)
        ),
        c.runs
    from cpu_profile c join cpu_profile s using (pool)
    where (c.side, s.side) = ('client', 'server')
        and (c.scope, c.user_only) is not distinct from (s.scope, s.user_only)
), best as (
    select distinct on (pool) * from costs order by pool, source = 'perf', runs desc, ratio
), volumes as (
    select distinct on (pool)
        pool,
        percentile_disc(0.5) within group (order by client_bytes) as client_bytes,
        percentile_disc(0.5) within group (order by server_bytes) as server_bytes
    from store.judged join store.summaries using (run_key)
    where valid and handshakes > 0 and not under_load
    group by pool, profiled
    order by pool, profiled
)
select
    {key},
    client_us as client_cpu_us,  -- The client's CPU microseconds for one handshake.
    server_us as server_cpu_us,  -- The server's CPU microseconds for one handshake.
    ratio as cpu_ratio,  -- Server CPU over client CPU.
    source as cpu_source,  -- process (the view cpu) or, where there are only profiled runs, perf.
    client_bytes, server_bytes,
    store.ratio(server_bytes, client_bytes) as bytes_ratio,  -- Server bytes over client bytes.
    group_name, classical_fallback, conditions, pool
from volumes
join store.pool_facts using (pool)
join store.configurations using (configuration)
left join best using (pool);
