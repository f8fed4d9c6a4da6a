-- Statistics for the views, and what is comparable. Like them, these are replaced whenever their text changes.

-- The largest k such that the k-th smallest and the k-th largest of n values enclose the median with
-- 95 % confidence. NULL below six values.
create or replace function store.interval_rank(n integer) returns integer
language plpgsql immutable strict parallel safe as $$
declare
    k integer := 0;
    tail numeric := 0;
    ways numeric := 1;
    allowed numeric := 0.025 * 2::numeric ^ n;
begin
    while tail + ways <= allowed loop
        tail := tail + ways;
        ways := div(ways * (n - k), k + 1);
        k := k + 1;
    end loop;
    return nullif(k, 0);
end $$;

-- These take a sorted array, with any NULLs at its end.
create or replace function store.known(sorted double precision[]) returns integer
language sql immutable parallel safe
return cardinality(array_remove(sorted, null));

create or replace function store.median(sorted double precision[]) returns double precision
language sql immutable parallel safe
return (sorted[(store.known(sorted) + 1) / 2] + sorted[store.known(sorted) / 2 + 1]) / 2;

create or replace function store.ci_low(sorted double precision[]) returns double precision
language sql immutable parallel safe
return sorted[store.interval_rank(store.known(sorted))];

create or replace function store.ci_high(sorted double precision[]) returns double precision
language sql immutable parallel safe
return sorted[store.known(sorted) + 1 - store.interval_rank(store.known(sorted))];

-- How a handshake's time ranks in a percentile: a timeout as infinite, another failure not at all.
create or replace function store.ranked(status text, ns bigint) returns double precision
language sql immutable parallel safe
return case status when 'complete' then ns::double precision when 'timeout' then 'Infinity' end;

-- A percentile of ranked times, in milliseconds. Between two infinities, percentile_cont gives NaN.
create or replace function store.ms(ns double precision) returns double precision
language sql immutable parallel safe
return case when ns = 'NaN' then 'Infinity' else ns / 1e6 end;

-- Sums are divided as numerics, so that the order of loading cannot change a last digit.
create or replace function store.ratio(part numeric, whole numeric) returns double precision
language sql immutable parallel safe
return part / nullif(whole, 0);

-- 59 is the fewest handshakes of which the slowest lies above the 95th percentile with 95 % confidence.
create or replace function store.p95_ms(keys integer[]) returns double precision[]
language sql stable parallel safe
return (
    select array[
        case when count(total) >= 59 then store.ms(percentile_disc(0.95) within group (order by total)) end,
        case when count(client) >= 59 then store.ms(percentile_disc(0.95) within group (order by client)) end,
        case when count(first) >= 59 then store.ms(percentile_disc(0.95) within group (order by first)) end,
        case when count(last) >= 59 then store.ms(percentile_disc(0.95) within group (order by last)) end
    ]
    from (
        select
            store.ranked(h.status, h.total_ns) as total,
            case when s.client_ms is not null then store.ranked(h.status, h.client_ns) end as client,
            case when s.first_byte_ms is not null then store.ranked(h.status, h.first_byte_ns) end as first,
            case when s.last_byte_ms is not null then store.ranked(h.status, h.last_byte_ns) end as last
        from store.handshakes h join store.summaries s using (run_key)
        where h.run_key = any (keys) and s.run_key = any (keys) and not h.warmup
    ) as times
);

-- Percentiles over all connections of some runs under load, where any failure ranks as infinite. Each needs so many
-- that the slowest lies above it with 95 % confidence.
create or replace function store.load_times(keys integer[])
returns table (since_due_ms double precision[], ch_to_sh_ms double precision[], since_due_mean_ms double precision)
language sql stable parallel safe as $$
    select
        (percentile_disc(shares) within group (order by since_due))[:known],
        (percentile_disc(shares) within group (order by ch_to_sh))[:known],
        store.ratio(sum(since_due_ns) filter (where complete), count(*) filter (where complete) * 1e6)
    from (
        select
            since_due_ns, complete, array[0.5, 0.9, 0.95, 0.99]::double precision[] as shares,
            width_bucket(count(*) over (), array[1, 29, 59, 299]::bigint[]) as known,
            case when complete then since_due_ns::double precision / 1e6 else 'Infinity' end as since_due,
            case when complete then ch_to_sh_ns::double precision / 1e6 else 'Infinity' end as ch_to_sh
        from (select *, status = 'complete' as complete from store.handshakes) as h
        where run_key = any (keys) and not warmup
    ) as times
    group by shares, known
$$;

-- Writes a run's row of store.summaries. Timeouts alone make no value of a time that the run does not
-- measure: the client's in an import or from a program, the response's without a page. Round trips need a count
-- in half of the complete handshakes.
create or replace procedure store.summarize(key integer, has_client boolean, has_page boolean)
language sql as $$
    insert into store.summaries
    select
        key,
        count(*) filter (where complete),
        count(*) filter (where not complete),
        count(*) filter (where status = 'timeout'),
        string_agg(distinct group_name collate "C", ':') filter (where complete),
        store.ms(percentile_cont(0.5) within group (order by store.ranked(status, ch_to_sh_ns))),
        store.ms(percentile_cont(0.5) within group (order by store.ranked(status, sh_to_fin_ns))),
        store.ms(percentile_cont(0.5) within group (order by store.ranked(status, total_ns))),
        case when (has_client and not bool_or(complete)) or count(client_ns) > 0 then
            store.ms(percentile_cont(0.5) within group (order by store.ranked(status, client_ns))) end,
        case when (has_page and not bool_or(complete)) or count(first_byte_ns) > 0 then
            store.ms(percentile_cont(0.5) within group (order by store.ranked(status, first_byte_ns))) end,
        case when has_page or count(last_byte_ns) > 0 then
            store.ms(percentile_cont(0.5) within group (order by store.ranked(status, last_byte_ns))) end,
        percentile_disc(0.5) within group (order by client_bytes) filter (where complete),
        percentile_disc(0.5) within group (order by server_bytes) filter (where complete),
        percentile_disc(0.5) within group (order by client_tls_bytes) filter (where complete),
        percentile_disc(0.5) within group (order by server_tls_bytes) filter (where complete),
        percentile_disc(0.5) within group (order by client_packets) filter (where complete),
        percentile_disc(0.5) within group (order by server_packets) filter (where complete),
        percentile_disc(0.5) within group (order by ch_packets) filter (where complete),
        percentile_disc(0.5) within group (order by server_pushes) filter (where complete),
        sum(ch_to_sh_ns) filter (where complete),
        sum(total_ns) filter (where complete),
        sum(retransmissions) filter (where complete),
        sum(client_retransmissions) filter (where complete),
        sum(server_retransmissions) filter (where complete),
        case when count(connect_ns) + count(t_start_ns) > 0 then
            store.ms(percentile_cont(0.5) within group (order by store.ranked(status, connect_ns))) end,
        case when 2 * count(round_trips) filter (where complete) >= count(*) filter (where complete) then
            percentile_disc(0.5) within group (order by store.ranked(status, round_trips)) end,
        null,
        (select r.classical_fallback from store.runs r where r.run_key = key)
            or (not has_client and bool_or(classical_fallback) filter (where complete)),
        percentile_disc(0.5) within group (order by amplification_waits) filter (where complete),
        percentile_disc(0.5) within group (order by window_waits) filter (where complete),
        case when every(complete and client_ns is not null) then sum(client_ns) end
    from (select *, status = 'complete' as complete from store.handshakes) as h
    where run_key = key and not warmup
$$;

-- A fact of the hosts: its value if they agree, or else each role's.
create or replace function store.of_hosts(hosts jsonb, fact text) returns text
language sql immutable parallel safe
return (
    select case count(distinct facts ->> fact)
        when 1 then min(facts ->> fact)
        else string_agg(role || ' ' || (facts ->> fact), ', ' order by role collate "C")
    end
    from jsonb_each(hosts) as host (role, facts)
);

-- The one definition of what, besides the configuration, makes runs comparable. What is NULL is left out,
-- so a new setting changes no stored run's pool if it is NULL at the value that those runs had.
create or replace function store.conditions(manifest jsonb) returns jsonb
language sql stable parallel safe
return jsonb_strip_nulls(
    jsonb_build_object(
        'stamps', manifest #>> '{capture,stamps}',
        'capture_backend', manifest #>> '{capture,backend}',
        'emulator', manifest #>> '{emulation,emulator}',
        'kernel', store.of_hosts(manifest -> 'hosts', 'kernel'),
        'cpu', store.of_hosts(manifest -> 'hosts', 'cpu'),
        'overlap', case when manifest ->> 'kind' = 'handshakes' then manifest ->> 'overlap' end,
        'method', case when manifest #>> '{settings,interleave}' = 'true' then 'turns' end,
        'keep_awake', nullif(manifest #>> '{settings,keep_awake}', 'false')
    ) || (
        select coalesce(jsonb_object_agg(name || ' version', version), '{}')
        from jsonb_each_text(manifest -> 'versions') as library (name, version)
    )
);

-- Whole round-trip times in a median, where that count is sure. One is. More are, if without the last of
-- them there remains half as much again as both endpoints computed for.
create or replace function store.timed_round_trips(total_ms double precision, rtt_ns bigint, manifest jsonb)
returns integer
language sql immutable parallel safe
return (
    select trips::integer
    from
        floor(nullif(total_ms, 'Infinity') * 1e6 / nullif(rtt_ns, 0)) as trips,
        greatest(rtt_ns, (manifest #>> '{emulation,rtt_ns}')::bigint) as real_rtt_ns,
        (
            select case when count(ns) = 2 then sum(ns) end as cpu_ns
            from
                jsonb_each(manifest -> 'usage') as usage (side, facts),
                jsonb_to_record(facts) as (handshakes bigint, cpu_user_ns bigint, cpu_system_ns bigint),
                store.ratio(cpu_user_ns + cpu_system_ns, handshakes) as ns
        ) as computed
    where trips = 1 or (trips > 1 and total_ms * 1e6 - (trips - 1) * real_rtt_ns > 1.5 * cpu_ns)
);

-- Stores what follows from the manifests: for a run when it is loaded, and for all runs at each upgrade.
create or replace procedure store.derive(keys integer[])
language sql as $$
    update store.runs set (conditions, pool) = (
        select found, left(encode(sha256(convert_to(configuration::text || found::text, 'UTF8')), 'hex'), 32)::uuid
        from store.conditions(manifest) as found
    )
    where run_key = any (keys);

    update store.summaries s set timed_round_trips = store.timed_round_trips(total_ms, link_rtt_ns, manifest)
    from store.runs r join store.configurations using (configuration)
    where r.run_key = s.run_key and s.run_key = any (keys)
        and connect_ms is null and flight_round_trips is null
        and link_jitter_ns = 0 and link_rate_bps is null and not link_loses;
$$;
