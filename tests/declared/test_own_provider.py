"""`--provider FILE.so`."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from pqtap_model.errors import UsageError
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.stacks.compiler import cc
from tests.declared.support import MODELS, SHORT, stranger
from tests.support.cli import Pqtap

OWN = ("--kem", "strangekem1", "--sig", "STRANGESIG")


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def test_a_provider_that_pqtap_has_never_seen_shakes_hands_under_its_own_names(pqtap, provider):
    pqtap("run", "--provider", provider, *SHORT)
    rows = pqtap.sql(
        """select distinct kem, group_name, group_id, client_share_bytes, server_share_bytes, sig, modelled
        from handshakes where valid and status = 'complete' order by group_id, sig"""
    )
    assert [tuple(row.values()) for row in rows] == [
        ("X25519", "X25519", 29, 32, 32, "rsa:2048", False),
        ("X25519", "X25519", 29, 32, 32, "strangesig", False),
        ("StrangeKEM-1", "StrangeKEM-1", 0xFE71, 100, 111, "rsa:2048", False),
        ("StrangeKEM-3", "StrangeKEM-3", 0xFE73, 300, 311, "rsa:2048", False),
        ("strange_dh", "strange_dh", 0xFE74, 100, 100, "rsa:2048", False),
    ]
    assert {run["versions"]["provider"] for run in pqtap.manifests()} == {sha256(provider)}
    assert len(pqtap.sql("select verdict from cost")) == 4
    (line,) = json.loads(pqtap("compare", "kem=X25519", "kem=strange-dh", "--format", "json").stdout)
    assert (line["kem_b"], line["also_differs"]) == ("strange_dh", None)


@pytest.mark.parametrize(
    "keys",
    [
        {"transport": "quic"},
        {"certificates": "web", "auth": "mutual"},
        {"algorithms": MODELS, "chain": "mine/strangesig", "client_groups": "kem:mykem"},
        pytest.param({"server_peer": "nginx"}, marks=pytest.mark.heavy),
        pytest.param({"chain": "falcon512/strangesig"}, marks=pytest.mark.heavy),
    ],
    ids=" ".join,
)
def test_it_works_with_the_other_factors(run, provider, keys):
    made = run(provider=provider, kem="StrangeKEM-3", sig="strangesig", **keys)
    assert {(row["status"], row["group_name"]) for row in made.rows} == {("complete", "StrangeKEM-3")}
    assert made.manifest.implementations["strangesig"] == "provider stranger.so"


def test_speed_times_all_that_it_advertises(pqtap, provider):
    rows = json.loads(
        pqtap("speed", "--provider", provider, "--rounds", 1, "--seconds", 0.002, "--format", "json").stdout
    )
    sizes = {
        (row["algorithm"], row["public_key_bytes"], row["output_bytes"]) for row in rows if row["rounds"]
    }
    listed = json.loads(pqtap("algorithms", "--provider", provider, "--format", "json").stdout)
    assert sizes == {(row["name"], row["public_key_bytes"], row["output_bytes"]) for row in listed}
    assert sizes == {
        ("StrangeKEM-1", 100, 111),
        ("StrangeKEM-3", 300, 311),
        ("strange_dh", 100, 100),
        ("strangesig", 40, 200),
    }
    assert (len(rows), pqtap.manifests()[0]["versions"]["provider"]) == (12, sha256(provider))


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="only root sees the kernel in a profile")
def test_a_profile_names_its_library_and_its_operations(pqtap, provider):
    pqtap("run", "--provider", provider, *OWN, "--profile", "--rounds", 1)
    for view, part, name in (
        ("cpu_share", "library", "stranger"),
        ("operation_share", "operation", "signing"),
    ):
        (row,) = pqtap.sql(f"select share from {view} where side = 'server' and {part} = '{name}'")
        assert row["share"] > 0.4


def test_it_serves_an_algorithm_that_openssl_has_too(run, tmp_path):
    flags = ['-DGROUP="MLKEM768"', "-DCODEPOINT=513", '-DGROUP_TYPE="ML-KEM-768"']
    made = run(provider=stranger(tmp_path / "fast.so", *flags), kem="ML-KEM-768")
    assert {(row["group_name"], row["client_share_bytes"]) for row in made.rows} == {("MLKEM768", "100")}
    assert made.manifest.implementations["MLKEM768"] == "provider fast.so"


def test_a_code_point_that_openssl_has_given_away_is_never_measured_as_another_algorithm(tmp_path):
    thief = stranger(tmp_path / "thief.so", '-DGROUP="thief"', "-DCODEPOINT=512")
    plan = make_plan([], {"provider": thief, "kem": ["X25519", "MLKEM512", "thief"]})
    assert [entry.configuration.kem for entry in plan.entries] == ["X25519"]
    assert all("code point" in reason for reason in plan.unsupported)


@pytest.mark.heavy
@pytest.mark.sample
def test_a_changed_file_is_noticed_on_resuming_and_its_runs_pool_apart(pqtap, tmp_path):
    file = stranger(tmp_path / "mine.so")
    (tmp_path / "e.toml").write_text('provider = "mine.so"\nsig = "strangesig"')
    pqtap("run", tmp_path / "e.toml", *SHORT, "--name", "n")
    pqtap("resume", "n", "--rounds", 2)
    earlier = sha256(file)
    stranger(file, "-DROUNDS=5000")
    said = pqtap("resume", "n", "--rounds", 3, status=2).stderr
    assert f"changed from {earlier} to {sha256(file)}" in " ".join(said.split())
    pqtap("resume", "n", "--rounds", 3, "--allow-changes")
    assert [row["runs"] for row in pqtap.sql("select runs from latency order by runs")] == [1, 2]


def test_the_libraries_that_it_loads_go_with_it_and_are_hashed_too(run, tmp_path):
    (source := tmp_path / "rounds.c").write_text("unsigned rounds = 5000;")
    cc("-shared", "-fPIC", source, "-Wl,-soname,librounds.so", "-o", library := tmp_path / "librounds.so")
    (header := tmp_path / "rounds.h").write_text("extern unsigned rounds;\n#define ROUNDS rounds")
    file = stranger(tmp_path / "linked.so", "-include", header, library, "-Wl,-rpath,$ORIGIN")
    versions = run(provider=file, sig="strangesig").manifest.versions
    assert versions["provider's librounds.so"] == sha256(library)


@pytest.mark.parametrize("command", ["run", "speed"])
@pytest.mark.heavy
@pytest.mark.sample
def test_a_copied_campaign_asks_before_it_loads_the_provider(pqtap, tmp_path, command):
    marker = tmp_path / "loaded"
    (source := tmp_path / "tell.c").write_text(
        "#include <fcntl.h>\n"
        f'__attribute__((constructor)) static void tell(void) {{ creat("{marker}", 0600); }}'
    )
    file = stranger(tmp_path / "telling.so", source)
    pqtap(command, "--provider", file, *OWN, *SHORT, "--name", "n")
    shutil.copytree(pqtap.results / "campaigns", tmp_path / "copy/campaigns")
    marker.unlink()
    with Pqtap(tmp_path / "copy") as elsewhere:
        elsewhere("status")
        assert f"the provider {file}" in elsewhere("resume", "n", "--rounds", 2, status=2).stderr
        assert not marker.exists()
        elsewhere("resume", "n", "--rounds", 2, "--trust")
    assert marker.exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "There is no file"),
        ("", "no shared library"),
        ("int other;", "does not work as a provider"),
        ("int OSSL_provider_init(void) { return 0; }", "does not work as a provider"),
        ("int OSSL_provider_init(void) { __builtin_trap(); }", "it crashed"),
        (
            "int OSSL_provider_init(void *a, void *b, void **out) "
            "{ static long none[2]; *out = none; return a != b; }",
            "brings no group and no signature",
        ),
    ],
)
def test_what_is_no_provider_for_tls_is_refused(tmp_path, source, message):
    file = tmp_path / "wrong.so"
    if source:
        (tmp_path / "wrong.c").write_text(source)
        cc("-shared", "-fPIC", tmp_path / "wrong.c", "-o", file)
    elif source is not None:
        file.write_text("text")
    with pytest.raises(UsageError, match=message):
        make_plan([], {"provider": file})


@pytest.mark.heavy
def test_oqs_provider_shakes_hands(pqtap):
    if not (setting := os.environ.get("PQTAP_TEST_OQS_PROVIDER")):
        pytest.skip("PQTAP_TEST_OQS_PROVIDER is not set")
    (file,) = Path(setting).glob("lib*/ossl-modules/oqsprovider.so")
    kems, sigs = {"frodo640aes", "x25519_mlkem512"}, {"mayo1", "rsa3072_sphincssha2128fsimple"}
    pqtap("run", "--provider", file, "--kem", ",".join(kems), "--sig", ",".join(sigs), *SHORT)
    rows = pqtap.sql("select group_name, sig, stack, failures from latency")
    assert {tuple(row.values()) for row in rows} == {
        (kem, sig, "openssl-3.5", 0) for kem in kems for sig in sigs
    }
