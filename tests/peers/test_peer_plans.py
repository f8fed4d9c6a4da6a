"""What a plan makes of peers, before anything is built."""

from pathlib import Path

import pytest

from pqtap_model.errors import UsageError
from pqtap_model.observation import EndpointRecord, WireRecord, join
from pqtap_testbed.planning.pace import safe_overlap
from pqtap_testbed.planning.plan import HandshakePlan
from pqtap_testbed.planning.request import make_plan

LISTEN = ["server", "{{ address }}:{{ port }}", "{{ chain }}"]


def only(**keys):
    (entry,) = make_plan([], keys).entries
    return entry.configuration


@pytest.mark.parametrize(
    ("keys", "flush", "cipher"),
    [
        ({"client_peer": "go"}, "push", "TLS_AES_256_GCM_SHA384"),
        ({"server_peer": "NGINX"}, "native", "TLS_AES_256_GCM_SHA384"),
        ({"stack": "boringssl"}, "native", "native"),
        ({"client_peer": "go", "server_peer": "caddy"}, "native", "native"),
        ({"server_peer": "caddy", "hello": "browser"}, "native", "native"),
        ({"stack": "go", "cipher": "TLS_AES_128_GCM_SHA256"}, "native", "TLS_AES_128_GCM_SHA256"),
    ],
)
def test_a_default_that_the_peers_cannot_honour_becomes_native(keys, flush, cipher):
    configuration = only(**keys)
    assert (configuration.flush, configuration.cipher) == (flush, cipher)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"stack": "go", "sig": "mldsa65"}, "go lacks mldsa65"),
        ({"server_peer": "caddy", "chain": "mldsa87/ecdsa_p256"}, "caddy lacks mldsa87"),
        ({"stack": "boringssl", "flush": "push"}, "boringssl lacks flush=push; leave flush out"),
        ({"server_peer": "nginx", "flush": "buffered"}, "nginx lacks flush=buffered; leave flush out"),
        ({"stack": "go", "cipher": "TLS_AES_256_GCM_SHA384"}, "choose the cipher themselves"),
        (
            {"client_peer": "rustls", "cipher": "TLS_AES_128_CCM_SHA256"},
            "rustls lacks cipher=TLS_AES_128_CCM",
        ),
        ({"client_peer": "rustls", "mode": "resume", "link": "loss 1%"}, "uses each ticket once"),
        ({"client_peer": "curl", "mode": "resume"}, "curl lacks mode=resume"),
        ({"client_peer": "rustls", "hello": "browser"}, "rustls lacks hello=browser"),
        ({"stack": "rustls", "compression": "zstd"}, "rustls lacks compression=zstd"),
        ({"stack": "go", "kem": "X25519MLKEM768", "mode": "hrr"}, "key shares for X25519MLKEM768:X25519"),
        ({"stack": "aws-lc", "kem": "MLKEM768", "mode": "hrr"}, "key shares for X25519:MLKEM768"),
        ({"stack": "oqs-0.13", "client_peer": "go", "server_peer": "caddy"}, "leave stack out"),
        (
            {"client_peer": "oqs-0.12", "server_peer": "oqs-0.13", "sig": "mayo1"},
            "different releases of mayo1",
        ),
        (
            {"client_peer": "rustls", "server_peer": "oqs-0.13", "sig": "mldsa44", "auth": "mutual"},
            "read different files of mldsa44 keys",
        ),
    ],
)
def test_what_a_pair_cannot_do_is_unsupported_with_the_reason(keys, reason):
    with pytest.raises(UsageError, match=f"(?s)nothing left to run.*unsupported: .*{reason}"):
        make_plan([], keys)


@pytest.mark.parametrize(
    ("experiments", "keys", "flushes"),
    [
        ([], {"stack": ["openssl-3.5", "rustls"]}, {"native"}),
        ([], {"server_peer": "stack,nginx"}, {"native"}),
        ([], {"transport": ["tcp", "quic"]}, {"native"}),
        (["quick", "libraries"], {}, {"native"}),
        ([], {"stack": ["openssl-3.5", "oqs-0.13"]}, {"push"}),
        ([], {"client_peer": "stack,rustls"}, {"push"}),
        ([], {"stack": ["openssl-3.5", "rustls"], "flush_alike": False}, {"push", "native"}),
        ([], {"stack": ["openssl-3.5", "rustls"], "flush": ["push", "native"]}, {"push", "native"}),
        (["all-kem", "libraries"], {}, {"push", "native"}),
    ],
)
def test_no_server_pushes_unasked_beside_one_that_cannot(experiments, keys, flushes):
    assert {entry.configuration.flush for entry in make_plan(experiments, keys).entries} == flushes


def test_a_peer_that_declares_nothing_of_a_factor_is_unsupported_for_it(pqtap, scripted):
    keys = ["--set", "ip=4,6", "--set", "mode=full,early", "--rounds", 1, "--seconds", 0.01]
    pqtap("run", "--server", scripted("plain"), "--sig", "ed25519", *keys)
    query = "select factors ->> 'ip' as ip, factors ->> 'mode' as mode, factor, peer from unsupported"
    assert [tuple(row.values()) for row in pqtap.sql(f"{query} order by 1, 2")] == [
        ("6", "early", "mode", "plain"),
        ("6", None, "ip", "plain"),
        (None, "early", "mode", "plain"),
    ]


def test_the_rest_of_a_plan_runs_and_the_stack_follows_only_where_it_is_used():
    plan = make_plan([], {"kem": "X25519,kyber512", "client_peer": "curl,go", "server_peer": "nginx,caddy"})
    assert [
        (str(e.configuration.kem), e.pair.client.name, e.pair.server.name, e.configuration.stack)
        for e in plan.entries
    ] == [
        ("X25519", "curl", "nginx", "oqs-0.7.2"),
        ("X25519", "curl", "caddy", "oqs-0.7.2"),
        ("X25519", "go", "nginx", "oqs-0.7.2"),
        ("X25519", "go", "caddy", "openssl-3.5"),
        ("kyber512", "curl", "nginx", "oqs-0.7.2"),
    ]
    assert [each.reason for each in plan.left_out] == ["caddy lacks kyber512", *["go lacks kyber512"] * 2]


@pytest.mark.parametrize("keys", [{"client_peer": "curl"}, {"client_peer": "rustls", "mode": "resume"}])
def test_a_client_that_cannot_overlap_says_so(keys):
    (entry,) = make_plan([], {"overlap": 4, "link": "delay 50ms", **keys}).entries
    overlap, note = safe_overlap(entry)
    assert (overlap, keys["client_peer"] in note) == (1, True)


def test_a_peer_file_honours_the_factors_whose_variables_it_uses(peer_file):
    keys = {"auth": ["server", "mutual"], "page_bytes": [0, 10]}
    plain = make_plan([], {"server_peer": peer_file(command=LISTEN), **keys})
    assert [(each.factor, each.peer, each.reason) for each in plain.left_out] == [
        ("page_bytes", "mine", "mine lacks page_bytes=10"),
        *[("auth", "mine", "mine lacks auth=mutual")] * 2,
    ]
    able = peer_file(command=[*LISTEN, "{{ page }}", "{% if mutual %}{{ ca }}{% endif %}"])
    assert len(make_plan([], {"server_peer": able, **keys}).entries) == 4


def test_what_a_peer_file_cannot_feel_is_not_planned(peer_file):
    keys = {"client_peer": "go", "server_peer": peer_file(command=LISTEN)}
    plan = make_plan(
        [], {"stack": ["openssl-3.5", "openssl-distro"], "server_groups": ["kem", "kem:P-256"], **keys}
    )
    assert [str(entry.configuration.stack) for entry in plan.entries] == ["openssl-3.5"]
    assert plan.left_out[0].reason == "mine lacks server_groups=kem:P-256"


def test_a_client_and_a_server_may_share_a_name(peer_file, tmp_path):
    client = Path(peer_file(role="client", command=["client", LISTEN[1]])).rename(tmp_path / "client.toml")
    (entry,) = make_plan([], {"client_peer": str(client), "server_peer": peer_file(command=LISTEN)}).entries
    assert [role.file.command[0] for role in entry.pair.ends.values()] == ["client", "server"]


def test_a_plan_keeps_its_peer_files_and_finds_them_beside_the_experiment(peer_file, tmp_path):
    peer_file(command=LISTEN)
    (tmp_path / "below").mkdir()
    (tmp_path / "base.toml").write_text('server_peer = ["mine.toml", "nginx"]')
    (file := tmp_path / "below/night.toml").write_text('extends = "../base.toml"')
    stored = make_plan([str(file)], {}).model_dump_json()
    (tmp_path / "mine.toml").unlink()
    servers = [entry.pair.server.file for entry in HandshakePlan.model_validate_json(stored).entries]
    assert [(server.name, server.command[0]) for server in servers] == [
        ("mine", "server"),
        ("nginx", "nginx"),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "server -p 1"}, "list with an item for each argument"),
        ({"command": []}, "names no program"),
        ({"command": [*LISTEN, "{{ group }}"]}, "no variable 'group'. Did you mean groups"),
        ({"command": [*LISTEN, "{{ key }"]}, "a template is wrong"),
        ({"command": LISTEN[:2]}, "a server must use {{ chain }}"),
        ({"command": LISTEN, "config": "x"}, "config has no effect"),
        ({"command": LISTEN, "comand": []}, "Did you mean command"),
        ({"command": LISTEN, "name": "OpenSSL"}, "is a built-in peer"),
        ({"command": LISTEN, "role": "client"}, "mine is a client"),
        ({"command": LISTEN, "algorithms": ["mlkem767"]}, "Did you mean"),
        ({"command": ["./absent", *LISTEN]}, "there is no program .*absent"),
    ],
)
def test_a_mistake_in_a_peer_file_is_named(peer_file, keys, message):
    with pytest.raises(UsageError, match=message):
        make_plan([], {"server_peer": peer_file(**keys)})


@pytest.mark.parametrize(
    ("name", "message"), [("ngnix", "Did you mean nginx"), ("curl", "Give it to --client")]
)
def test_a_mistaken_peer_is_named(name, message):
    with pytest.raises(UsageError, match=message):
        make_plan([], {"server_peer": name})


def test_algorithms_tells_what_each_peer_has(pqtap):
    def names(peer):
        return {
            line.split(",")[0]
            for line in pqtap("algorithms", "--peer", peer, "--format", "csv").stdout.split()
        }

    assert {"mldsa65", "kyber512"} <= names("nginx")
    assert ("X25519MLKEM768" in names("caddy"), "mldsa65" in names("caddy") | names("go")) == (True, False)


def test_records_without_random_bytes_are_matched_in_order():
    outcomes = ["ok", "timeout", "ok", "error", "ok"]  # The timeout's SYN was lost.
    records = [EndpointRecord(outcome, start_ns=index) for index, outcome in enumerate(outcomes)]
    statuses = {"a": "complete", "b": "complete", "c": "alert", "d": "complete", "stranger": "complete"}
    wire = [
        WireRecord(client_random=r, status=s, t_ch_ns=index) for index, (r, s) in enumerate(statuses.items())
    ]
    joined = join(records, [EndpointRecord("ok", "d")], wire[:4], knows_randoms=False)
    assert [one.wire.client_random for one in joined] == ["a", None, "b", "c", "d"]
    assert [bool(one.server) for one in joined] == [False] * 4 + [True]
    assert [one.client for one in join(records[:1], [], wire[:2], knows_randoms=False)][1] is None


def test_under_load_all_servers_get_one_client_and_keep_their_baselines():
    plan = make_plan([], {"stack": ["rustls", "aws-lc"], "kem": "X25519,P-384", "load": 100})
    assert {entry.pair.client.name for entry in plan.entries} == {"openssl-distro"}
    names = [(entry.configuration.stack, entry.configuration.kem) for entry in plan.entries]
    assert {names[own]: names[base] for own, base in plan.baselines.items() if "P-384" in names[own]} == {
        (stack, "P-384"): (stack, "X25519") for stack in ("rustls", "aws-lc")
    }


@pytest.mark.parametrize(("kem", "library"), [("X25519", "openssl-3.5"), ("P-384", "openssl-distro")])
def test_a_program_beside_another_library_gets_fast_curves(kem, library):
    (entry,) = make_plan([], {"stack": "rustls", "server_peer": "nginx", "kem": kem}).entries
    assert entry.pair.server.stack == library


def test_the_usual_window_is_the_baseline_of_a_clients():
    plan = make_plan([], {"client_initcwnd": [24, 4, 10]})
    assert {plan.entries[base].configuration.client_initcwnd for base in plan.baselines.values()} == {10}


@pytest.mark.parametrize(("experiment", "classical"), [("web", "rsa:2048"), ("quic", "ecdsa_p256")])
def test_a_merkle_tree_certificate_is_costed_over_a_classical_one(experiment, classical):
    plan = make_plan([experiment], {})
    trees = [at for at, entry in enumerate(plan.entries) if "mtc-" in entry.configuration.certificates]
    assert {plan.entries[plan.baselines[at]].configuration.sig for at in trees} == {classical}
