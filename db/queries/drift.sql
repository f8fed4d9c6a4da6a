-- Did the testbed get slower or faster from round to round?
select r.campaign, r.testbed, r.round, count(*) as runs,
    percentile_cont(0.5) within group (order by 100 * (r.total_ms / l.total_ms - 1)) as slower_percent
from run_latency r
join latency l using (pool)
where r.round is not null and r.total_ms < 'Infinity' and l.total_ms < 'Infinity' and l.total_ms > 0
group by r.campaign, r.testbed, r.round
order by r.campaign, r.testbed, r.round;
