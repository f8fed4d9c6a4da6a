-- Every part of every scenario of a mix, with what was measured of it. The setting pqtap.mix, a JSON list of weights as
-- in a manifest, replaces the planned ones.
create view store.mix_members as
with runs as materialized (
    select
        run_key, configuration, pool, conditions, excluded_for, invalid_reason, valid and not profiled as counts,
        manifest -> 'mix' as mix, (manifest ->> 'position')::integer as position, coalesce(manifest ->> 'experiment', '') as experiment
    from store.judged where jsonb_typeof(manifest -> 'mix') = 'object'
), measured as materialized (
    select
        campaign, testbed, label, mix, factors, experiment, configuration, min(position) as position,
        array_agg(run_key) filter (where counts) as run_keys, array_agg(distinct pool) filter (where counts) as pools,
        (array_agg(conditions order by pool) filter (where counts))[1] as conditions,
        array[sum(handshakes) filter (where counts), sum(timeouts) filter (where counts), sum(failures - timeouts) filter (where counts)] as outcomes,
        array[
            every(ttlb_ms is not null) filter (where timed), every(last_byte_ms is not null) filter (where timed),
            every(client_ms is not null) filter (where timed), every(connect_ms is not null) filter (where timed)
        ] as has,
        min(coalesce('excluded: ' || excluded_for, 'invalid: ' || invalid_reason) collate "C") as why_not
    from runs join store.configurations using (configuration) left join store.summaries using (run_key),
        lateral (select counts and handshakes > 0 as timed) as run
    group by campaign, testbed, label, mix, factors, experiment, configuration
), left_out as (
    select distinct campaign, testbed, u.label, u.mix, u.factors, u.reason
    from store.configurations join store.runs using (configuration),
        jsonb_to_recordset(manifest -> 'unsupported') as u (label text, mix jsonb, factors jsonb, reason text)
    where exists (table measured) and campaign = any (array(select campaign from measured)) and u.mix is not null
), known as materialized (
    select *, mix ->> 'scenario' as scenario, (
        select coalesce(jsonb_object_agg(weight ->> 'factor', weight -> 'value'), '{}') from jsonb_array_elements(mix -> 'own') as weight
    ) as own
    from measured full join left_out using (campaign, testbed, label, mix, factors)
), scenarios as (
    select campaign, testbed, label, scenario, min(position) as position, coalesce(min(experiment), (
        select max(m.experiment) from measured m where m.campaign = k.campaign and starts_with(k.label || '/', m.experiment || '/')
    ), '') as experiment, store.reweighted(
        min(mix ->> 'weights')::jsonb, coalesce(nullif(current_setting('pqtap.mix', true), ''), '[]')::jsonb
    ) as weights
    from known k group by campaign, testbed, label, scenario
), parts as (
    select
        s.*, p.*, k.configuration, k.factors, run_keys, pools, reason, why_not, strict, f.outcomes is not null as has_failed,
        array(select coalesce(x, 0) + coalesce(y, 0) from unnest(k.outcomes, f.outcomes) as counts (x, y))::bigint[] as outcomes,
        first_value(strict) over (family order by strict is null, k.position) as first_strict,
        first_value(s.scenario) over (family order by s.position, s.scenario collate "C") as baseline,
        case  -- As `fitting_time` in model/pqtap_model/contrast.py.
            when every(c.page_bytes > 0) over family and every(has[1]) over family is not false then 'ttlb'
            when every(c.page_bytes > 0) over family and every(has[2]) over family then 'last_byte'
            when (bool_or(c.link_loses) over family or min(c.transport) over family <> max(c.transport) over family)
                and every(has[3]) over family is not false then 'client'
            when min(c.transport) over family <> max(c.transport) over family and every(has[4]) over family then 'connect'
            else 'total'
        end as measure
    from scenarios s
    cross join lateral store.mix_product(weights) as p
    left join known k using (campaign, testbed, label, scenario, own)
    left join store.configurations c using (configuration)
    left join (
        select configuration, array[sum(outcomes[1]), sum(outcomes[2]), sum(outcomes[3])] as outcomes from store.failed group by 1
    ) as f using (configuration)
    cross join store.strict(conditions, (select store.loosest())) as strict
    window family as (partition by s.campaign, s.testbed, s.experiment)
)
select
    campaign, testbed, experiment, label, position, factors, configuration, outcomes, measure, share,
    scenario,  -- The label, and the values of any factors that vary within it without being mixed.
    baseline,  -- The first scenario of its experiment.
    weights,  -- The factor, value and share of each value that the scenario mixes.
    place,  -- The part's number within its scenario.
    part,  -- Its values of the mixed factors, as text.
    own,  -- The same by factor.
    case when cardinality(pools) = 1 then pools[1] end as pool,
    runs as visits,  -- Its runs, with their times.
    medians,  -- By round, the median of those times.
    case
        when reason is not null then 'unsupported: ' || reason
        when cardinality(pools) > 1 then 'its runs were made under several conditions'
        when strict <> first_strict then 'its conditions are not those of the first part'
        when (run_keys is not null or has_failed) and store.fails(outcomes, (store.of_rounds(medians))[1])
            then 'failing: too many of its handshakes failed or timed out'
        when runs = '{}' then coalesce(why_not, 'not measured')
    end as problem  -- Why it has no numbers; NULL if it has.
from parts
cross join lateral (
    -- `offset 0` makes the planner evaluate each of these once.
    select array(
        select (place, coalesce(round, 1), share, store.cpu_us(usage -> 'server') / 1e3, ms)::store.mix_run
        from store.runs,
            lateral (select array(select ms from store.times(array[run_key], measure) order by ms) as ms offset 0) as times
        where run_key = any (run_keys) and ms <> '{}' order by round, run
    ) as runs offset 0
) as loaded
cross join lateral (
    select array(
        select store.median(array_agg(store.median(ms) order by store.median(ms)))
        from generate_series(1, (select max(round) from unnest(runs))) as round left join unnest(runs) using (round)
        group by round order by round
    ) as medians offset 0
) as by_round;

-- A row per scenario of a mix: what a visit takes over the whole population, and what that costs over the first scenario.
-- A timeout ranks as infinite. If a part with a share is missing, so are the numbers.
create view mix as
with scenarios as (
    select
        campaign, testbed, experiment, label, scenario, position, measure, weights, baseline,
        string_agg(
            concat_ws(' ', nullif(part, ''), '(' || trim_scale(round((100 * share)::numeric, 4)) || ' %):', problem), '; ' order by place
        ) filter (where problem is not null and share > 0) as missing,
        coalesce(sum(100 * share order by place) filter (where problem is not null), 0) as missing_percent,
        min(cardinality(visits)) filter (where share > 0) as runs,
        sum(outcomes[1]) filter (where share > 0)::bigint as handshakes,
        sum(outcomes[2] + outcomes[3]) filter (where share > 0)::bigint as failures,
        store.mix_runs(visits order by place) filter (where share > 0) as visits,
        jsonb_agg(factors) filter (where factors is not null) as factors,
        coalesce(bool_or(configuration in (select configuration from store.configurations where modelled)), false) as has_model
    from store.mix_members group by campaign, testbed, experiment, label, scenario, position, measure, weights, baseline
), estimated as (
    select scenarios.*, times.*, stall, over_1s, cpu_rounds, nullif(baseline, scenario) as other
    from scenarios, lateral (select case when missing is null then visits end as whole) as complete,
        store.mix_times(whole) as times, store.mix_cpu(whole) as cpu_rounds,
        store.mix_percent(whole, 1000, true) as stall, store.mix_percent(whole, 1000, false) as over_1s
), compared as (
    select *, store.of_rounds(cpu_rounds) as cpu,
        case when other is not null then store.mix_cost(first_value(p50) over family, p50, true) end as p50_cost,
        case when other is not null then store.mix_cost(first_value(p95) over family, p95, true) end as p95_cost,
        case when other is not null then store.mix_cost(first_value(p99) over family, p99, true) end as p99_cost,
        case when other is not null then store.mix_cost(first_value(stall) over family, stall, false) end as stall_cost,
        case when other is not null then first_value(cpu_rounds) over family end as base_rounds,
        has_model or first_value(has_model) over family as modelled
    from estimated
    window family as (partition by campaign, testbed, experiment order by other is not null)
)
select
    campaign, testbed, label, scenario,
    other as baseline,  -- The scenario that its costs are counted from; NULL for that one.
    measure,  -- The time that fits all parts of the scenarios that are compared.
    p50[1] as p50_ms,  -- The median of all visits, by their weights.
    p50[2] as p50_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six rounds.
    p50[3] as p50_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    p95[1] as p95_ms,  -- Their 95th percentile; NULL if they are worth fewer than 59.
    p95[2] as p95_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six rounds.
    p95[3] as p95_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    p99[1] as p99_ms,  -- Their 99th percentile; NULL if they are worth fewer than 299.
    p99[2] as p99_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six rounds.
    p99[3] as p99_ci_high_ms,  -- Upper end; Infinity if the runs do not bound it.
    stall[1] as stall_percent,  -- The visits that took a second or more longer than their part's fastest, or timed out.
    stall[2] as stall_percent_ci_low,  -- Lower end of its 95 % interval; NULL below six rounds.
    stall[3] as stall_percent_ci_high,  -- Upper end of its 95 % interval.
    over_1s[1] as over_1s_percent,  -- The visits that took a second or more in all.
    over_1s[2] as over_1s_percent_ci_low,  -- Lower end of its 95 % interval; NULL below six rounds.
    over_1s[3] as over_1s_percent_ci_high,  -- Upper end of its 95 % interval.
    cpu[1] as server_cpu_ms,  -- The server's CPU time for a visit: the median over rounds of the parts' weighted mean.
    cpu[2] as server_cpu_ci_low_ms,  -- Lower end of its 95 % interval; NULL below six rounds.
    cpu[3] as server_cpu_ci_high_ms,  -- Upper end of its 95 % interval.
    p50_cost[1] as p50_cost_percent,  -- How much longer p50_ms is than the baseline's; NULL if either is a timeout.
    p50_cost[2] as p50_cost_percent_ci_low,  -- Lower end of its 95 % interval; NULL below six rounds.
    p50_cost[3] as p50_cost_percent_ci_high,  -- Upper end; Infinity if the runs do not bound it.
    p95_cost[1] as p95_cost_percent,  -- How much longer p95_ms is than the baseline's; NULL if either is a timeout.
    p95_cost[2] as p95_cost_percent_ci_low,  -- Lower end of its 95 % interval; NULL below six rounds.
    p95_cost[3] as p95_cost_percent_ci_high,  -- Upper end; Infinity if the runs do not bound it.
    p99_cost[1] as p99_cost_percent,  -- How much longer p99_ms is than the baseline's; NULL if either is a timeout.
    p99_cost[2] as p99_cost_percent_ci_low,  -- Lower end of its 95 % interval; NULL below six rounds.
    p99_cost[3] as p99_cost_percent_ci_high,  -- Upper end; Infinity if the runs do not bound it.
    stall_cost[1] as stall_cost_points,  -- stall_percent less the baseline's, in percentage points.
    stall_cost[2] as stall_cost_points_ci_low,  -- Lower end of its 95 % interval; NULL below six rounds.
    stall_cost[3] as stall_cost_points_ci_high,  -- Upper end of its 95 % interval.
    cpu_cost[1] as server_cpu_cost_percent,  -- How much more server_cpu_ms is than the baseline's, paired by round.
    cpu_cost[2] as server_cpu_cost_percent_ci_low,  -- Lower end of its 95 % interval; NULL below six rounds.
    cpu_cost[3] as server_cpu_cost_percent_ci_high,  -- Upper end of its 95 % interval.
    missing,  -- The parts that have a share but no numbers, each with its share and the reason; NULL if there are none.
    missing_percent,  -- Their share of the population.
    runs,  -- The fewest runs that a part has.
    handshakes, failures, weights,
    (
        select coalesce(jsonb_object_agg(name, value), '{}') from (
            select name, case when count(distinct coalesce(own -> name, 'null')) = 1 then (array_agg(own -> name))[1] end as value
            from jsonb_array_elements(factors) as own, jsonb_array_elements(factors) as any_part, jsonb_object_keys(any_part) as name
            group by name
        ) as shared
    ) as factors,  -- Those that are not at their defaults; null where its parts differ.
    experiment, position,
    modelled  -- It or its baseline has a modelled algorithm.
from compared
left join lateral store.contrast_rounds(base_rounds, cpu_rounds) as c on true
cross join lateral (select array(select 100 * (x - 1) from unnest(c.ratio) as x) as cpu_cost) as percents;

-- A row per part of a mix's scenario: who pays. Its cost is over the same part of the first scenario, in the mix's measure.
-- A part without any run has its values in `own` alone.
create view mix_parts as
with parts as (
    select *,
        case when place = 1 and every(problem is null or share = 0) over whole then
            store.mix_tail(store.mix_runs(visits) filter (where share > 0) over whole)
        end as tail,
        jsonb_agg(jsonb_build_object('own', own, 'rounds', medians::text, 'outcomes', outcomes))
            filter (where scenario = baseline and problem is null) over (partition by campaign, testbed, experiment) as bases
    from store.mix_members
    window whole as (partition by campaign, testbed, experiment, label, scenario)
), compared as (
    select parts.*, c.*, base.outcomes as base_outcomes, share * c.difference[1] as added_ms
    from parts
    left join lateral jsonb_to_recordset(bases) as base (own jsonb, rounds double precision[], outcomes bigint[])
        on parts.own @> base.own and scenario <> baseline and problem is null
    left join lateral store.contrast_rounds(base.rounds, medians) as c on true
)
select
    {key}, {later}, scenario, part,
    100 * share as share_percent,  -- Its share of the population.
    problem, measure,
    case when problem is null then (store.of_rounds(medians))[1] end as median_ms,  -- The median of its runs' medians.
    100 * (ratio[1] - 1) as cost_percent,  -- How much longer that is than in the baseline; NULL if that has no such part.
    100 * (ratio[2] - 1) as cost_percent_ci_low,  -- Lower end of its 95 % interval; NULL below six runs.
    100 * (ratio[3] - 1) as cost_percent_ci_high,  -- Upper end of its 95 % interval; NULL below six runs.
    difference[1] as difference_ms, difference[2] as difference_ci_low_ms, difference[3] as difference_ci_high_ms,
    case when difference is not null then store.verdict(difference, ratio, base_outcomes, outcomes) end as verdict,
    case when every(added_ms is not null or share = 0) over whole then
        100 * greatest(added_ms, 0) / nullif(sum(greatest(added_ms, 0)) over whole, 0)
    end as added_percent,  -- Its share times difference_ms, as a percentage of that in all parts that got slower.
    case when first_value(tail) over whole is not null then
        coalesce((first_value(tail) over whole ->> place::text)::double precision, 0)
    end as tail_percent,  -- Its percentage of the scenario's slowest 5 % of visits; NULL if that has no 95th percentile.
    own, pool, experiment, position, place
from compared
left join store.configurations using (campaign, testbed, label, configuration)
window whole as (
    partition by campaign, testbed, experiment, label, scenario order by place rows between unbounded preceding and unbounded following
);
