-- What does each key agreement add to X25519, with all else equal?
-- Nothing is added up for a row that negotiated another group, or whose conditions X25519 was not measured under.
with keyed as (
    select l.*, c.factors - 'kem' as others, coalesce(l.group_name = l.kem, true) as used_kem
    from latency l join store.configurations c using (configuration)
), bases as (
    select * from keyed where kem = 'X25519' and used_kem
)
select l.campaign, l.testbed, l.label, l.kem, l.sig, l.link,
    l.total_ms - base.total_ms as added_ms,
    l.client_bytes + l.server_bytes - base.client_bytes - base.server_bytes as added_bytes,
    l.broken, l.configuration, l.group_name, l.classical_fallback,
    case
        when not l.used_kem then 'another group was negotiated'
        when base.pool is null then 'X25519 was measured under other conditions'
    end as remark,
    l.pool
from keyed l
left join bases base on l.used_kem
    and (base.campaign, base.testbed, base.label, base.others, base.conditions)
        = (l.campaign, l.testbed, l.label, l.others, l.conditions)
where l.kem <> 'X25519'
    and (l.campaign, l.testbed, l.label, l.others) in (select campaign, testbed, label, others from bases)
order by l.campaign, l.testbed, added_ms, l.configuration, l.pool;
