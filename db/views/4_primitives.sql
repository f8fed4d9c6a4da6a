-- A row per algorithm and operation that `pqtap speed` timed: the median over its rounds.
create view speed as
with pooled as (
    select
        campaign, testbed, label, t.stack, t.kind, algorithm, implementation, operation,
        count(operations) as rounds,
        array_agg(store.ratio(operations * 1e9, elapsed_ns) order by store.ratio(operations * 1e9, elapsed_ns)) as rates,
        percentile_cont(0.5) within group (order by median_ns) / 1e3 as median_us,
        max(public_key_bytes) as public_key_bytes,
        max(output_bytes) as output_bytes,
        max(certificate_bytes) as certificate_bytes,
        conditions, pool
    from store.speed t
    join store.judged using (run_key)
    join store.configurations using (configuration)
    where valid
    group by pool, conditions, campaign, testbed, label, t.stack, t.kind, algorithm, implementation, operation
)
select
    campaign, testbed, label, stack, p.kind, algorithm, implementation,
    operation,  -- keygen, encapsulate, decapsulate, sign or verify.
    a.level,  -- NIST security level; 0 is below level 1.
    a.broken,  -- An attack is known: never deploy it.
    rounds,  -- How many rounds this rests on; 0 where the stack cannot time the operation.
    store.median(rates) as operations_per_s,  -- Operations a second, on one core.
    store.ci_low(rates) as operations_per_s_ci_low,  -- Lower end of the median's 95 % interval; NULL below six rounds.
    store.ci_high(rates) as operations_per_s_ci_high,  -- Upper end of the median's 95 % interval; NULL below six rounds.
    median_us,  -- The median time of one operation.
    public_key_bytes, output_bytes, certificate_bytes, conditions, pool
from pooled p
left join store.algorithms a on (a.name, a.kind) = (p.algorithm, p.kind);

-- A row per handshake that `pqtap embedded` tried on the emulated Cortex-M4, over its repeats.
create view embedded as
select
    campaign, testbed, label, role, e.kem, e.sig, build, ram_limit_bytes, stack_limit_bytes, tcp_window_bytes,
    coalesce(min(status) filter (where status <> 'complete'), 'complete') as status,  -- complete if all repeats are; else does_not_fit, failed or stack_overflow.
    (array_agg(reason order by status, handshake, reason) filter (where status <> 'complete'))[1] as reason,  -- Why it did not complete.
    count(*) filter (where status = 'complete') as handshakes,  -- Repeats that completed.
    percentile_disc(0.5) within group (order by instructions) as instructions,  -- The median of instructions in the emulator: not cycles, and not time.
    min(instructions) as instructions_min,  -- The fewest instructions of any repeat.
    max(instructions) as instructions_max,  -- The most instructions of any repeat.
    percentile_disc(0.5) within group (order by tls_bytes) as tls_bytes,
    max(peak_heap_bytes) as peak_heap_bytes,
    max(peak_stack_bytes) as peak_stack_bytes,
    max(static_ram_bytes) as static_ram_bytes,
    max(flash_bytes) as flash_bytes,
    conditions, pool, e.auth,
    store.ci_low(array_agg(instructions::float8 order by instructions) filter (where instructions is not null))::bigint as instructions_ci_low,  -- Lower end of the median's 95 % interval; NULL below six repeats.
    store.ci_high(array_agg(instructions::float8 order by instructions) filter (where instructions is not null))::bigint as instructions_ci_high  -- Upper end of the median's 95 % interval; NULL below six repeats.
from store.embedded e
join store.judged using (run_key)
join store.configurations using (configuration)
where valid
group by pool, conditions, campaign, testbed, label, role, e.kem, e.sig, build, ram_limit_bytes, stack_limit_bytes, tcp_window_bytes, e.auth;

-- A row per operation that `pqtap embedded` tried on the emulated Cortex-M4, over its repeats.
create view embedded_primitives as
select
    campaign, testbed, label, algorithm, p.kind,
    operation,  -- keygen, encapsulate, decapsulate, sign or verify.
    build, a.level,
    coalesce(min(status) filter (where status <> 'complete'), 'complete') as status,  -- complete if all repeats are; else does_not_fit, failed or stack_overflow.
    (array_agg(reason order by status, sample, reason) filter (where status <> 'complete'))[1] as reason,  -- Why it did not complete.
    count(*) filter (where status = 'complete') as samples,  -- Repeats that completed.
    percentile_disc(0.5) within group (order by instructions) as instructions,  -- The median of instructions in the emulator: not cycles, and not time.
    min(instructions) as instructions_min,
    max(instructions) as instructions_max,
    max(public_key_bytes) as public_key_bytes,
    max(output_bytes) as output_bytes,
    conditions, pool,
    store.ci_low(array_agg(instructions::float8 order by instructions) filter (where instructions is not null))::bigint as instructions_ci_low,  -- Lower end of the median's 95 % interval; NULL below six repeats.
    store.ci_high(array_agg(instructions::float8 order by instructions) filter (where instructions is not null))::bigint as instructions_ci_high  -- Upper end of the median's 95 % interval; NULL below six repeats.
from store.embedded_primitives p
join store.judged using (run_key)
join store.configurations using (configuration)
left join store.algorithms a on (a.name, a.kind) = (p.algorithm, p.kind)
where valid
group by pool, conditions, campaign, testbed, label, algorithm, p.kind, operation, build, a.level;
