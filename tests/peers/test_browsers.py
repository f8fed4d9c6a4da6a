"""Debian's browsers as clients, in the testbed's namespaces."""

import os
import signal
import subprocess
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest

from pqtap_testbed.certificates.credentials import Generated
from pqtap_testbed.local.testbed import LocalTestbed
from pqtap_testbed.measure import PlannedRun, measure_once
from pqtap_testbed.planning import unsupported as rules
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.stacks import Trait
from tests.peers.test_browser_plans import copy_of_chromium
from tests.peers.test_own_chains import HAVING
from tests.support import pki, tshark
from tests.support.cli import PROGRAM
from tests.support.processes import started_by, wait_for

pytestmark = pytest.mark.heavy

BROWSERS = ["chromium", "firefox"]
BRIEF = {"seconds": 0.001, "min_handshakes": 3}
QUICK = ["--rounds", "1", "--seconds", "0.001", "--set", "min_handshakes=2"]
ONE_WAY_MS = 25
each_browser = pytest.mark.parametrize("browser", BROWSERS)
each_transport = pytest.mark.parametrize("transport", ["tcp", "quic"])


def column(made, name):
    return {row[name] for row in made.rows}


def lags_ms(made, own, at_tap):
    """How long after the tap the browser saw it. The tap counts from the ClientHello."""
    return sorted(
        (int(row[own]) - int(row[at_tap]) - int(row["t_ch_ns"]) + int(row["t_start_ns"])) / 1e6
        for row in made.rows
    )


def hellos(made):
    """Each ClientHello's size and lists as tshark reads them, without GREASE."""
    fields = ["length", "ciphersuite", "extensions_supported_group", "extensions_key_share_group"]
    fields += ["sig_hash_alg", "extensions_alpn_str", "extensions_server_name"]
    names = (f"tls.handshake.{field}" for field in fields)
    lines = tshark.fields(made.folder / "capture.pcap.zst", *names, where="tls.handshake.type==1")
    grease = {spelled for n in range(16) for spelled in (f"0x{n:x}a{n:x}a", str(0x1010 * n + 0x0A0A))}
    return [
        dict(
            zip(
                fields,
                (int(size), *([it for it in each.split(",") if it not in grease] for each in lists)),
                strict=True,
            )
        )
        for size, *lists in lines
    ]


@pytest.mark.sample
@pytest.mark.alone
def test_ml_dsa_costs_chromium_a_round_trip_and_the_capture_bears_out_its_times(run):
    keys = {"client_peer": "chromium", "server_peer": "nginx", "certificates": "web", "page_bytes": "30kB"}
    for sig, round_trips in {"ecdsa_p256": 1, "mldsa44": 2}.items():
        made = run(**keys, **BRIEF, sig=sig, link=f"delay {ONE_WAY_MS}ms")
        assert column(made, "round_trips") == {str(round_trips)}
        assert {check.result for check in made.manifest.checks.values()} == {"pass"}
        # The link delays a packet after the tap has seen it.
        assert ONE_WAY_MS < lags_ms(made, "ttlb_ns", "last_byte_ns")[0] < ONE_WAY_MS + 5
        assert min(made.values("client_ns")) // (2e6 * ONE_WAY_MS) == 1 + round_trips
        assert made.manifest.hosts["client"]["peer"] == f"chromium {made.manifest.versions['chromium']}"


@pytest.mark.alone
@each_transport
@each_browser
def test_its_times_count_from_its_connect(run, browser, transport):
    made = run(
        client_peer=browser, transport=transport, page_bytes=5000, link=f"delay {ONE_WAY_MS}ms", **BRIEF
    )
    assert {check.result for check in made.manifest.checks.values()} == {"pass"}
    for own, at_tap in {"ttfb_ns": "first_byte_ns", "ttlb_ns": "last_byte_ns"}.items():
        assert ONE_WAY_MS < lags_ms(made, own, at_tap)[0] < ONE_WAY_MS + 5
    assert abs(min(int(row["client_ns"]) - int(row["connect_ns"]) for row in made.rows)) < 2e6


@each_transport
@each_browser
def test_an_untrusted_chain_fails(run, tmp_path, monkeypatch, browser, transport):
    other = pki.make(tmp_path / "other", [pki.P256] * 3)
    monkeypatch.setattr(Generated, "root", lambda *_: other / "ca.pem")
    sig = "mldsa44" if (browser, transport) == ("chromium", "tcp") else "ecdsa_p256"
    made = run(valid=False, client_peer=browser, transport=transport, sig=sig, **BRIEF)
    said = {
        ("chromium", "tcp"): "ERR_CERT_AUTHORITY_INVALID",
        ("chromium", "quic"): "QUIC_TLS_CERTIFICATE_UNKNOWN",
    }
    assert said.get((browser, transport), "SEC_ERROR_UNKNOWN_ISSUER") in made.manifest.invalid_reason
    assert "complete" not in column(made, "status")


@pytest.mark.alone
@each_browser
def test_it_verifies_the_chain_anew_for_each_visit(run, browser):
    def least_ms(signatures):
        made = run(
            client_peer=browser, sig="ecdsa_p256", chain="ecdsa_p384/" * signatures + "sig", min_handshakes=8
        )
        return min(made.values("sh_to_fin_ns")) / 1e6

    # No CPU verifies one in 0.2 ms.
    assert least_ms(7) - least_ms(1) > 6 * 0.2


@each_transport
@each_browser
def test_its_hello_is_as_its_row_says(run, browser, transport):
    made = run(client_peer=browser, transport=transport, **BRIEF)
    factors = made.manifest.factors
    offers = PlannedRun(make_plan([], {"client_peer": browser}).entries[0]).peers["client"].offers
    listed = [offers[name].codepoint for name in factors["client_groups"].split(":")]
    found = hellos(made)
    assert len(found) == len(made.rows) == 3
    for hello in found:
        assert [int(group, 16) for group in hello["extensions_supported_group"]] == listed
        assert list(map(int, hello["extensions_key_share_group"])) == listed[: factors["key_shares"]]
        assert ("0x0904" in hello["sig_hash_alg"]) == (
            (browser, transport) == ("chromium", "tcp")
        )  # ML-DSA-44


def test_our_imitation_has_the_size_and_the_lists_of_chromiums_hello(run):
    ours, *_ = hellos(run(hello="browser", sig="mldsa44", **BRIEF))
    size = ours.pop("length")
    for real in hellos(run(client_peer="chromium", sig="mldsa44", **BRIEF)):
        assert size == pytest.approx(real.pop("length"), abs=100)  # Its mock ECH varies by 96 bytes.
        assert ours == real


@pytest.mark.parametrize(
    "keys",
    [
        {"server_peer": "caddy", "page_bytes": 100},
        {"server_peer": "caddy", "transport": "quic", "page_bytes": 100},
        {"server_peer": "rustls", "transport": "quic", "address_validation": "on", "ip": 6},
        {"server_peer": "go", "kem": "P-384", "sig": "ecdsa_p384", "ip": 6},
        {"server_peer": "nginx", "mode": "resume", "page_bytes": "3MB"},
        {"kem": "X25519", "certificates": "web", "compression": "brotli"},
    ],
    ids=str,
)
@each_browser
def test_each_visit_is_one_connection_to_any_server(run, browser, keys):
    made = run(client_peer=browser, **keys, **BRIEF)
    resumed = ["false", *["true"] * 3] if "mode" in keys else ["false"] * 3
    assert [(row["status"], row["resumed"]) for row in made.rows] == [("complete", it) for it in resumed]
    assert len(column(made, "client")) == len(made.rows)


@each_transport
@each_browser
def test_it_opens_no_second_connection_on_a_slow_link(run, browser, transport):
    made = run(client_peer=browser, transport=transport, link="delay 200ms", seconds=0.001, min_handshakes=2)
    assert (len(made.rows), made.manifest.checks["coverage"].result) == (2, "pass")


@each_browser
def test_a_visit_that_takes_too_long_is_a_timeout_and_the_next_one_follows(run, browser):
    made = run(valid=False, client_peer=browser, link="delay 100ms", page_bytes=100, timeout=0.3, **BRIEF)
    assert [(row["status"], row["ttlb_ns"]) for row in made.rows] == [("timeout", "")] * 3


@each_browser
def test_a_page_of_another_size_fails(run, tamper, browser):
    tamper(server=["--page-bytes", "99"])
    made = run(valid=False, client_peer=browser, page_bytes=100, **BRIEF)
    assert "the page has 99 bytes, not 100" in made.manifest.invalid_reason


@pytest.mark.parametrize("names", ["DNS:*.shop.example", "IP:192.0.2.7", "IP:2001:db8::7"])
@each_browser
def test_it_takes_the_users_own_chain(run, tmp_path, browser, names):
    folder = pki.make(tmp_path / "mine", [pki.P256] * 3, names=names)
    assert run(client_peer=browser, certificates=str(folder), page_bytes=100, **BRIEF).median("ttlb_ns") > 0


@pytest.mark.parametrize("trait", [trait for trait in Trait if not trait.endswith("_key")])
@each_browser
def test_just_those_chains_are_unsupported_that_it_refuses(run, tmp_path, monkeypatch, browser, trait):
    keys = {"client_peer": browser, "certificates": str(HAVING[trait](tmp_path / "mine"))}
    refusals = rules._own_chain
    monkeypatch.setattr(rules, "_own_chain", lambda _: iter(()))
    run(valid=not any(refusals(make_plan([], keys).entries[0])), **keys, seconds=0.001, min_handshakes=1)


@each_transport
@each_browser
def test_it_calls_no_one_else(tmp_path, monkeypatch, browser, transport):
    """Its chain names places for OCSP, CRLs and issuers, and a route leads to every address."""
    keys = {"client_peer": browser, "transport": transport, "certificates": "web", "seconds": 5}
    with LocalTestbed("test", tmp_path / "scratch") as testbed:
        node, server = testbed.client.node, testbed.server.address
        node.run(["ip", "route", "add", "default", "via", server])
        renamed, argv = ["unshare", "--uts", "sh", "-c", 'hostname unlisted; exec "$@"', "sh"], node.argv
        monkeypatch.setattr(node, "argv", lambda command: argv([*renamed, *command]))  # not in /etc/hosts
        dump = ["sh", "-c", 'exec dumpcap -q -i any -w - 2>&1 >"$0"', tmp_path / "all.pcapng"]
        with node.start("capture", dump, timeout=300, signal="INT") as capture:
            while not capture.next_line().startswith("File:"):
                pass
            planned = PlannedRun(make_plan([], keys).entries[0])
            assert measure_once(testbed, planned, tmp_path / "runs/run").valid
    fields = ["ip.src", "ip.dst", "ipv6.dst", "tcp.port", "udp.port"]
    seen = defaultdict(set)
    for source, target, six, tcp, udp in tshark.fields(tmp_path / "all.pcapng", *fields, where="!icmp"):
        ports = (tcp or udp).split(",")
        seen[frozenset({source, six or target})].add(("tcp" if tcp else "quic", "4433" in ports))
    assert seen == {frozenset({testbed.client.address, server}): {(transport, True)}}


def is_adapter(words):
    return words[1:3] == ["adapt", "browser"]


def browser_of(pqtap):
    """Its folder and its processes, once it has made a visit."""
    for words in started_by(pqtap).values():
        if is_adapter(words):
            folder = Path(words[words.index("--folder") + 1])
            return folder, working_in(folder)
    return None, []


def working_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str((process / "cwd").readlink()).startswith(str(folder)):
                found.append(int(process.name))
    return found


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


@each_browser
def test_it_has_no_privileges_and_no_port_and_keeps_its_sandbox(pqtap, browser):
    with pqtap.start("run", "--client", browser, "--seconds", 5, "--set", "gap=60000") as program:
        (adapter,) = wait_for(lambda: [pid for pid, words in started_by(pqtap).items() if is_adapter(words)])
        children = Path(f"/proc/{adapter}/task/{adapter}/children")
        wait_for(lambda: any(status_of(pid)["State"][0] == "T" for pid in children.read_text().split()), 60)
        family = children.read_text().split()
        for pid in family:
            family += [
                child
                for task in Path(f"/proc/{pid}/task").iterdir()
                for child in (task / "children").read_text().split()
            ]
        (main,) = [pid for pid in children.read_text().split() if status_of(pid)["State"][0] == "T"]
        own, all_of_them = status_of(main), [status_of(pid) for pid in family]
        listeners = Path(f"/proc/{main}/net/tcp").read_text().count(" 0A ")
        program.send_signal(signal.SIGINT)
        program.communicate()
    assert {uid for each in all_of_them for uid in each["Uid"]} == {str(os.geteuid() or 65533)}
    assert (int(own["CapPrm"][0], 16), listeners) == (0, 0)
    sandboxed = [each for each in all_of_them if each["Seccomp_filters"] > own["Seccomp_filters"]]
    assert {each["State"][0] for each in sandboxed} == {"T"}  # They too are stopped between visits.


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
@each_browser
def test_nothing_is_left_of_it_however_pqtap_ends(pqtap, browser, ending):
    with pqtap.start("run", "--client", browser, "--seconds", 1, "--rounds", 50) as program:
        wait_for(pqtap.run_folders)
        folder, _ = wait_for(lambda: len((found := browser_of(pqtap))[1]) > 3 and found)
        program.send_signal(ending)
        program.communicate()
    wait_for(lambda: not (folder.exists() or working_in(folder)), 30)


@each_browser
def test_a_browser_that_crashes_costs_one_attempt(pqtap, browser):
    with pqtap.start("run", "--client", browser, "--seconds", 3, "--rounds", 2) as program:
        wait_for(pqtap.run_folders)
        _, processes = wait_for(lambda: len((found := browser_of(pqtap))[1]) > 3 and found)
        os.killpg(os.getpgid(min(processes)), signal.SIGKILL)
        program.communicate()
    _, second = pqtap.manifests()
    assert (program.returncode, second["invalid_reason"]) == (0, None)
    assert f"{browser} failed" in str(second["failed_attempts"])


def test_an_ordinary_user_has_browsers_take_turns_and_finds_nothing_of_them_at_home(pqtap, tmp_path):
    (home := tmp_path / "home").mkdir()
    cache = os.environ.get("PQTAP_CACHE", Path.home() / ".cache/pqtap")
    environment = pqtap.env | {"HOME": str(home), "PQTAP_CACHE": str(cache), "https_proxy": "127.0.0.1:9"}
    environment |= {"MPLCONFIGDIR": str(tmp_path / "figures"), "SSLKEYLOGFILE": str(home / "keys")}
    user = ["unshare", "--user", "--map-user=54321", "--map-group=54321"]
    options = ["--client", "stack,chromium,firefox", "--kem", "X25519MLKEM768", "--set", "page_bytes=1000"]
    done = subprocess.run(
        [*user, PROGRAM, "run", *options, *QUICK],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert [(run["invalid_reason"], run["turns"]["runs"]) for run in pqtap.manifests()] == [(None, 3)] * 3
    assert list(home.iterdir()) == []


def test_the_built_in_experiment_reaches_the_views_and_the_report(pqtap, tmp_path):
    pqtap("run", "browsers", *QUICK)
    rows = pqtap.sql("select label, transport, round_trips, ttlb_ms > client_ms as later from latency")
    assert {tuple(row.values()) for row in rows} == {
        *((label, transport, 1, True) for label in ("today", "hybrid") for transport in ("tcp", "quic")),
        ("ML-DSA-44", "tcp", 2, True),
    }
    pqtap("report", "--out", tmp_path / "report")
    assert "chromium" in (tmp_path / "report/index.html").read_text().lower()


def test_a_missing_browser_names_its_package(pqtap, tmp_path):
    file = copy_of_chromium(tmp_path, "/usr/lib/chromium/", "/nowhere/")
    said = pqtap("run", "--client", file, *QUICK, status=2).stderr
    assert "there is no program /nowhere/chromium" in said
    assert "sudo apt-get install chromium" in said
    assert not pqtap.run_folders()


def test_a_profile_is_refused(pqtap):
    assert "chromium cannot be profiled" in pqtap("run", "--client", "chromium", "--profile", status=2).stderr


@each_browser
def test_groups_that_do_not_match_are_refused_as_planned(run, browser):
    made = run(client_peer=browser, server_groups="MLKEM1024", **BRIEF)
    assert (column(made, "status"), len(made.rows)) == ({"alert"}, 6 if browser == "chromium" else 3)
