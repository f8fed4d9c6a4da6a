"""The paper's own medians go in; what comes out is checked against plain arithmetic on the same files."""

import csv

import numpy as np
import pytest

from pqtap_model.catalogue import lookup
from tests.db.folders import complete, write_run
from tests.eval.reading import entries, parse_csv, rows


def published(shared, file, experiment=None):
    with (shared / "reference" / file).open() as lines:
        return {
            (lookup(row["kem"], "kem").name, lookup(row["sig"], "sig").name): {
                "ms": float(row["ch_to_sh_median_ms"]) + float(row["sh_to_fin_median_ms"]),
                "client_bytes": int(row["client_bytes"]),
                "server_bytes": int(row["server_bytes"]),
            }
            for row in csv.DictReader(lines)
            if row.get("experiment") == experiment
        }


def store(db, campaign, medians):
    for (kem, sig), row in medians.items():
        handshake = complete(row["ms"], client_bytes=row["client_bytes"], server_bytes=row["server_bytes"])
        write_run(db.results, [handshake], campaign=campaign, factors={"kem": kem, "sig": sig})


def test_deviations_equal_the_papers_formula(shared, scratch):
    baseline = ("X25519", "rsa:2048")
    medians = published(shared, "cross_levels.csv", "level3")
    medians[baseline] = published(shared, "table2a_all_kem.csv")[baseline]
    store(scratch, "level3", medians)
    ms = {pair: row["ms"] for pair, row in medians.items()}
    expected = {
        (kem, sig): ms[kem, "rsa:2048"] + ms["X25519", sig] - ms[baseline]
        for kem, sig in ms
        if ("X25519", sig) in ms
    }

    (sheet,) = entries(scratch, "deviations", "level3")
    header = b"index,level,kem,sig,partAllMedian,num_sig,num_kem,expected,variance,percent\n"
    assert sheet.files["csv"].startswith(header)
    written = {(row["kem"], row["sig"]): row for row in parse_csv(sheet.files["csv"])}
    assert written.keys() == expected.keys()
    assert len(written) > 50
    for pair, row in written.items():
        assert float(row["expected"]) == pytest.approx(expected[pair])
        assert float(row["variance"]) == pytest.approx(expected[pair] - ms[pair], abs=1e-9)
        assert float(row["percent"]) == pytest.approx(100 * (1 - ms[pair] / expected[pair]), abs=1e-9)

    drawn = {(row["kem"], row["sig"]): row["deviation_ms"] for row in rows(scratch, "deviation", "level3")}
    kems = ["P-384", "bikel3", "hqc192", "kyber768", "kyber90s768"]
    sigs = ["dilithium3", "dilithium3_aes", "sphincsharaka192fsimple"]
    assert drawn == pytest.approx({(k, s): expected[k, s] - ms[k, s] for k in kems for s in sigs}, abs=1e-9)


def test_rankings_equal_the_papers_scaling(shared, scratch):
    tables = {
        "kem": published(shared, "table2a_all_kem.csv"),
        "sig": published(shared, "table2b_all_sig.csv"),
    }
    store(scratch, "table2", tables["kem"] | tables["sig"])
    left_out = {"kyber90s512", "kyber90s768", "kyber90s1024", "rsa:1024"}
    left_out |= {"dilithium2_aes", "dilithium3_aes", "dilithium5_aes"}
    for exhibit, columns in (
        ("ranking-latency", ["ms"]),
        ("ranking-volume", ["client_bytes", "server_bytes"]),
    ):
        ranked = rows(scratch, exhibit, "table2")
        for place, (kind, table) in enumerate(tables.items()):
            values = {
                pair[place]: sum(map(row.get, columns))
                for pair, row in table.items()
                if pair[place] not in left_out
            }
            logs = np.log(list(values.values()))
            ranks = np.interp(logs, (logs.min(), logs.max()), (0, 9)).round()
            assert {row[kind]: row["rank"] for row in ranked if row["kind"] == kind} == dict(
                zip(values, ranks, strict=True)
            )


def test_our_copy_of_the_published_figures_is_the_papers(shared, scratch):
    medians = published(shared, "table2b_all_sig.csv")
    store(scratch, "table2b", medians)
    with (shared / "reference/table4_scenarios.csv").open() as lines:
        totals = {
            lookup(row["sig"]).name: row
            for row in reversed(list(csv.DictReader(lines)))
            if row["kem"] == "X25519"
        }
    beside = entries(scratch, "published", "table2b")[-1].item.records
    assert {row["sig"] for row in beside} == {sig for _, sig in medians}
    for row in beside:
        assert row["published_total_ms"] == float(totals[row["sig"]]["none_ms"])
        assert row["published_server_bytes"] == row["server_bytes"]


@pytest.mark.heavy
@pytest.mark.sample
def test_latencies_csv_of_the_dataset_sample_is_what_the_papers_scripts_wrote(shared, pqtap, tmp_path):
    pqtap("load", shared / "dataset-sample")
    (tmp_path / "report.toml").write_text('show = {name = "latencies"}')
    pqtap("report", "--file", tmp_path / "report.toml", "--out", tmp_path / "out")
    ours = parse_csv((tmp_path / "out/campaigns/all-kem-scenarios/latencies.csv").read_bytes())
    theirs = parse_csv((shared / "dataset-sample/expected-latencies.csv").read_bytes())
    assert list(ours[0]) == list(theirs[0])
    for row, expected in zip(ours, theirs, strict=True):
        del expected["connections"]  # theirs is s_time's count, with the warm-up
        for column, value in expected.items():
            if column.startswith("part"):
                assert float(row[column]) == pytest.approx(float(value), rel=0.01)
            else:
                assert row[column] == value, column
