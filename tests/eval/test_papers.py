"""The exhibits that follow Paquin, Montenegro, Döring and Tasopoulos, and the papers' own figures."""

import csv
import statistics

import pytest

from pqtap_eval.report.computed import papers
from pqtap_eval.results.measured import Measured
from pqtap_model.catalogue import lookup
from pqtap_model.intervals import Estimate
from pqtap_model.link import Link
from pqtap_model.paths import asset
from pqtap_testbed.planning.request import make_plan
from tests.db.folders import MS, complete, failed, write_run
from tests.eval.reading import entries, parse_csv, rows, svg_texts


def published(paper):
    lines = asset(f"eval/pqtap_eval/report/computed/published/{paper.file}").read_text().splitlines()
    return list(csv.DictReader(line for line in lines if line[0] != "#"))


def connect(db, campaign, client_ms, tls_bytes=700, others=(), round=1, **factors):
    """Ten connections, each of which then waits for the close half as long again."""
    sizes = {"client_tls_bytes": 300, "server_tls_bytes": tls_bytes}
    made = [complete(client_ms / 2, client_ns=int(client_ms * MS), **sizes)] * 10
    timed = {"measured_ns": int(15 * client_ms * MS), "round": round}
    write_run(db.results, [*made, *others], campaign=campaign, factors={"sig": "ed25519"} | factors, **timed)


@pytest.mark.parametrize("paper", papers.PAPERS, ids=lambda paper: paper.file)
def test_a_papers_file_is_spelled_as_the_views_are(paper):
    lines = published(paper)
    assert len({(line["kem"], line["sig"], line.get("link"), line.get("auth")) for line in lines}) == len(
        lines
    )
    for line in lines:
        assert [lookup(line[kind], kind).name for kind in ("kem", "sig")] == [line["kem"], line["sig"]]
        assert str(Link.parse(link := line.get("link", "none"))) == link


@pytest.mark.parametrize(
    ("paper", "experiments", "count"),
    [
        (papers.paquin, ["paquin", "paquin-sig"], 6 * 32),
        (papers.montenegro, ["montenegro-delay", "montenegro-loss", "montenegro-mutual"], 9 * 13),
        (papers.montenegro, ["montenegro-hqc"], 14),
        (papers.tasopoulos, ["tasopoulos"], 22),
    ],
)
def test_every_configuration_of_a_papers_experiment_has_its_published_line(paper, experiments, count):
    planned = [
        Measured(
            dimensions=entry.factors,
            estimates={paper.measures[0]: Estimate(1)},
            **dict.fromkeys(("pool", "conditions", "replicates", "outcomes", "started_at")),
        )
        for entry in make_plan(experiments, {}).entries
    ]
    found = list(filter(None, map(paper.beside, planned)))
    assert len(found) == sum(not row.number("page_bytes") for row in planned)
    assert len({row.key(["kem", "sig", "link", "auth"]) for row in found}) == count


def test_montenegros_rates_leave_out_the_wait_for_the_close(scratch):
    for kem, client_ms in {"X25519": 40, "MLKEM512": 50}.items():
        connect(scratch, "s_time", client_ms, kem=kem, link="delay 10ms")
    drawn = {row["kem"]: row for row in rows(scratch, "rates", "s_time")}
    assert [drawn[kem]["handshakes_in_10_s"] for kem in ("X25519", "MLKEM512")] == pytest.approx([250, 200])
    rates = scratch.column(
        "select handshakes_per_s from latency where campaign = 's_time' and kem = 'X25519'"
    )
    assert rates == pytest.approx([1000 / 60])

    figure, table = entries(scratch, "published", "s_time")
    assert (figure.key, table.key) == ("s_time/published-montenegro", "s_time/published-montenegro-table")
    first = parse_csv(table.files["csv"])[0]
    assert float(first["published_connections_per_s"]) == pytest.approx(259 / 11, rel=1e-3)
    assert float(first["ratio"]) == pytest.approx(25 / (259 / 11), rel=1e-3)
    assert figure.faults == []


def test_a_run_with_a_timeout_is_not_rated_by_its_survivors(scratch):
    for kem in ("X25519", "MLKEM512"):
        connect(scratch, "timed-out", 40, others=[failed("timeout")], kem=kem)
    drawn = rows(scratch, "rates", "timed-out")
    assert scratch.column("select distinct connections_per_s from latency where campaign = 'timed-out'") == [
        None
    ]
    assert [row["handshakes_in_10_s"] for row in drawn] == pytest.approx([10_000 / 60] * 2)


def test_the_volume_is_of_tls_bytes(scratch):
    for kem, size in {"X25519": 930, "MLKEM512": 1440}.items():
        connect(scratch, "volume", 1, size, kem=kem)
    (figure,) = entries(scratch, "volume", "volume")
    assert {"1.23", "1.74"} <= set(svg_texts(figure.files["svg"]))


def test_a_levels_cost_is_that_of_its_best_pairs(scratch):
    connect(scratch, "steps", 2, 700, kem="X25519")
    connect(scratch, "steps", 1, 1400, kem="MLKEM512")
    connect(scratch, "steps", 4, 2200, kem="MLKEM768", sig="ecdsa_p384")
    connect(scratch, "steps", 9, 1200, kem="P-384", sig="ecdsa_p384")
    low, high = rows(scratch, "levels", "steps")
    assert (low["level"], low["kem"], low["smallest_kem"]) == (1, "MLKEM512", "X25519")
    assert (high["level"], high["kem"], high["smallest_kem"]) == (3, "MLKEM768", "P-384")
    assert (high["rate_change_percent"], high["bytes_change_percent"]) == pytest.approx((-75, 50))


def test_the_matrix_has_the_mean_and_the_spread_of_its_runs(scratch):
    for kem, sig in [(kem, sig) for kem in ("X25519", "kyber512") for sig in ("ed25519", "falcon512")]:
        for number, client_ms in enumerate((1, 2, 4), 1):
            connect(scratch, "spread", client_ms, round=number, kem=kem, sig=sig)
    figure, table = entries(scratch, "matrix", "spread")
    assert svg_texts(figure.files["svg"]).count("583") == 4
    spreads = [float(row["stdev_per_s"]) for row in parse_csv(table.files["csv"])]
    assert spreads == pytest.approx([statistics.stdev([1000, 500, 250])] * 4)


def test_paquins_curves_are_drawn_beside_ours(scratch):
    for kem in ("P-256", "p256_frodo640aes"):
        for loss in ("", " loss 3%", " loss 10%"):
            connect(scratch, "paquin", 74.2, kem=kem, sig="ecdsa_p256", link=f"delay 15.6ms{loss}")
    figure, _ = entries(scratch, "published", "paquin")
    drawn = parse_csv(figure.files["csv"])
    frodo = {row["link_loss_percent"]: row["published_client_ms"] for row in drawn if "frodo" in row["kem"]}
    assert {float(loss): float(ms) for loss, ms in frodo.items()} == {0: 65.9, 3: 65.9, 10: 148.4}
    assert figure.faults == []


@pytest.mark.heavy
def test_the_22_handshakes_have_as_many_bytes_as_tasopouloss(pqtap):
    pqtap("run", "tasopoulos", "--name", "bytes")
    pqtap("report")
    table = parse_csv((pqtap.results / "report/campaigns/bytes/published-tasopoulos-table.csv").read_bytes())
    assert len(table) == 22
    for row in table:
        # Their classical certificates are larger than ours, and Picnic's signatures vary in length.
        allowed = 1300 if row["kem"] == "P-256" else 0.05 * int(row["published_total_tls_bytes"])
        assert int(row["total_tls_bytes"]) == pytest.approx(
            int(row["published_total_tls_bytes"]), abs=allowed
        )
