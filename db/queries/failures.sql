-- Why did handshakes fail?
select campaign, testbed, kem, sig, link, status, failure, count(*) as handshakes, configuration,
    group_name, pool, modelled
from handshakes
where valid and not profiled and not warmup and status <> 'complete'
group by campaign, testbed, kem, sig, link, status, failure, configuration, group_name, pool, modelled
order by handshakes desc, configuration, pool, status, failure, group_name;
