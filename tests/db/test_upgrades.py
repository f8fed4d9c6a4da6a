"""Hashes and the places of columns stay, in a stored database and in a fresh one, when factors are added."""

import gzip
import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import pqtap_db
from pqtap_db import schema
from pqtap_db.server import program
from pqtap_model.factors import FIRST_FACTORS
from pqtap_model.paths import asset
from tests.db.folders import all_views, uploaded, write_run
from tests.support.cli import Pqtap

STORED = Path(__file__).parents[1] / "stored/format-1"
DEPLOYMENTS = STORED.with_name("format-2") / "deployments"
# As the first release computes them.
HASHES = {
    "b6eb23dc-dce9-5717-b9cf-8d9a4e1d0dac",
    "be38e6df-83c0-58c2-8ed1-31a1548cfbbe",
    "df26bada-53cb-597f-8cbe-10941089f805",
}
IMPORT_HASH = "18e26637-0252-5d70-b25f-208502fdce62"


@pytest.fixture
def sample():
    return STORED


@pytest.fixture
def released(new_dsn, tmp_path, sample):
    """The stored database, not yet upgraded, beside its results folder."""
    dsn = new_dsn("template0")
    dump = gzip.decompress((sample / "database.sql.gz").read_bytes())
    psql = [program("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", dsn]
    subprocess.run(psql, input=dump, check=True)
    results = shutil.copytree(sample / "results", tmp_path / "stored")
    with closing(pqtap_db.open_connection(dsn)) as connection:
        yield pqtap_db.Database(connection, results, dsn, private=False)


@pytest.fixture
def with_factor(tmp_path):
    """Makes the program as it is once the factor `ecn` is declared."""
    root = tmp_path / "with-factor"
    file = shutil.copytree(asset("model/pqtap_model"), root / "model/pqtap_model") / "factors.py"
    for name in ("db", "wire"):
        (root / name).symlink_to(asset(name))
    declared = '    ecn: Annotated[str, Factor(str, "Congestion notification.")] = "off"\n\n    @property\n'
    file.write_text(file.read_text().replace("    @property\n", declared, 1))

    def program(results, dsn):
        later = Pqtap(results)
        later.env |= {"PYTHONPATH": str(root / "model"), "PQTAP_DB": dsn}
        return later

    return program


def layout(db):
    views = db.column("select viewname from pg_views where schemaname = 'public'")
    return {view: schema.columns(db, view) for view in views}


def hashes(db):
    return set(db.column("select configuration from runs"))


def test_an_upgraded_database_equals_a_fresh_one_and_moves_no_column(released, db):
    before = layout(released)
    assert hashes(released) == HASHES
    schema.upgrade(released)
    with uploaded(released.results, db.dsn) as fresh:
        assert hashes(fresh) == HASHES
        assert layout(fresh) == layout(released)
        assert all_views(fresh) == all_views(released)
    assert {view: layout(released)[view][: len(names)] for view, names in before.items()} == before
    assert len(before) == 16


@pytest.mark.parametrize("sample", [DEPLOYMENTS], ids=["deployments"])
def test_new_columns_follow_the_later_factors_in_fresh_and_upgraded_databases(released, db):
    schema.upgrade(released)
    assert layout(released) == layout(db)


def test_a_stored_campaign_stays_one_when_its_folder_is_loaded_again(released):
    schema.upgrade(released)
    pools = released.query("select run, campaign, configuration, pool from runs order by run")
    assert not pqtap_db.catch_up(released).failed
    assert released.query("select run, campaign, configuration, pool from runs order by run") == pools


def test_a_campaign_that_the_second_release_resumed_stays_one(released):
    released.query(
        "update store.runs set manifest = manifest || %s where round = 2",
        [json.dumps({"campaign_created_at": "2026-12-25T06:45:17.034578Z"})],
    )
    schema.upgrade(released)
    assert hashes(released) == HASHES


@pytest.mark.parametrize("sample", [DEPLOYMENTS], ids=["deployments"])
def test_an_upgrade_parts_the_namesakes_that_were_pooled(released):
    before = released.query("select configuration, pool from runs where campaign = 'search'")
    released.query("""
        update store.runs set configuration = theirs.configuration, campaign_created_at = '2030-01-01'
        from (select configuration from runs where kem = 'X25519' and label = 'turns') as theirs
        where run in (select run from runs where label = 'web');
        update store.runs theirs set manifest = ours.manifest from store.runs ours
        where ours.configuration = theirs.configuration
            and ours.campaign_created_at < theirs.campaign_created_at
    """)
    schema.upgrade(released)
    rows = released.query("select campaign, total_ms from latency where kem = 'X25519' and label = 'turns'")
    assert sorted(row["total_ms"] for row in rows) == pytest.approx([0.7508775, 0.9734755])
    assert len({row["campaign"] for row in rows}) == 2
    pqtap_db.catch_up(released)
    assert released.query("select configuration, pool from runs where campaign = 'search'") == before
    assert released.column("select count(*) from store.campaigns where name = 'search'") == [1]


@pytest.mark.parametrize("sample", [DEPLOYMENTS], ids=["deployments"])
def test_an_upgrade_finds_the_fallbacks_of_an_imports_incomplete_handshakes(released):
    released.query("update store.runs set imported_from = 'x.pcap'")
    released.query("update store.handshakes set status = 'no_finished', classical_fallback = true")
    schema.upgrade(released)
    assert released.column("select distinct classical_fallback from runs") == [True]


def test_an_upgrade_fills_in_the_links_and_fallbacks_of_stored_runs(released):
    released.query(
        """
        update store.configurations set link_rtt_ns = 5e6, factors = factors || jsonb_build_object(
            'link', case label when 'plain' then 'delay 2.5ms' else 'delay 2.5ms 1ms' end
        ) where link is not null;
        update store.runs set imported_from = 'x.pcap' from store.configurations c
        where c.configuration = runs.configuration and label = 'hybrid'
        """
    )
    schema.upgrade(released)
    rows = released.query("select label, round_trips, classical_fallback from latency order by label")
    assert [tuple(row.values()) for row in rows] == [("hybrid", None, None), ("plain", 1, False)]


def test_a_new_factor_goes_last_and_changes_no_hash(released, db, new_dsn, with_factor):
    now = layout(db)
    unknown = dict.fromkeys([*FIRST_FACTORS, "ecn"]) | {"kem": "X25519"}
    write_run(released.results, [1], factors=unknown, imported_from="x.pcap")
    wanted = {view: [*names, "ecn"] if "configuration" in names else names for view, names in now.items()}

    for dsn in (released.dsn, db.dsn, new_dsn("template0")):
        (program := with_factor(released.results, dsn))("load")
        rows = json.loads(program("sql", "table runs", "--format", "json").stdout)
        assert {row["configuration"] for row in rows} == {*HASHES, IMPORT_HASH}
        assert {(row["campaign"], row["ecn"]) for row in rows} == {
            ("night", "off"),
            ("primitives", None),
            ("c", None),
        }
        with closing(pqtap_db.open_connection(dsn)) as connection:
            assert layout(pqtap_db.Database(connection, released.results, dsn, private=False)) == wanted


@pytest.mark.heavy
@pytest.mark.sample
def test_a_new_factor_ends_the_lines_of_compare_and_of_a_reports_csv(cli, db, with_factor, tmp_path):
    for campaign in "ab":
        write_run(db.results, [1], campaign=campaign)
    cli("load")
    (tmp_path / "report.toml").write_text('show = {name = "configurations"}')

    def headers(program):
        program("report", "--file", tmp_path / "report.toml")
        texts = [(db.results / "report/campaigns/a/configurations.csv").read_text()]
        return [text.split()[0] for text in [*texts, program("compare", "a", "b", "--format", "csv").stdout]]

    wanted = [f"{header},ecn" for header in headers(cli)]
    assert headers(with_factor(db.results, db.dsn)) == wanted
