import pytest

from tests.db.folders import write_search
from tests.eval.reading import entries, faults, parse_csv


def test_cores_needed_never_divide_a_measurement_by_an_estimate(scratch):
    times = {"rsa:2048": (1, 0.01), "mldsa65": (2, 0.01), "mldsa44": (0.5, 5)}
    for sig, (server_ms, client_ms) in times.items():
        write_search(scratch.results, server_ms, client_ms, campaign="cores", factors={"sig": sig})
    figure, table = entries(scratch, "capacity", "cores")
    rows = {row["sig"]: row for row in parse_csv(table.files["csv"])}
    assert float(rows["mldsa65"]["cores_needed"]) == pytest.approx(2, rel=0.1)
    assert float(rows["mldsa44"]["cores_needed"]) == pytest.approx(0.5)
    assert [rows[sig]["ratio_basis"] for sig in times] == ["measured", "measured", "estimated"]
    assert rows["mldsa44"]["capacity_per_s"] == ""
    assert "Where the client was the limit, it is estimated" in figure.item.caption
    assert "unknown" not in figure.item.caption
    assert "“ML-DSA-65” needs" in figure.item.finding
    assert b"Estimated from CPU time" in figure.files["svg"]
    assert faults(figure) == []
