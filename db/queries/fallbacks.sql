-- Where did a side that prefers a post-quantum group end up with a classical one?
select campaign, testbed, kem, client_groups, server_groups, group_name, handshakes, configuration, pool
from latency
where classical_fallback
order by campaign, testbed, configuration, pool;
