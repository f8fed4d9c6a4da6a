-- Why did handshakes fail?
select campaign, testbed, kem, sig, link, status, failure, count(*) as handshakes, configuration,
    group_name, pool
from handshakes
where valid and not profiled and not warmup and status <> 'complete'
group by campaign, testbed, kem, sig, link, status, failure, configuration, group_name, pool
order by handshakes desc, configuration, pool, status, failure, group_name;
