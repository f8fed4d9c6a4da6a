import re

import pytest

from pqtap_eval.compare import compare
from pqtap_eval.drawing.wording import number
from tests.db.folders import write_run, write_search
from tests.eval.reading import entries, named, parse_csv, said


def searches(db, campaign, server_ms, client_ms=0.01, **factors):
    for index in range(1, 7):
        write_search(db.results, server_ms, client_ms, campaign=campaign, round=index, factors=factors)


def test_cores_needed_never_divide_a_measurement_by_an_estimate(scratch):
    times = {"rsa:2048": (1, 0.01), "mldsa65": (2, 0.01), "mldsa44": (0.5, 5)}
    for sig, both in times.items():
        searches(scratch, "cores", *both, sig=sig)
    figure, table = entries(scratch, "capacity", "cores")
    rows = {row["sig"]: row for row in parse_csv(table.files["csv"])}
    assert float(rows["mldsa65"]["cores_needed"]) == pytest.approx(2, rel=0.1)
    assert float(rows["mldsa44"]["cores_needed"]) == pytest.approx(0.5)
    assert [rows[sig]["ratio_basis"] for sig in times] == ["measured", "measured", "estimated"]
    assert rows["mldsa44"]["capacity_per_s"] == ""
    assert "Where the limit was not the server (client), it is estimated" in figure.item.caption
    assert "unknown" not in figure.item.caption
    assert [text.partition(" is ")[0] for text in said(scratch, "cores")] == [
        "Capacity a second, from CPU time",
        "Capacity a second",
    ]
    assert b"Estimated from CPU time" in figure.files["svg"]
    assert figure.faults == []


def test_the_costliest_migration_is_found_although_its_certificates_differ(scratch):
    searches(scratch, "migrations", 1, sig="ecdsa_p256")
    searches(scratch, "migrations", 1.08, sig="ecdsa_p256", kem="X25519MLKEM768")
    searches(scratch, "migrations", 2.4, sig="mldsa44", kem="X25519MLKEM768", certificates="web")
    _, table = entries(scratch, "capacity", "migrations")
    (row,) = (row for row in table.item.records if row["sig"] == "mldsa44")
    assert 2.2 < row["cores_needed_ci_low"] < row["cores_needed"] < row["cores_needed_ci_high"] < 2.6
    assert re.match(r"Capacity a second is 5[4-9].* lower with “.*ML-DSA-44", said(scratch, "migrations")[0])

    sides = (
        "sig=mldsa44,kem=X25519MLKEM768,certificates=web",
        "sig=ecdsa_p256,kem=X25519,certificates=minimal",
    )
    (line,) = compare(scratch, *sides, campaigns=["migrations"]).records()
    assert (line["measure"], line["ratio_ci_low"]) == ("capacity", row["cores_needed_ci_low"])


def test_a_migration_is_set_against_the_signature_that_it_keeps_and_has_macros(scratch):
    searches(scratch, "kept", 2)
    searches(scratch, "kept", 0.5, sig="ecdsa_p256")
    searches(scratch, "kept", 1, sig="ecdsa_p256", kem="X25519MLKEM768")
    _, table = entries(scratch, "capacity", "kept")
    (row,) = (row for row in table.item.records if row["kem"] == "X25519MLKEM768")
    assert row["cores_needed"] == pytest.approx(2, rel=0.1)

    macros, key = named(scratch, "capacity", "kept"), "kept/capacity/X25519MLKEM768/ecdsa_p256"
    for name in ("cores_needed", "cores_needed_ci_low", "capacity_per_s", "capacity_ci_high_per_s"):
        assert macros[key][name] == number(row[name])
    assert [macros[key][name] for name in ("basis", "ratio_basis", "baseline")] == [
        *["measured"] * 2,
        "X25519",
    ]
    assert float(macros[f"{key}/against/X25519/rsa:2048"]["cores_needed"]) == pytest.approx(0.5, rel=0.1)


def test_a_noisy_migration_hides_no_clear_one_and_a_failing_one_is_counted(scratch):
    searches(scratch, "mixed", 1)
    searches(scratch, "mixed", 2, kem="X25519MLKEM768")
    for index, ms in enumerate((0.9, 2.5, 2.5, 2.5, 2.5, 2.6), 1):
        write_search(scratch.results, ms, campaign="mixed", round=index, factors={"kem": "MLKEM768"})
    broken = {"invalid_reason": "the server died", "settings": {"capacity": True}}
    write_run(scratch.results, campaign="mixed", factors={"kem": "MLKEM1024", "load": None}, **broken)
    failure, clear = said(scratch, "mixed")
    assert failure == "1 configuration failed in every run: ML-KEM-1024."
    assert re.match(r"Capacity a second is (49|50).* lower with “X25519MLKEM768” than with “X25519”", clear)
    _, table = entries(scratch, "capacity", "mixed")
    assert "Not shown: 1 configuration of the campaign that failed in every run." in table.caption
