-- Where did a side that prefers a post-quantum group end up with a classical one?
-- `handshakes` fell back, complete or not, and for `unknown` more the capture cannot tell. An import counts as in
-- `pqtap analyze`, so also where the server chose TLS 1.2, which makes a run invalid.
select campaign, testbed, kem, client_groups, server_groups,
    string_agg(distinct h.group_name collate "C", ':') collate "default" as group_name,
    nullif(count(*) filter (where fell_back), 0) as handshakes, configuration, pool,
    count(*) filter (where fell_back is null) as unknown, modelled
from runs r
join (select run, group_name, status, classical_fallback from handshakes where not warmup) as h using (run)
cross join lateral (
    select case when imported_from is null then status = 'complete' else h.classical_fallback end as fell_back
) as verdict
where r.classical_fallback is not false and fell_back is not false
    and not profiled and not excluded and (valid or imported_from is not null)
group by campaign, testbed, kem, client_groups, server_groups, configuration, pool, modelled
order by campaign, testbed, configuration, pool;
