"""The table that `pqtap run` ends with."""

import re


def test_it_shows_the_percentile_and_its_cost_where_the_experiment_aims_at_one(pqtap):
    aim = ("--set=percentile=95", "--set=precision=50%", "--set=max_rounds=6", "--seconds=0.001")
    table = pqtap("run", "--kem=X25519,MLKEM768", "--sig=ed25519", *aim).stdout
    header, _, *lines = table.splitlines()[:4]
    assert re.search(r"total +95% interval +95th +95% interval +cost", header)
    for line, row in zip(lines, pqtap.sql("table latency order by kem desc"), strict=True):
        limits = f"{row['total_p95_ci_low_ms']:.3f}-{float(row['total_p95_ci_high_ms']):.3f}"
        assert re.search(rf" {row['total_p95_ms']:.3f} +{limits}", line)
    assert " total_p95 " in lines[1]
    assert "but for the percentiles" in table
