-- What is stored of each run, and what is comparable. Like the views, these are replaced whenever their text changes.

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
        case when every(has_tap) then store.ms(percentile_cont(0.5) within group (order by store.ranked(status, ch_to_sh_ns))) end,
        case when every(has_tap) then store.ms(percentile_cont(0.5) within group (order by store.ranked(status, sh_to_fin_ns))) end,
        case when every(has_tap) then store.ms(percentile_cont(0.5) within group (order by store.ranked(status, total_ns))) end,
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
            or (not has_client and case
                when bool_or(classical_fallback) then true when every(classical_fallback is not null) then false
            end),
        percentile_disc(0.5) within group (order by amplification_waits) filter (where complete),
        percentile_disc(0.5) within group (order by window_waits) filter (where complete),
        case when every(complete and client_ns is not null) then sum(client_ns) end,
        case when (has_client and has_page and not bool_or(complete)) or count(ttfb_ns) > 0 then
            store.ms(percentile_cont(0.5) within group (order by store.ranked(status, ttfb_ns))) end,
        case when (has_client and has_page and not bool_or(complete)) or count(ttlb_ns) > 0 then
            store.ms(percentile_cont(0.5) within group (order by store.ranked(status, ttlb_ns))) end
    from
        (select *, status = 'complete' as complete from store.handshakes) as h,
        (
            select not coalesce(jsonb_typeof(manifest -> 'running') = 'object' and manifest ->> 'capture' is null, false)
            from store.runs r where r.run_key = key
        ) as run (has_tap)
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

-- A JSON list of texts, with commas between them; NULL if it has none.
create or replace function store.listed(texts jsonb) returns text
language sql immutable parallel safe
return (select string_agg(item, ', ') from jsonb_array_elements_text(texts) as item);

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
        'overlap', case when manifest ->> 'kind' = 'handshakes' then
            case manifest #>> '{settings,overlap}' when 'auto' then 'auto' else manifest ->> 'overlap' end end,
        'method', case when manifest #>> '{settings,interleave}' = 'true' then 'turns' end,
        'peer address', manifest #>> '{running,address}',
        'peer software', manifest #>> '{running,software}',
        'peer chain', store.listed(manifest #> '{running,certificates}'),
        'peer choice', manifest #>> '{running,choice}',
        'keep_awake', nullif(manifest #>> '{settings,keep_awake}', 'false')
    ) || (
        select coalesce(jsonb_object_agg(name || ' version', version), '{}')
        from jsonb_each_text(manifest -> 'versions') as library (name, version)
    ) || (
        -- As all that start with "peer", these divide a pool, and still let configurations be compared.
        select coalesce(jsonb_object_agg(
            'peer model ' || name, format('%s and %s bytes, %s ns', public_key_bytes, output_bytes, array_to_string(times_ns, ' and '))
        ), '{}')
        from jsonb_to_recordset(manifest -> 'models') as model (name text, public_key_bytes integer, output_bytes integer, times_ns bigint[])
    )
);

-- Those that a pool must share with its baseline: all that a rule of store.baseline_rules does not call loose.
create or replace function store.strict(conditions jsonb, loose text) returns jsonb
language sql immutable strict parallel safe
return (select coalesce(jsonb_object_agg(key, value), '{}') from jsonb_each(conditions) where key !~ loose);

-- Whether a condition that both recorded differs.
create or replace function store.conflict(one jsonb, other jsonb) returns boolean
language sql immutable parallel safe
return one || other <> other || one;

-- The conditions that may differ between scenarios, since any factor may.
create or replace function store.loosest() returns text
language sql stable parallel safe
return (select string_agg(distinct loose, '|') from store.baseline_rules);

-- Whether the apparatus spoiled a run, which then says nothing of its configuration.
create or replace function store.is_spoiled(checks jsonb) returns boolean
language sql immutable parallel safe
return coalesce('fail' in (checks #>> '{drops,result}', checks #>> '{continuity,result}'), false);

-- A side's CPU microseconds for one handshake, from its entry in a run's `usage`.
create or replace function store.cpu_us(usage jsonb) returns double precision
language sql immutable parallel safe
return store.ratio(
    (usage ->> 'cpu_user_ns')::bigint + (usage ->> 'cpu_system_ns')::bigint, (usage ->> 'handshakes')::bigint * 1e3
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
language plpgsql as $$  -- The factors' columns come later, which `sql` would refuse.
begin
    update store.runs set (conditions, pool) = (
        select known, left(encode(sha256(convert_to(configuration::text || known::text, 'UTF8')), 'hex'), 32)::uuid
        from store.conditions(manifest) as known
    )
    where run_key = any (keys);

    update store.configurations c set scts = known.scts
    from (
        select configuration, coalesce(factors ->> 'scts', case when certificates = 'web' and not open_ended then 'issuer' end) as scts
        from store.configurations where configuration in (select configuration from store.runs where run_key = any (keys))
    ) as known
    where c.configuration = known.configuration and c.scts is distinct from known.scts;

    -- Unless it was stated, the client's window is the one that was read back. QUIC's libraries have their own.
    update store.configurations c set client_initcwnd = known.segments
    from (
        select configuration, min(coalesce(
            factors ->> 'client_initcwnd', manifest #>> '{hosts,client,initcwnd}',
            case when transport = 'tcp' and not open_ended then initcwnd::text end
        )::integer) as segments
        from store.runs join store.configurations using (configuration)
        where run_key = any (keys) and client_initcwnd is null group by configuration
    ) as known
    where c.configuration = known.configuration and known.segments is not null;

    -- A run whose peer crashed read nothing back. Its client had the window of the same client in other runs.
    if exists (
        select from store.runs join store.configurations using (configuration) where run_key = any (keys) and transport = 'quic'
    ) then
        update store.configurations c set client_initcwnd = other.client_initcwnd
        from store.configurations other
        where c.client_initcwnd is null and c.transport = 'quic' and not c.open_ended
            and (c.campaign, c.stack, c.client_peer, c.transport, c.initcwnd)
                = (other.campaign, other.stack, other.client_peer, other.transport, other.initcwnd)
            and other.client_initcwnd is not null and not other.factors ? 'client_initcwnd';
    end if;

    update store.summaries s set timed_round_trips = store.timed_round_trips(total_ms, link_rtt_ns, manifest)
    from store.runs r join store.configurations using (configuration)
    where r.run_key = s.run_key and s.run_key = any (keys)
        and connect_ms is null and flight_round_trips is null
        and link_jitter_ns = 0 and link_rate_bps is null and not link_loses;
end
$$;
