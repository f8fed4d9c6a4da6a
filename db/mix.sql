-- The statistics of a weighted population; docs/method.md explains them. Sums are ordered or exact, so that the order of
-- loading cannot change a last digit.
--
-- An estimate here is followed by its swings: what each round adds to its error, in units of the interval's reach. So
-- the products of two estimates' swings add up to their correlation.

create or replace aggregate store.mix_runs(store.mix_run[]) (sfunc = array_cat, stype = store.mix_run[]);

-- Weights are lists, as in a manifest. The other ones replace the planned ones factor by factor.
create or replace function store.reweighted(planned jsonb, other jsonb) returns jsonb
language sql immutable parallel safe as $$
    with given as (
        select * from rows from (jsonb_to_recordset(planned || other) as (factor text, value jsonb, share numeric))
            with ordinality as weight (factor, value, share, place),
            lateral (select place > jsonb_array_length(planned) as is_other) as origin
    )
    select coalesce(jsonb_agg(jsonb_build_object('factor', factor, 'value', value, 'share', share) order by first, place), '[]')
    from (
        select factor, value, first, min(place) as place, coalesce(max(share) filter (where is_other = replaced), 0) as share
        from given
        join (select factor, min(place) as first, bool_or(is_other) as replaced from given group by factor) as f using (factor)
        where first <= jsonb_array_length(planned) group by factor, value, first
    ) as weights
$$;

-- Every combination of the factors' values.
create or replace function store.mix_product(weights jsonb)
returns table (place integer, part text, own jsonb, share double precision)
language sql immutable parallel safe as $$
    with recursive given as (
        select *, dense_rank() over (order by first) as depth
        from (
            select *, min(place) over (partition by factor) as first
            from rows from (jsonb_to_recordset(weights) as (factor text, value jsonb, share numeric))
                with ordinality as weight (factor, value, share, place)
        ) as weights
    ), product (places, part, own, share) as (
        select '{}'::bigint[], '', '{}'::jsonb, 1::numeric
        union all
        select
            places || place, concat_ws(', ', nullif(part, ''), factor || '=' || (value #>> '{}')),
            own || jsonb_build_object(factor, value), product.share * given.share
        from product join given on depth = cardinality(places) + 1
    )
    select row_number() over (order by places), part, own, share
    from product where cardinality(places) = (select count(distinct factor) from given)
$$;

-- Each visit with its weight. Those are multiples of 2^-52, which add up without rounding.
create or replace function store.mix_visits(runs store.mix_run[])
returns table (part integer, ms double precision, weight double precision)
language sql immutable parallel safe as $$
    select part, unnest(ms), weight from (
        select part, ms, round(share / sum(cardinality(ms)) over (partition by part) * 2 ^ 52) / 2 ^ 52 as weight from unnest(runs)
    ) as weighted
$$;

-- The share of visits that take at least so long, or so much longer than their part's fastest. How far its interval
-- reaches comes from the scatter between rounds, since a round's runs share their drift and their losses.
create or replace function store.mix_share(
    runs store.mix_run[], least_ms double precision, over_fastest boolean default false,
    out share double precision, out reach double precision, out swings double precision[]
)
language sql immutable parallel safe as $$
    with counted as (
        -- Times are whole nanoseconds, and a timeout reaches every limit.
        select part, round, share, cardinality(ms) as size, cardinality(ms) - width_bucket(least(
            least_ms - 5e-7 + case when over_fastest then min(ms[1]) over (partition by part) else 0 end, 1e300
        ), ms) as slow
        from unnest(runs)
    ), parts as (
        select part, share as weight, count(*)::float8 as k, sum(size)::float8 as n, sum(slow)::float8 as x
        from counted group by part, share
    ), rounds as (
        select round, coalesce(sum(weight * (slow - size * x / n) / n * sqrt(k / nullif(k - 1, 0)) order by part, slow), 0) as error
        from generate_series(1, (select max(round) from counted)) as round
        left join (counted join parts using (part)) using (round) group by round
    ), whole as (
        select
            sum(weight * x / n order by part) as share,
            case when min(k) >= 6 then 1.96 + 2.4 / (min(k) - 1) + 3.3 / (min(k) - 1) ^ 2 end as t,  -- Student's, to 0.2 %
            -- As if all visits were independent. Two more of each kind stand for what a part has not shown yet.
            1.96 * sqrt(sum(weight ^ 2 * (x + 2) * (n - x + 2) / (n + 4) ^ 3 order by part)) as least_reach
        from parts
    )
    select share, reach, array(select t * error / reach from rounds order by round)
    from whole, lateral (
        select greatest(t * sqrt(sum(error ^ 2 order by round)), least_reach) + 0 * t as reach from rounds
    ) as found
$$;

create or replace function store.mix_percent(runs store.mix_run[], least_ms double precision, over_fastest boolean)
returns double precision[]
language sql immutable strict parallel safe
return (
    select array[100 * share, 100 * (share - least(reach, share)) + 0 * reach, 100 * least(share + reach, 1) + 0 * reach] || swings
    from store.mix_share(runs, least_ms, over_fastest)
);

-- Whether there are visits enough for a percentile. With unequal weights they are worth fewer: Kish's effective number.
create or replace function store.mix_suffices(runs store.mix_run[], level double precision) returns boolean
language sql immutable strict parallel safe
return (
    select 1 / sum(share ^ 2 / n) >= ln(0.05) / ln(level)
    from (select share, sum(cardinality(ms)) as n from unnest(runs) group by part, share) as parts
);

-- A percentile with Woodruff's interval, from the sorted times and the share of visits up to each.
create or replace function store.mix_percentile(
    runs store.mix_run[], sorted double precision[], shares double precision[], level double precision
) returns double precision[]
language plpgsql immutable strict parallel safe as $$
declare
    value double precision := sorted[width_bucket(level - 1e-9, shares) + 1];
    below record := store.mix_share(runs, value);
    above record := store.mix_share(runs, value + 1e-6);
    low double precision := coalesce(sorted[width_bucket(level - below.reach, shares)], 0);
    high double precision := coalesce(sorted[width_bucket(level + above.reach, shares) + 1], 'Infinity');
    drift double precision;
    k_runs integer;
begin
    if not store.mix_suffices(runs, level) then
        return null;
    elsif below.reach is null then
        return array[value];
    end if;
    -- A run's fast visits show its drift. Under loss, its median would jump by whole round trips.
    select 4 * max(deviation), min(k) into drift, k_runs from (
        select stddev(ln(nullif(nullif(ms[cardinality(ms) / 10 + 1], 'Infinity'), 0)) order by round) as deviation, count(*) as k
        from unnest(runs) group by part having bool_or(ms[width_bucket(value, ms)] = value)
    ) as parts;
    -- Where runs drift by more than their visits scatter, whole runs lie on one side of the value, and the interval would
    -- jump to the next link. It ends just beyond the drift if the share there is clearly another.
    if (select share - reach > 1 - level from store.mix_share(runs, value / exp(drift))) then
        low := greatest(low, value / exp(drift));
    end if;
    if (select share + reach < 1 - level from store.mix_share(runs, value * exp(drift))) then
        high := least(high, value * exp(drift));
    end if;
    -- Or a tail is all one run's, and the interval would stay within that run.
    low := least(low, value / exp(drift / sqrt(k_runs)));
    high := greatest(high, value * exp(drift / sqrt(k_runs)));
    -- Errors that jump across a gap do not cancel in a cost.
    return array[value, low, high] || case when high < 'Infinity' and not exists (
        select from generate_series(width_bucket(low, sorted) + 1, width_bucket(high, sorted)) as i
        where sorted[i] - greatest(sorted[i - 1], low) > (high - low) / 4
    ) then below.swings end;
end $$;

create or replace function store.mix_times(
    runs store.mix_run[], out p50 double precision[], out p95 double precision[], out p99 double precision[]
)
language sql immutable strict parallel safe as $$
    select
        store.mix_percentile(runs, sorted, shares, 0.5), store.mix_percentile(runs, sorted, shares, 0.95),
        store.mix_percentile(runs, sorted, shares, 0.99)
    from (
        select array_agg(ms) as sorted, array_agg(share) as shares
        from (
            select ms, sum(weight) over (order by ms, part rows unbounded preceding) as share
            from store.mix_visits(runs) order by ms, part
        ) as visits
    ) as population
$$;

-- By part, its percentage of the slowest 5 % of visits. Equal times at their edge count in proportion.
create or replace function store.mix_tail(runs store.mix_run[]) returns jsonb
language sql immutable strict parallel safe
return (
    select jsonb_object_agg(part, round((100 * weight / 0.05)::numeric, 6)) from (
        select part, sum(case when up_to > 0.95 then weight * least((up_to - 0.95) / tied, 1) else 0 end) as weight
        from (
            select part, weight, sum(weight) over (order by ms) as up_to, sum(weight) over (order by ms range current row) as tied
            from store.mix_visits(runs)
        ) as visits
        group by part
    ) as parts
    where store.mix_suffices(runs, 0.95)
);

-- By round, the server's CPU time for a visit; NULL where a part lacks it.
create or replace function store.mix_cpu(runs store.mix_run[]) returns double precision[]
language sql immutable strict parallel safe
return array(
    select case when count(ms) = (select count(distinct part) from unnest(runs)) then sum(ms order by part) end
    from generate_series(1, (select max(round) from unnest(runs))) as round
    left join (select round, part, avg(share * server_cpu_ms) as ms from unnest(runs) group by 1, 2) as parts using (round)
    group by round order by round
);

-- These take values by round, with NULL for a round that has none.
create or replace function store.of_rounds(rounds double precision[]) returns double precision[]
language sql immutable strict parallel safe
return store.estimate(array(select unnest(rounds) order by 1));

create or replace function store.contrast_rounds(
    a double precision[], b double precision[], out difference double precision[], out ratio double precision[]
)
language sql immutable strict parallel safe as $$
    select difference, ratio
    from (select array_agg(one) as ones, array_agg(two) as twos from unnest(a, b) as pair (one, two) where one + two is not null) as pairs,
        store.contrast(store.of_rounds(a), store.of_rounds(b), ones, twos)
$$;

-- B less A, or by how many percent B exceeds A. The distances to their own limits add as correlated errors do (Zou and
-- Donner), which is the paired t interval where times lie densely.
create or replace function store.mix_cost(a double precision[], b double precision[], relative boolean)
returns double precision[]
language plpgsql immutable strict parallel safe as $$
declare
    -- Six rounds cannot show that two errors cancel altogether.
    correlation double precision := (select least(coalesce(sum(x * y), 0), 0.9) from unnest(a[4:], b[4:]) as swings (x, y));
    ends double precision[];
begin
    if greatest(a[1], b[1]) = 'Infinity' or (relative and least(a[1], b[1]) = 0) then
        return null;
    elsif relative then
        a := array(select case x when 0 then '-Infinity' else ln(x) end from unnest(a[:3]) as x);
        b := array(select case x when 0 then '-Infinity' else ln(x) end from unnest(b[:3]) as x);
    end if;
    ends := (b[1] - a[1]) || array(
        select b[1] - a[1] + way * case when x + y = 'Infinity' then x + y else sqrt(x ^ 2 + y ^ 2 - 2 * correlation * x * y) end
        from (values (-1, b[1] - b[2], a[3] - a[1]), (1, b[3] - b[1], a[1] - a[2])) as distances (way, x, y)
    );
    return case when relative then array(select 100 * (exp(x) - 1) from unnest(ends) as x) else ends end;
end $$;
