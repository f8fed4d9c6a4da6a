-- A row per pool: how far its certificates are from costing one more round trip, at its initial window.
create view headroom as
with pooled as (
    select
        r.pool, r.configuration, r.conditions,
        count(*) as runs,
        percentile_disc(0.5) within group (order by s.server_tls_bytes) as server_tls_bytes,
        coalesce(
            min(h.bytes) filter (where h.remark is not null), percentile_disc(0.5) within group (order by h.bytes)
        ) as headroom_bytes,
        min(h.remark) filter (where h.bytes is not null) as caution,
        percentile_disc(0.5) within group (order by h.windows) as windows,
        count(distinct h.windows) > 1 as straddles,
        min(h.remark collate "C") collate "default" as remark
    from store.judged r
    join store.summaries s using (run_key)
    cross join lateral jsonb_to_record(coalesce(nullif(r.manifest -> 'headroom', 'null'), '{}'))
        as h (bytes integer, windows integer, remark text)
    where r.valid and not r.profiled and not r.under_load
    group by r.pool, r.configuration, r.conditions
)
select
    {key},
    runs, server_tls_bytes,
    windows,  -- How many congestion windows the certificates take now: 1 if they fit the initial one.
    case when not straddles then
        headroom_bytes
    end as headroom_bytes,  -- How many more bytes of certificates need no further window.
    case
        when straddles then 'it is on a step: its runs differ in their windows'
        when headroom_bytes is null then coalesce(remark, 'its runs did not record their messages')
        else caution
    end as remark,  -- Why headroom_bytes is NULL, or holds only for some handshakes.
    conditions, pool
from pooled
join store.configurations using (configuration);
