"""A row is named and classed by the group that was negotiated, not by the one that was asked for."""

import re

import pytest

from pqtap_eval.compare import compare
from pqtap_model.manifest import Usage
from tests.db.folders import SIDES, complete, failed, write_run
from tests.eval.reading import entries, lines_of, parse_csv, results

FELL_BACK = "X25519 (fell back, kem=MLKEM768)"
FOR_PRINT = "X25519 (fell back from ML-KEM-768)"


def negotiate(db, campaign, kem, used, ms, sig="rsa:2048", handshake=None):
    write_run(
        db.results,
        [handshake or complete(ms, group_name=used, server_bytes=1000 * ms)],
        campaign=campaign,
        factors={"kem": kem, "sig": sig, "client_groups": "kem:X25519", "server_groups": "kyber512:X25519"},
        classical_fallback=used != kem,
        measured_ns=10**9,
        usage=dict.fromkeys(SIDES, Usage(handshakes=1, cpu_user_ns=1, cpu_system_ns=1, peak_rss_bytes=1)),
    )


@pytest.fixture(scope="module")
def fallen(scratch):
    for kem, used, ms in (
        ("MLKEM768", "X25519", 1),
        ("sikep434", "X25519", 2),
        ("X25519", "X25519", 3),
        ("kyber512", "kyber512", 4),
    ):
        negotiate(scratch, "fallen", kem, used, ms)
        negotiate(scratch, "fallen", kem, used, ms + 10, sig="ed25519")
    return scratch


@pytest.mark.parametrize(
    "name", ["phases", "pareto", "rates", "volume", "matrix", "asymmetry", "ranking-latency", "deviation"]
)
def test_a_row_is_classed_by_its_group(fallen, name):
    found = [row for row in results(fallen, name, "fallen") if row.kem in ("MLKEM768", "sikep434")]
    facts = {(row.level("kem"), row.is_classical("kem"), row.broken) for row in found}
    assert facts == {(1, True, False)}


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        *(
            (name, "svg")
            for name in ("phases", "rates", "matrix", "asymmetry", "ranking-latency", "deviation")
        ),
        *((name, "tex") for name in ("algorithms", "configurations")),
        *((name, "csv") for name in ("latencies", "deviations")),
    ],
)
def test_a_row_is_named_by_its_group_and_says_that_it_fell_back(fallen, name, ending):
    text = "".join(entry.files.get(ending, b"").decode() for entry in entries(fallen, name, "fallen"))
    text = re.sub("</text><text[^>]*>", " ", text)
    name, asked = (FELL_BACK, "MLKEM768") if ending == "csv" else (FOR_PRINT, "ML-KEM-768")
    assert text.count(name) == text.count(asked) > 0


def test_a_fallback_is_not_on_the_post_quantum_front(fallen):
    negotiate(fallen, "unfinished", "MLKEM768", None, 1, handshake=failed("timeout"))
    (figure,) = entries(fallen, "pareto", "fallen")
    written = parse_csv(figure.files["csv"])
    assert [row["kem"] for row in written if row["on_front"] == "true"] == ["kyber512"]
    assert {
        (row["group_name"], row["classical_fallback"]) for row in written if row["kem"] == "MLKEM768"
    } == {("X25519", "true")}
    (row,) = results(fallen, "configurations", "unfinished")
    assert (row.level("kem"), row.is_classical("kem")) == (None, True)


def test_only_a_row_that_got_x25519_is_the_baseline(scratch):
    for sig in ("rsa:2048", "mldsa44"):
        for kem in ("X25519", "MLKEM512"):
            handshake = complete(1, group_name="MLKEM768")
            write_run(scratch.results, [handshake], campaign="no-base", factors={"kem": kem, "sig": sig})
    assert entries(scratch, "deviation", "no-base") == []
    assert entries(scratch, "algorithms", "no-base")


def test_a_comparison_says_which_side_fell_back(fallen):
    found = compare(fallen, "kem=X25519", "kem=MLKEM768", campaigns=["fallen"])
    assert {(row["group_name_b"], row["classical_fallback_b"]) for row in found.records()} == {
        ("X25519", True)
    }
    assert {row["B negotiated"] for row in lines_of(found.table())} == {"X25519 (fell back)"}
    assert f"B negotiated: {FELL_BACK}" in found.warnings
