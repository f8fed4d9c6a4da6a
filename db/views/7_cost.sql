-- The runs that are invalid because their handshakes failed, or a peer did. They count against the pools whose
-- conditions they had, as far as they recorded any. A configuration's other ones have a row of their own.
create view store.failed as
select
    configuration,
    coalesce(valid.pool, (array_agg(r.pool order by started_at desc, run))[1]) as pool,
    (array_agg(r.conditions order by started_at desc, run))[1] as conditions,
    min((manifest ->> 'position')::integer) as position,
    min(started_at) as started_at,
    array[
        coalesce(sum(s.handshakes), 0), coalesce(sum(s.timeouts), 0), coalesce(sum(s.failures - s.timeouts), 0)
    ]::bigint[] as outcomes,  -- How many handshakes completed, timed out, and failed otherwise.
    bool_or(coalesce(c.load > 0, false) or manifest @> '{"settings": {"capacity": true}}') as under_load,
    valid.pool is null as wholly  -- No valid run had these conditions.
from store.judged r
join store.configurations c using (configuration)
left join store.summaries s using (run_key)
left join (
    select distinct configuration as own, pool, conditions from store.judged where valid and not profiled
) as valid on own = configuration and valid.conditions @> r.conditions
where kind = 'handshakes' and invalid_reason is not null and excluded_for is null and not profiled
    and case
        when manifest -> 'checks' ? 'outcome' then manifest #>> '{checks,outcome,result}' = 'fail'
        else coalesce(s.failures > 0 or s.handshakes = 0, true)
    end
    and not store.is_spoiled(manifest -> 'checks')
group by configuration, valid.pool;

-- Each configuration's place in its plan, and the experiment within which its label names a scenario. The control has
-- none. Releases before 0.3 did not record it, but began the labels of several experiments with their names.
create view store.scenarios as
select configuration, min((brief ->> 'position')::integer) as position, case
    when label not in ('control-a', 'control-b') then coalesce(min(brief ->> 'experiment'), case
        when split_part(label, '/', 1) in (
            'all-kem', 'all-kem-scenarios', 'all-sig', 'all-sig-scenarios', 'all-sphincs', 'capacity', 'chains',
            'doering', 'initcwnd', 'interop', 'level1', 'level1-nopush', 'level1-perf', 'level3', 'level3-nopush',
            'level3-perf', 'level5', 'level5-nopush', 'level5-perf', 'libraries', 'montenegro-delay',
            'montenegro-hqc', 'montenegro-hybrid-sig', 'montenegro-kem', 'montenegro-loss', 'montenegro-mutual',
            'montenegro-negotiation', 'montenegro-pq-sig', 'paquin', 'paquin-sig', 'quic', 'quick', 'servers',
            'size-sweep', 'standards', 'tasopoulos', 'web'
        ) then split_part(label, '/', 1) else ''
    end)
end as experiment,  -- Its name, which is empty if the campaign has only one.
coalesce(min(brief ->> 'implied'), '[]')::jsonb || case
    when factors ? 'client_initcwnd' or open_ended then '[]' else '["client_initcwnd"]'
end::jsonb as implied  -- The factors that pqtap set to suit the others.
from store.configurations join store.runs using (configuration) group by configuration, label, factors, open_ended;

-- A row per pool of `latency` that has a baseline, and per configuration that has one but failed in every run: what it
-- costs over that baseline. `pqtap compare`, the summary and the report give the same numbers.
create view cost as
with times (place, name) as (
    values (1, 'ttlb'), (2, 'last_byte'), (3, 'client'), (4, 'connect'), (5, 'total')
), by_round as (
    -- A replacement was made after its round, so it is paired only with those that took turns with it.
    select
        pool, concat(round, case when replaces is not null then coalesce(turn_group, run) end) as round,
        array[
            store.median(array_agg(ttlb_ms order by ttlb_ms)), store.median(array_agg(last_byte_ms order by last_byte_ms)),
            store.median(array_agg(client_ms order by client_ms)), store.median(array_agg(connect_ms order by connect_ms)),
            store.median(array_agg(total_ms order by total_ms))
        ] as ms
    from store.counted where round is not null group by 1, 2
), results as (
    select
        l.pool, l.configuration, l.conditions, p.position, l.started_at, group_name, classical_fallback, rounds,
        array[
            handshakes + coalesce(f.outcomes[1], 0), timeouts + coalesce(f.outcomes[2], 0),
            failures - timeouts + coalesce(f.outcomes[3], 0)
        ] as outcomes,
        array[
            [ttlb_ms, ttlb_ci_low_ms, ttlb_ci_high_ms], [last_byte_ms, last_byte_ci_low_ms, last_byte_ci_high_ms],
            [client_ms, client_ci_low_ms, client_ci_high_ms], [connect_ms, connect_ci_low_ms, connect_ci_high_ms],
            [total_ms, total_ci_low_ms, total_ci_high_ms]
        ] as ms,
        false as has_failed  -- In every run, so its conditions may be incomplete.
    from latency l
    join (select pool, min(position) as position from store.counted group by pool) as p using (pool)
    left join (select pool, jsonb_object_agg(round, ms) as rounds from by_round group by pool) as r using (pool)
    left join store.failed f using (pool)
    union all
    select pool, configuration, conditions, position, started_at, null, null, null, outcomes, null, true
    from store.failed where wholly and not under_load
), sides as materialized (
    select
        results.*, c.campaign, c.testbed, c.label, c.page_bytes, c.link_loses, c.transport, s.experiment,
        (select jsonb_object_agg(factor, columns -> factor) from store.baseline_rules) as factors
    from results join store.scenarios s using (configuration) join store.configurations c using (configuration),
        to_jsonb(c) as columns
), varying_rules as (
    select campaign, place
    from sides, store.baseline_rules group by campaign, place having count(distinct factors -> factor) > 1
), keyed as (
    -- Pools that are `alike` differ only in the rule's factor and its followers.
    select
        pool, position, started_at, has_failed, factors, rule.*, factors -> factor as value,
        jsonb_build_array(campaign, testbed, label, place, factors - factor - followers)::text as alike,
        store.strict(conditions, loose) as conditions,
        array_position(array(select jsonb_array_elements(preferred)), factors -> factor) as preference
    from sides join varying_rules using (campaign) join store.baseline_rules rule using (place)
    where factors -> factor <> 'null'
), ranked as materialized (
    select *, dense_rank() over (
        partition by alike
        order by preference, first, case jsonb_typeof(value) when 'number' then value end, value #>> '{}' collate "C"
    ) as rank
    from (select *, min(position) over (partition by alike, value) as first from keyed) as keyed
), by_rule as (
    select distinct on (own.pool, own.place)
        own.pool, base.pool as baseline_pool, own.place, own.factor,
        own.is_algorithm and base.preference is not null as is_classical
    from ranked own
    join ranked base on base.alike = own.alike and base.rank < own.rank
        and (own.has_failed or base.has_failed or own.conditions = base.conditions)
    order by
        own.pool, own.place, base.rank,
        (select count(*) from unnest(own.followers) as name where own.factors -> name <> base.factors -> name),
        base.position, store.conflict(own.conditions, base.conditions), abs(extract(epoch from own.started_at - base.started_at)), base.pool
), families as (
    select campaign, testbed, experiment, (array_agg(label order by position, pool))[1] as first
    from sides where position is not null and experiment is not null group by 1, 2, 3 having count(distinct label) > 1
), members as materialized (
    select sides.*, first, store.strict(conditions, (select store.loosest())) as strict
    from sides join families using (campaign, testbed, experiment) where position is not null
), swept as materialized (
    select campaign, testbed, label, key as factor
    from members, jsonb_each(factors) group by 1, 2, 3, 4 having count(distinct value) > 1
), by_scenario as (
    -- The first scenario is the baseline of the others: its configuration that is most like each.
    select distinct on (own.pool) own.pool, base.pool, -1, 'label', false
    from members own
    join members base using (campaign, testbed, experiment)
    cross join lateral (
        select
            count(*) filter (where is_circumstance and coalesce(a.factor, b.factor) is not null) as circumstances,
            count(*) filter (where not of_algorithms) as others, count(b.factor) as own_swept
        from jsonb_each(own.factors)
        join store.baseline_rules rule on rule.factor = key
        left join swept a on (a.campaign, a.testbed, a.label, a.factor) = (own.campaign, own.testbed, base.label, key)
        left join swept b on (b.campaign, b.testbed, b.label, b.factor) = (own.campaign, own.testbed, own.label, key)
        where value <> base.factors -> key
    ) as apart
    where base.label = own.first and own.label <> own.first and circumstances = 0
        and (own.has_failed or base.has_failed or own.strict = base.strict)
    order by
        own.pool, others, own_swept, base.position, store.conflict(own.strict, base.strict),
        abs(extract(epoch from own.started_at - base.started_at)), base.pool
), chosen as (
    select distinct on (pool) * from (table by_rule union all table by_scenario) as every
    order by pool, not is_classical, place
), measured as (
    select
        b.pool, b.configuration, b.group_name, b.classical_fallback, baseline_pool, factor,
        case when not b.has_failed then b.conditions end as conditions, a.configuration as baseline_configuration,
        time.name as measure, a.outcomes as a_outcomes, b.outcomes as b_outcomes, a_rounds, b_rounds,
        array(select unnest(a.ms[time.place:time.place])) as a_ms, array(select unnest(b.ms[time.place:time.place])) as b_ms
    from chosen
    join sides b using (pool)
    join sides a on a.pool = baseline_pool and not exists (
        select from store.baseline_rules rule where not has_cost and a.factors -> rule.factor <> b.factors -> rule.factor
    )
    cross join lateral (
        select * from times
        where case name
                when 'total' then true
                when 'connect' then a.transport <> b.transport
                when 'client' then a.transport <> b.transport or a.link_loses or b.link_loses
                    or (a.ms[5][1] is null and a.ms[3][1] is not null) or (b.ms[5][1] is null and b.ms[3][1] is not null)
                else a.page_bytes > 0 and b.page_bytes > 0
            end
            and (a.ms[place][1] is not null or a.ms[5][1] is null) and (b.ms[place][1] is not null or b.ms[5][1] is null)
        order by place limit 1
    ) as time
    cross join lateral (
        select array_agg(one) as a_rounds, array_agg(two) as b_rounds
        from jsonb_each(b.rounds) as round,
            cast(a.rounds -> round.key ->> time.place - 1 as double precision) as one,
            cast(round.value ->> time.place - 1 as double precision) as two
        where one + two is not null
    ) as pairs
)
select
    {key}, {later}, group_name, classical_fallback, conditions, pool,
    baseline_pool,  -- The pool that it is compared with.
    factor,  -- The factor in which the two differ, besides those that pqtap sets along with it; label for scenarios.
    measure,  -- The time that fits: ttlb with a page; client with loss, across transports or without a capture; else total. The tap's where the client gave none.
    100 * (c.ratio[1] - 1) as percent,  -- How much longer it takes than the baseline. NULL if either fails.
    100 * (c.ratio[2] - 1) as percent_ci_low,  -- Lower end of the 95 % interval; NULL below six runs.
    100 * (c.ratio[3] - 1) as percent_ci_high,  -- Upper end of the 95 % interval; NULL below six runs.
    case
        when a_fails and b_fails then 'undecided'
        when b_fails then 'failing'
        when a_fails then 'A failing'
        else store.verdict(c.difference, c.ratio, a_outcomes, b_outcomes)
    end as verdict,  -- equivalent (within 2 %), slower, faster, undecided, failing, or A failing if the baseline does.
    c.difference[1] as difference_ms,  -- The same cost in milliseconds.
    c.difference[2] as difference_ci_low_ms,  -- Lower end of the 95 % interval; NULL below six runs.
    c.difference[3] as difference_ci_high_ms,  -- Upper end of the 95 % interval; NULL below six runs.
    coalesce(c.method, 'none') as interval,  -- Where the intervals come from: paired rounds, unpaired medians, or none.
    coalesce(c.rounds, 0) as paired_rounds,  -- How many rounds the cost is the median of; 0 if it comes from the two medians.
    modelled or baseline_configuration in (select configuration from store.configurations where modelled) as modelled  -- It or its baseline has a modelled algorithm.
from measured
join store.configurations using (configuration)
cross join lateral (select store.fails(a_outcomes, a_ms[1]) as a_fails, store.fails(b_outcomes, b_ms[1]) as b_fails) as failures
left join lateral store.contrast(a_ms, b_ms, a_rounds, b_rounds) as c on not (a_fails or b_fails);
