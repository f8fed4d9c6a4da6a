-- The summaries of the runs that count in `latency`.
create view store.counted as
select
    s.*, r.run, r.configuration, r.round, r.started_at, r.stamps, r.emulator, r.negotiation,
    r.measured_ns, r.overlap, r.imported_from, r.conditions, r.pool,
    r.brief ->> 'replaces' as replaces, (r.brief #>> '{turns,group}')::uuid as turn_group,
    coalesce(s.flight_round_trips, s.timed_round_trips) as trips,  -- The run's round trips; a timeout ranks as infinite.
    (r.brief ->> 'position')::integer as position,  -- The configuration's place in its plan.
    r.usage, r.open_ns
from store.judged r
join store.summaries s using (run_key)
where r.valid and not r.profiled and not r.under_load;

-- The sets of runs that `latency` pools.
create view store.pools as
select array_agg(run_key order by run_key) as run_keys from store.counted group by pool;

-- A row per valid, unprofiled run without load, and without its warm-up: the replicates behind `latency`. Times, bytes and
-- packets are the run's medians.
create view run_latency as
select
    run, {key}, round, started_at, handshakes, failures, timeouts,
    ch_to_sh_ms, sh_to_fin_ms, total_ms, client_ms, first_byte_ms, last_byte_ms,
    store.ratio(ch_to_sh_sum_ns, handshakes * 1e6) as ch_to_sh_mean_ms,  -- The mean of ch_to_sh over complete handshakes.
    store.ratio(total_sum_ns - ch_to_sh_sum_ns, handshakes * 1e6) as sh_to_fin_mean_ms,  -- The mean of sh_to_fin over complete handshakes.
    store.ratio(total_sum_ns, handshakes * 1e6) as total_mean_ms,  -- The mean total over complete handshakes.
    store.ratio(measured_ns, 1e9) as measured_s,
    store.ratio(handshakes * 1e9, open_ns) as handshakes_per_s,  -- Complete handshakes over the time of all connections: the rate of one after another. NULL with a program as the client.
    client_bytes, server_bytes, client_tls_bytes, server_tls_bytes, client_packets, server_packets, ch_packets,
    server_pushes, group_name, stamps, emulator, connect_ms,
    case when total_ms < 'Infinity' and trips < 'Infinity' then trips::integer end as round_trips,  -- The median of the handshakes' round trips; NULL where it is unknown.
    classical_fallback, conditions, pool, turn_group, replaces,
    store.cpu_us(usage -> 'client') as client_cpu_us,  -- The client's CPU microseconds for one handshake, warm-up included; NULL for a program.
    store.cpu_us(usage -> 'server') as server_cpu_us,  -- The server's CPU microseconds for one handshake, warm-up included.
    amplification_waits, window_waits,
    store.ratio(handshakes * 1e9, client_sum_ns) as connections_per_s,  -- The rate of a client that does not wait for the close, as s_time: one over the mean of client_ns. NULL where a connection failed.
    {later}, ttfb_ms, ttlb_ms
from store.counted
join store.configurations using (configuration);

-- A row per pool, over its valid, unprofiled runs without load, and without their warm-up. Times, bytes and packets are
-- the median of the runs' medians. In every percentile a timeout ranks as infinite. A configuration has
-- several pools if its runs' conditions differ.
create view latency as
with pooled as (
    select
        pool, configuration, conditions, stamps, emulator,
        array_agg(run_key order by run_key) as run_keys,
        sum(handshakes)::bigint as handshakes,
        sum(failures)::bigint as failures,
        sum(timeouts)::bigint as timeouts,
        array_agg(ch_to_sh_ms order by ch_to_sh_ms) as ch_to_sh,
        array_agg(sh_to_fin_ms order by sh_to_fin_ms) as sh_to_fin,
        array_agg(total_ms order by total_ms) as total,
        -- A pool has the client's times only if all its runs with a complete handshake do.
        case when every(client_ms is not null or handshakes = 0) then array_agg(client_ms order by client_ms) end as client,
        case when every(ttfb_ms is not null or handshakes = 0) then array_agg(ttfb_ms order by ttfb_ms) end as ttfb,
        case when every(ttlb_ms is not null or handshakes = 0) then array_agg(ttlb_ms order by ttlb_ms) end as ttlb,
        min(started_at) as started_at,
        array_agg(first_byte_ms order by first_byte_ms) as first_byte,
        array_agg(last_byte_ms order by last_byte_ms) as last_byte,
        array_agg(connect_ms order by connect_ms) as connect,
        case when 2 * count(trips) >= count(*) then percentile_disc(0.5) within group (order by trips) end as trips,
        percentile_disc(0.5) within group (order by client_bytes) as client_bytes,
        percentile_disc(0.5) within group (order by server_bytes) as server_bytes,
        percentile_disc(0.5) within group (order by client_tls_bytes) as client_tls_bytes,
        percentile_disc(0.5) within group (order by server_tls_bytes) as server_tls_bytes,
        percentile_disc(0.5) within group (order by client_packets) as client_packets,
        percentile_disc(0.5) within group (order by server_packets) as server_packets,
        percentile_disc(0.5) within group (order by ch_packets) as ch_packets,
        percentile_disc(0.5) within group (order by server_pushes) as server_pushes,
        percentile_disc(0.5) within group (order by amplification_waits) as amplification_waits,
        percentile_disc(0.5) within group (order by window_waits) as window_waits,
        case when every(open_ns is not null) then sum(open_ns) end as open_ns,
        case when every(client_sum_ns is not null) then sum(client_sum_ns) end as client_sum_ns,
        sum(ch_to_sh_sum_ns) as ch_to_sh_sum_ns,
        sum(total_sum_ns) as total_sum_ns,
        sum(retransmissions_sum) as retransmissions_sum,
        sum(client_retransmissions_sum) as client_retransmissions_sum,
        sum(server_retransmissions_sum) as server_retransmissions_sum,
        string_agg(distinct negotiation collate "C", ':') collate "default" as negotiation,
        string_agg(distinct group_name collate "C", ':') collate "default" as group_name,
        bool_or(classical_fallback) as classical_fallback,
        bool_or(imported_from is not null) as imported
    from store.counted
    group by pool, configuration, conditions, stamps, emulator
)
select
    {key},
    cardinality(run_keys) as runs,  -- How many runs this rests on.
    handshakes, failures, client_bytes, server_bytes,
    store.median(ch_to_sh) as ch_to_sh_ms,
    store.ci_low(ch_to_sh) as ch_to_sh_ci_low_ms,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(ch_to_sh) as ch_to_sh_ci_high_ms,  -- Upper end of the median's 95 % interval; NULL below six runs.
    store.median(sh_to_fin) as sh_to_fin_ms,
    store.ci_low(sh_to_fin) as sh_to_fin_ci_low_ms,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(sh_to_fin) as sh_to_fin_ci_high_ms,  -- Upper end of the median's 95 % interval; NULL below six runs.
    store.median(total) as total_ms,
    store.ci_low(total) as total_ci_low_ms,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(total) as total_ci_high_ms,  -- Upper end of the median's 95 % interval; NULL below six runs.
    store.median(client) as client_ms,
    store.ci_low(client) as client_ci_low_ms,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(client) as client_ci_high_ms,  -- Upper end of the median's 95 % interval; NULL below six runs.
    tail[1][1][1] as total_p95_ms,  -- The 95th percentile over all handshakes; NULL below 59.
    case when client is not null then tail[2][1][1] end as client_p95_ms,  -- The 95th percentile over all handshakes; NULL below 59.
    store.ratio(handshakes * 1e9, open_ns) as handshakes_per_s,
    case when store.median(total) < 'Infinity' and trips < 'Infinity' then
        trips::integer
    end as round_trips,  -- How often the median handshake waited for the peer; NULL where most runs cannot tell.
    timeouts,
    store.median(first_byte) as first_byte_ms,
    store.ci_low(first_byte) as first_byte_ci_low_ms,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(first_byte) as first_byte_ci_high_ms,  -- Upper end of the median's 95 % interval; NULL below six runs.
    store.median(last_byte) as last_byte_ms,
    store.ci_low(last_byte) as last_byte_ci_low_ms,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(last_byte) as last_byte_ci_high_ms,  -- Upper end of the median's 95 % interval; NULL below six runs.
    tail[5][1][1] as first_byte_p95_ms,  -- The 95th percentile over all handshakes; NULL below 59.
    tail[6][1][1] as last_byte_p95_ms,  -- The 95th percentile over all handshakes; NULL below 59.
    store.ratio(ch_to_sh_sum_ns, handshakes * 1e6) as ch_to_sh_mean_ms,
    store.ratio(total_sum_ns - ch_to_sh_sum_ns, handshakes * 1e6) as sh_to_fin_mean_ms,
    store.ratio(total_sum_ns, handshakes * 1e6) as total_mean_ms,
    client_tls_bytes, server_tls_bytes, client_packets, server_packets, ch_packets, server_pushes,
    store.ratio(retransmissions_sum, handshakes) as retransmissions_per_handshake,  -- Repeats that the tap saw, per complete handshake.
    store.ratio(client_retransmissions_sum, handshakes) as client_retransmissions_per_handshake,  -- By the client's TCP, per complete handshake.
    store.ratio(server_retransmissions_sum, handshakes) as server_retransmissions_per_handshake,  -- By the server's TCP, per complete handshake.
    negotiation, group_name, classical_fallback,
    k.level as kem_level,  -- The NIST level of the group that was negotiated.
    s.level as sig_level,  -- The NIST level of sig.
    case when k.level + s.level is not null then least(k.level, s.level) end as level,  -- The lower of kem_level and sig_level.
    k.broken or s.broken as broken,  -- An attack on the key agreement or the signature is known.
    stamps, emulator,
    store.ms(link_rtt_ns) as link_rtt_ms,  -- The link's planned round-trip delay.
    link_loss_percent, link_rate_bps,
    imported,  -- It was made from captures that pqtap did not take.
    store.median(connect) as connect_ms,
    store.ci_low(connect) as connect_ci_low_ms,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(connect) as connect_ci_high_ms,  -- Upper end of the median's 95 % interval; NULL below six runs.
    conditions, pool,
    case when trips < 'Infinity' then amplification_waits end as amplification_waits,
    case when trips < 'Infinity' then window_waits end as window_waits,
    store.ratio(handshakes * 1e9, client_sum_ns) as connections_per_s,
    {later},
    store.median(ttfb) as ttfb_ms,
    store.ci_low(ttfb) as ttfb_ci_low_ms,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(ttfb) as ttfb_ci_high_ms,  -- Upper end of the median's 95 % interval; NULL below six runs.
    store.median(ttlb) as ttlb_ms,
    store.ci_low(ttlb) as ttlb_ci_low_ms,  -- Lower end of the median's 95 % interval; NULL below six runs.
    store.ci_high(ttlb) as ttlb_ci_high_ms,  -- Upper end of the median's 95 % interval; NULL below six runs.
    started_at,  -- When the first of its runs began.
    tail[1][1][2] as total_p95_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    tail[1][1][3] as total_p95_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    tail[1][2][1] as total_p99_ms,  -- The 99th percentile over all handshakes; NULL below 299.
    tail[1][2][2] as total_p99_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    tail[1][2][3] as total_p99_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    case when client is not null then tail[2][1][2] end as client_p95_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    case when client is not null then tail[2][1][3] end as client_p95_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    case when client is not null then tail[2][2][1] end as client_p99_ms,  -- The 99th percentile over all handshakes; NULL below 299.
    case when client is not null then tail[2][2][2] end as client_p99_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    case when client is not null then tail[2][2][3] end as client_p99_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    case when ttfb is not null then tail[3][1][1] end as ttfb_p95_ms,  -- The 95th percentile over all handshakes; NULL below 59.
    case when ttfb is not null then tail[3][1][2] end as ttfb_p95_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    case when ttfb is not null then tail[3][1][3] end as ttfb_p95_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    case when ttfb is not null then tail[3][2][1] end as ttfb_p99_ms,  -- The 99th percentile over all handshakes; NULL below 299.
    case when ttfb is not null then tail[3][2][2] end as ttfb_p99_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    case when ttfb is not null then tail[3][2][3] end as ttfb_p99_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    case when ttlb is not null then tail[4][1][1] end as ttlb_p95_ms,  -- The 95th percentile over all handshakes; NULL below 59.
    case when ttlb is not null then tail[4][1][2] end as ttlb_p95_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    case when ttlb is not null then tail[4][1][3] end as ttlb_p95_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    case when ttlb is not null then tail[4][2][1] end as ttlb_p99_ms,  -- The 99th percentile over all handshakes; NULL below 299.
    case when ttlb is not null then tail[4][2][2] end as ttlb_p99_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    case when ttlb is not null then tail[4][2][3] end as ttlb_p99_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    tail[5][1][2] as first_byte_p95_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    tail[5][1][3] as first_byte_p95_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    tail[6][1][2] as last_byte_p95_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six runs.
    tail[6][1][3] as last_byte_p95_ci_high_ms  -- Upper end; Infinity if the runs do not bound it.
from pooled
join store.configurations c using (configuration)
-- Where no handshake completed, kem stands in for the group, unless the plan was to fall back from it.
left join store.algorithms k
    on (k.name, k.kind) = (coalesce(group_name, case when classical_fallback is not true then c.kem end), 'kem')
left join store.algorithms s on (s.name, s.kind) = (c.sig, 'sig')
cross join lateral (
    -- `offset 0` makes the planner evaluate this once for a row, not once for each column.
    select coalesce(
        (select t.ms from store.tails t where t.run_keys = pooled.run_keys), store.tails_ms(pooled.run_keys)
    ) as tail offset 0
) as tails;
