import csv
import shutil
import time
from contextlib import contextmanager

import pytest
from msgspec import structs

import pqtap_db
import pqtap_wire as wire
from pqtap import loading
from pqtap_importing.inputs import Labels, find
from pqtap_model import runfolder
from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.factors import parse_value
from pqtap_model.hashing import digest
from pqtap_model.manifest import Manifest
from pqtap_wire.records import dissect
from tests.db.folders import all_views, uploaded
from tests.support.columns import EXTENDED_COLUMNS


def quiet(*_):
    pass


def load(db, *paths, merge=False, **labels):
    return loading.load_inputs(db, find(paths), Labels(**labels), quiet, merge=merge)


def redissect(db):
    return loading.dissect_again(db, None, quiet)


@pytest.fixture
def sample(shared):
    return shared / "dataset-sample" / "all-kem-scenarios"


@pytest.fixture
def copy_sample(sample, tmp_path):
    def copy(name):
        folder = shutil.copytree(sample, tmp_path / "dataset" / name, copy_function=shutil.copyfile)
        for subfolder in (folder, *folder.iterdir()):
            subfolder.chmod(0o755)
        return folder

    return copy


@pytest.fixture
def older_dissector(monkeypatch):
    """Installs a dissector that gives wrong values in some columns."""

    def install(**wrong):
        @contextmanager
        def mistaken(*arguments, **options):
            with dissect(*arguments, **options) as (records, summary):
                yield (structs.replace(one, **wrong) for one in records), summary

        monkeypatch.setattr("pqtap_importing.convert.dissect", mistaken)

    return install


def test_the_dataset_sample_gives_the_medians_and_bytes_of_the_authors_scripts(cli, db, sample):
    assert "3 new" in cli("load", sample.parent).stderr
    ours = {row["kem"]: row for row in db.query("table latency")}
    expected = list(csv.DictReader((sample.parent / "expected-latencies.csv").read_text().splitlines()))
    assert len(ours) == len(expected)
    for theirs in expected:
        row = ours[theirs["kem"]]
        medians = [float(theirs[f"part{part}Median"]) for part in ("A", "B", "All")]
        assert [row["ch_to_sh_ms"], row["sh_to_fin_ms"], row["total_ms"]] == pytest.approx(medians, rel=0.01)
        assert row["client_bytes"] == int(theirs["clientServerBytes"])
        assert row["server_bytes"] == int(theirs["serverClientBytes"])
        assert (row["sig"], row["link"]) == (theirs["sig"], parse_value("link", theirs["trafficEmulation"]))
        assert (row["campaign"], row["flush"], row["initcwnd"]) == ("all-kem-scenarios", "push", None)
    assert db.column("select count(*) from handshakes") == [sum(int(row["connections"]) for row in expected)]


def test_a_moved_dataset_is_known_and_neither_copied_nor_altered(db, sample, copy_sample):
    copy = copy_sample(sample.name)
    before = digest(copy)
    assert load(db, copy).new == 3
    assert load(db, sample) == pqtap_db.Loaded(known=3)
    assert digest(copy) == before
    assert not list(db.results.rglob("*.zst"))


def test_the_datasets_other_spellings_are_read(db, sample, copy_sample):
    folder = copy_sample("level1-nopush")
    for side in ("pre", "post"):
        capture = folder / "timestamper" / f"latencies-{side}_run000.pcap.zst"
        capture.rename(capture.with_name(f"latencies-{side}.pcap_run0.zst"))
    (folder / "client" / "client_run000.loop").write_text("kem_alg: x25519\nsig_alg: 'rsa:2048'\n")
    (folder.parent / "renamed").symlink_to(sample)
    assert load(db, folder.parent).new == 6
    rows = db.query("select campaign, flush, link from latency where kem = 'X25519' order by campaign")
    assert [tuple(row.values()) for row in rows] == [
        ("level1-nopush", "buffered", "none"),
        ("renamed", None, "delay 10ms"),
    ]


def test_bad_runs_are_reported_and_the_others_load(db, copy_sample):
    folder = copy_sample("all-kem")
    (folder / "timestamper" / "latencies-post_run000.pcap.zst").unlink()
    (folder / "client" / "client_run001.loop").write_text("{")
    (folder / "client" / "client_run002.loop").write_text('{"kem_alg": "bikel1", "sig_alg": "rsa:2048"}')
    first, second = sorted(load(db, folder).failed)
    assert "run 0 was not loaded: it has no timestamper/latencies-post" in first
    assert "run 1 was not loaded: client_run001.loop is not JSON" in second
    assert db.column("select invalid_reason from runs") == ["the wire shows the group hqc128, not bikel1"]


def test_perf_recordings_go_through_the_reader_and_mark_the_run_as_profiled(db, copy_sample, monkeypatch):
    folder = copy_sample("level1-perf")
    for name in ("perf-client_run000.data", "perf-client.data.tar_run000.bz2", "perf-client_run001.data"):
        (folder / "client" / name).touch()

    def read_recording(side, data, symbols, handshakes):
        if symbols is None:
            raise PqtapError("perf cannot read it.")
        window = {"side": side, "handshakes": handshakes, "cycles": 7600, "user_only": False}
        return {"cpu_windows": [window], "cpu_libraries": [{"side": side, "library": "libc", "share": 1}]}

    monkeypatch.setattr("pqtap_importing.convert.read_recording", read_recording)
    assert load(db, folder).new == 3
    assert db.query("table latency") == []
    assert db.column("select cycles_per_handshake from cpu_profile") == [100]
    assert "perf cannot read it" in db.column("select warnings[1] from runs where kem = 'kyber512'")[0]


@pytest.mark.heavy
def test_an_import_that_is_killed_continues(cli, db, copy_sample):
    folders = [copy_sample(f"all-kem-{number}") for number in range(20)]
    importer = cli.start("load", folders[0].parent)
    while importer.poll() is None and len(list(db.results.glob("imported/*"))) < 6:
        time.sleep(0.005)
    importer.kill()
    importer.communicate()
    cli("load", folders[0].parent)
    assert db.column("select count(*) from latency where runs = 1") == [60]
    assert not list(db.results.rglob(".draft-*"))


def test_a_foreign_capture_has_its_labels_and_no_other_factor(cli, db, shared):
    capture = shared / "captures" / "zeek-hrr.pcap"
    cli("load", capture, "--name", "<i>50%_o'x", "--label", "office", "--set", "SIG=ML-DSA-65")
    [row] = db.query("table latency")
    assert (row["campaign"], row["label"], row["sig"]) == ("<i>50%_o'x", "office", "mldsa65")
    assert (row["kem"], row["mode"], row["handshakes"]) == ("P-256", "hrr", 1)
    assert {row[name] for name in ("stack", "link", "mtu", "stamps", "client_ms", "handshakes_per_s")} == {
        None
    }


def test_groups_modes_and_older_tls_in_one_capture_are_never_pooled(db, shared, caplog):
    capture = shared / "captures" / "mercury-geneve-kyber.pcap"
    load(db, capture, factors={"kem": "X25519"})
    assert (
        db.query(
            "select 1 from handshakes where valid and (kem <> group_name or resumed <> (mode = 'resume'))"
        )
        == []
    )
    assert db.column("select count(*) from latency group by transport order by transport") == [1, 4]
    with dissect([capture]) as (_, summary):
        assert db.column("select count(*) from handshakes") == [summary.handshakes]
    assert "not X25519, and are stored so" in caplog.text


def test_naming_the_group_later_does_not_count_a_capture_twice(db, shared):
    load(db, shared / "captures" / "zeek-hrr.pcap")
    assert load(db, shared / "captures" / "zeek-hrr.pcap", factors={"kem": "P-256"}).known == 1
    assert db.column("select runs from latency") == [1]


def test_a_file_for_each_direction_can_be_merged(db, sample):
    assert load(db, *sample.glob("timestamper/*run000*"), merge=True).new == 1
    assert db.column("select handshakes from latency") == [76]


def test_what_is_no_capture_is_a_usage_error(db, tmp_path):
    (tmp_path / "text").write_text("hello, this is not a capture\n")
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "bare").write_bytes(bytes.fromhex("d4c3b2a1 02000400 00000000 00000000 ffff0000 01000000"))
    for path in (tmp_path / name for name in ("bare", "text", "empty", "folder", "missing")):
        with pytest.raises(UsageError, match=path.name):
            load(db, path)
    assert db.query("table runs") == []


def test_redissected_imports_supersede_the_old_ones(
    db, new_dsn, shared, sample, older_dissector, monkeypatch
):
    older_dissector(client_bytes=1, group_name="P-256")
    load(db, sample, shared / "captures" / "illustrated-tls13.pcap")
    old = {folder: digest(folder) for folder in runfolder.find(db.results)}
    monkeypatch.undo()

    assert redissect(db).new == 5
    assert redissect(db).new == 0

    assert sorted(db.column("select client_bytes from latency")) == [489, 689, 1457, 3114]
    assert {folder: digest(folder) for folder in old} == old
    with uploaded(db.results, new_dsn()) as rebuilt:
        assert all_views(rebuilt) == all_views(db)


def test_a_redissected_run_of_ours_keeps_what_only_the_endpoints_know(db, sample):
    manifest = Manifest(campaign="c", testbed="t")
    with runfolder.draft(runfolder.runs_dir(db.results, "c") / "1") as draft:
        wire.merge(list(sample.glob("timestamper/*run000*")), draft.path / runfolder.CAPTURE)
        with dissect([draft.path / runfolder.CAPTURE]) as (records, _):
            stored = [name for name in EXTENDED_COLUMNS if name != "transport"]
            seen = [{name: getattr(one, name) for name in stored} for one in records]
        rows = [row | {"client_bytes": 1, "client_ns": 7, "warmup": False, "failure": ""} for row in seen]
        rows[0] |= {"status": "alert", "failure": "server: bad certificate"}
        rows[1] |= {"status": "timeout", "warmup": True}
        draft.write_table("handshakes", list(rows[0]), [*rows, {"status": "timeout", "warmup": False}])
        draft.publish(manifest)

    assert redissect(db).new == 1
    assert redissect(db).new == 0

    [row] = db.query("table latency")
    assert (row["runs"], row["handshakes"], row["failures"], row["timeouts"]) == (1, 74, 2, 1)
    assert (row["client_bytes"], row["client_ms"]) == (689, 7e-6)
    assert db.column("select supersedes from runs") == [str(manifest.id)]


def test_an_import_says_which_checks_had_no_evidence(db, shared, sample):
    load(db, shared / "captures" / "zeek-hrr.pcap", sample)
    rows = db.query("select distinct testbed, valid, unverified from runs order by testbed")
    assert [(row["valid"], set(row["unverified"])) for row in rows] == [
        (True, {"drops", "continuity", "coverage", "signature"}),
        (True, {"drops", "continuity", "coverage", "signature", "hellos", "outcome", "resumption"}),
    ]


def test_an_import_that_fell_back_to_a_classical_group_says_so(db, shared, sample):
    load(db, shared / "captures" / "awkward" / "own-classical-fallback.pcap", sample)
    fell_back = "select distinct campaign from {} where classical_fallback"
    for view in ("handshakes", "runs", "latency"):
        assert db.column(fell_back.format(view)) == ["own-classical-fallback"]
