"""0-RTT: the request goes out with the ClientHello."""

import pytest

from pqtap_model.errors import UsageError
from pqtap_testbed.peers import Endpoint
from pqtap_testbed.planning.request import make_plan

heavy = pytest.mark.heavy
PAGE = {"kem": "X25519MLKEM768", "sig": "ecdsa_p256", "page_bytes": 1000, "min_handshakes": 7}
QUIC = {"transport": "quic"}
PAIRS = [
    {},
    *(pytest.param({"stack": name}, marks=heavy) for name in ("aws-lc", "boringssl", "rustls")),
    *(pytest.param({"stack": name, **QUIC}, marks=heavy) for name in ("rustls", "go")),
    pytest.param({"server_peer": "nginx"}, marks=heavy),
    pytest.param({"client_peer": "go", "server_peer": "caddy", **QUIC}, marks=heavy),
]


@pytest.mark.alone
@pytest.mark.sample(keys={"stack": "rustls", **QUIC})
@pytest.mark.parametrize("keys", PAIRS, ids=str)
def test_the_first_byte_comes_one_round_trip_sooner_than_with_resumption(run, keys):
    resumed, early = (run(**PAGE, **keys, link="delay 25ms", mode=mode) for mode in ("resume", "early"))
    assert (resumed.median("ttfb_ns") - early.median("ttfb_ns")) / 1e6 == pytest.approx(50, abs=8)
    assert early.manifest.checks["early_data"].result == "pass"
    assert early.median("round_trips") == 1


@pytest.mark.parametrize(
    "keys",
    [{"page_bytes": 0}, {"page_bytes": "100kB"}, {"auth": "mutual"}, {"ip": 6}, {"load": 200}],
    ids=str,
)
def test_it_works_with_the_other_factors(run, keys):
    assert run(**PAGE | keys, mode="early").manifest.checks["early_data"].result == "pass"


@pytest.mark.parametrize("keys", [{}, pytest.param({"stack": "go", **QUIC}, marks=heavy)], ids=str)
@pytest.mark.heavy
@pytest.mark.sample
def test_early_data_that_the_link_loses_leaves_the_run_valid(run, keys):
    made = run(**PAGE | {"min_handshakes": 40}, **keys, mode="early", link="delay 1ms up loss 10%")
    assert made.manifest.checks["early_data"].result == "pass"


def test_resumption_with_new_tickets_is_never_pooled_with_stored_runs_without(run, pqtap):
    stored, _ = (run(**PAGE, mode="resume") for _ in range(2))
    del stored.manifest.versions["peer tickets"]
    (stored.folder / "manifest.json").write_text(stored.manifest.model_dump_json())
    assert pqtap.sql("select count(distinct configuration) as kinds, count(*) as pools from latency") == [
        {"kinds": 1, "pools": 2}
    ]


def test_a_run_whose_server_takes_none_is_invalid(run, monkeypatch):
    planned = Endpoint.command

    def command(endpoint, node, assignment):
        words = planned(endpoint, node, assignment)
        return [word for word in words if word != "--early" or assignment.side == "client"]

    monkeypatch.setattr(Endpoint, "command", command)
    assert "early data" in run(valid=False, **PAGE, mode="early").manifest.invalid_reason


def test_early_data_that_was_not_planned_makes_a_run_invalid(run, tamper):
    tamper(client=["--early"], server=["--early"])
    assert "unplanned early data" in run(valid=False, **PAGE, mode="resume").manifest.invalid_reason


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"stack": "go"}, "go lacks mode=early"),
        ({"stack": "openssl-3.5", **QUIC}, "openssl-3.5 lacks mode=early over QUIC; rustls and go can do it"),
        ({"server_peer": "caddy"}, "caddy lacks mode=early"),
    ],
)
def test_a_peer_without_it_is_unsupported(keys, reason):
    with pytest.raises(UsageError, match=reason):
        make_plan([], {"mode": "0-RTT", **keys})
