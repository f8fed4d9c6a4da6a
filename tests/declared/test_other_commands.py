"""Declared algorithms in series, explanations and bundles."""

import gzip
import json
import re

import pytest

from tests.declared.support import KEM, SHORT, SIG, experiment, stranger

pytestmark = pytest.mark.heavy

REFERENCES = (
    "select count(distinct reference), count(relative) as nights from history where measure = 'total'"
)


def test_a_series_follows_a_model(pqtap, tmp_path):
    file = experiment(tmp_path, 'kem = "mykem"\nsig = "mine"')
    for _ in range(2):
        pqtap("run", file, "--series", "s", *SHORT)
    assert pqtap.sql(REFERENCES) == [{"count": 1, "nights": 2}]
    assert "is modelled" in pqtap("history", "s", "--only", "kem=mykem").stdout


def test_a_series_sets_a_changed_provider_against_that_of_its_first_night(pqtap, tmp_path):
    for rounds in (5000, 3_000_000):
        file = stranger(tmp_path / "mine.so", f"-DROUNDS={rounds}")
        pqtap("run", "--provider", file, "--sig", "strangesig", "--series", "s", *SHORT)
    assert pqtap.sql(REFERENCES) == [{"count": 1, "nights": 2}]
    first, second = pqtap.sql("select relative from history where measure = 'total' order by started_at")
    assert second["relative"] > 2 * first["relative"]


def test_an_explanation_finds_the_declared_time_and_says_that_it_is_modelled(pqtap, tmp_path):
    pqtap("run", experiment(tmp_path, 'sig = ["ed25519", "slow"]', slow={**SIG, "sign": "20ms"}), *SHORT)
    (row,) = pqtap.sql("select run, handshake from handshakes where modelled limit 1")
    for words in (["kem=X25519"], ["sig=slow"], ["--run", row["run"], "--handshake", row["handshake"]]):
        assert "Modelled" in pqtap("explain", *words).stderr
    assert "Modelled" not in pqtap("explain", "sig=ed25519").stderr
    result = pqtap("explain", "sig=ed25519", "sig=slow", "--percentile", 50, "--format", "json")
    assert "Modelled" in result.stderr
    assert "server" in max(json.loads(result.stdout), key=lambda cause: cause["ms"])["cause"]


def test_a_bundles_report_file_names_a_model(pqtap, tmp_path):
    pqtap("run", experiment(tmp_path, 'sig = ["ed25519", "mine"]'), *SHORT, "--name", "n")
    (report := tmp_path / "paper.toml").write_text('[[show]]\nname = "table"\nwhere = { sig = "mine" }')
    pqtap("bundle", "n", "--file", report, "--out", bundle := tmp_path / "bundle")
    assert "identical" in pqtap("verify", bundle).stdout
    assert "modelled" in (bundle / "README.md").read_text()


def test_a_bundle_hides_the_names_of_the_authors_algorithms(pqtap, tmp_path):
    head = 'kem = "x25519_zelda"\n[mix]\nsig = { ed25519 = 1, ganon-sig = 2 }'
    file = experiment(tmp_path, head, zelda=KEM, **{"ganon-sig": SIG})
    pqtap("run", file, *SHORT, "--name", "n")
    hidden = ("--anonymous", "--hide", "Zelda", "--hide", "ganon", "--captures")
    said = pqtap("bundle", "n", *hidden, "--out", bundle := tmp_path / "bundle").stderr
    assert "stay within texts" not in said
    for path in bundle.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        assert not re.search(rb"(?i)zelda|ganon", bytes(path.relative_to(bundle)) + content), path
    claims = json.loads(pqtap("verify", bundle, "--rerun", "--format", "json").stdout)
    assert [claim["verdict"] for claim in claims if claim["measure"] == "server_tls_bytes"] == ["agrees"] * 2
    kept = bundle / "results/campaigns/n/experiment.toml"
    rows = json.loads(pqtap("run", kept, "--dry-run", "--format", "json").stdout)
    assert {(row["kem"], row["sig"]) for row in rows} == {
        ("x25519_algorithm1", sig) for sig in ("ed25519", "algorithm2-sig")
    }


def test_explained_rows_say_whether_they_are_modelled(pqtap, tmp_path):
    pqtap("run", experiment(tmp_path, 'sig = ["ed25519", "mine"]'), *SHORT, "--name", "n")
    each, apart = (
        json.loads(pqtap("explain", "n", *sides, "--format", "json").stdout)
        for sides in ((), ("sig=ed25519", "sig=mine"))
    )
    assert {(row["sig"], row["modelled"]) for row in each} == {("ed25519", False), ("mine", True)}
    assert {row["modelled"] for row in apart} == {True}


def test_an_anonymous_bundle_lacks_the_providers_path(pqtap, tmp_path):
    (folder := tmp_path / "telltale").mkdir()
    pqtap("run", "--provider", stranger(folder / "mine.so"), "--sig", "strangesig", *SHORT, "--name", "n")
    pqtap("bundle", "n", "--anonymous", "--out", bundle := tmp_path / "bundle")
    pqtap("verify", bundle)
    assert not [file for file in bundle.rglob("*") if file.is_file() and b"telltale" in file.read_bytes()]
