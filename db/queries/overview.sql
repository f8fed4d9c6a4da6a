-- What does each configuration cost?
select campaign, testbed, label, kem, sig, link, runs, handshakes, failures,
    total_ms, total_ci_low_ms, total_ci_high_ms, client_bytes, server_bytes, broken, configuration,
    group_name, classical_fallback, pool
from latency
order by campaign, testbed, total_ms, configuration, pool;
