"""`pqtap explain` on real handshakes, whose causes were put there."""

import json
from statistics import median

import pytest

from pqtap_model import runfolder
from pqtap_model.causes.pauses import Cause
from pqtap_model.causes.stall import unanswered
from pqtap_wire import explaining
from tests.eval.reading import parse_csv, svg_texts
from tests.support.marks import sampled

RTT = 50
HYBRID = {"kem": "X25519MLKEM768", "sig": "ecdsa_p256"}
QUIC = {"transport": "quic"}
WAITS = ("window", "amplification", "retry", "loss")


def accounts(made, time=None):
    """Of all but the warm-up. Each adds up to its row's time."""
    numbers = {number for number, row in enumerate(made.rows, 1) if row["warmup"] == "false"}
    found = [one for one in explaining.of_run(made.folder, numbers, time) if not one.account.has_failed]
    for one in found:
        assert one.account.ns == int(made.rows[one.number - 1][f"{one.account.measure}_ns"])
        assert min(one.account.causes_ns.values()) >= 0
    return [one.account for one in found]


def causes(made, time=None):
    """Medians, in milliseconds."""
    found = accounts(made, time)
    return {cause.value: median(account.causes_ns[cause] for account in found) / 1e6 for cause in Cause}


def close(ms):
    return pytest.approx(ms, rel=0.05, abs=0.2)


@pytest.mark.alone
@pytest.mark.parametrize(
    ("keys", "added"),
    [
        sampled({}, {}),
        ({"sig": "mldsa87"}, {"window": 1}),
        sampled({"sig": "mldsa87", "initcwnd": 30}, {}),
        sampled({"sig": "mldsa87", "initcwnd": 2}, {"window": 2}),
        ({"mode": "hrr"}, {"retry": 1}),
        sampled(QUIC, {}),
        ({**QUIC, "sig": "mldsa44"}, {"amplification": 1}),
        sampled({**QUIC, "kem": "X25519", "address_validation": "on"}, {"retry": 1}),
        # OpenSSL repeats only half of a long hello.
        sampled({**QUIC, "address_validation": "on"}, {"retry": 2}),
    ],
    ids=str,
)
def test_an_added_round_trip_belongs_wholly_to_its_cause(run, keys, added):
    found = causes(run(**{**HYBRID, "link": "delay 25ms", "min_handshakes": 15, "overlap": 1, **keys}))
    assert {cause: found[cause] for cause in WAITS} == {
        each: close(RTT * added.get(each, 0)) for each in WAITS
    }
    assert (found["travel"], found["unexplained"]) == (close(RTT), close(0))


@pytest.mark.alone
@pytest.mark.parametrize(
    ("keys", "travel", "window"),
    [({}, 3, 0), ({"page_bytes": "30kB"}, 3, 1), ({"mode": "early"}, 2, 0), (QUIC, 2, 0)],
    ids=str,
)
def test_a_page_is_explained_by_the_clients_clock(run, keys, travel, window):
    made = run(**{**HYBRID, "link": "delay 25ms", "page_bytes": "2kB", "overlap": 1, **keys})
    assert {account.measure for account in accounts(made)} == {"ttlb"}
    found = causes(made)
    assert (found["travel"], found["window"]) == (close(RTT * travel), close(RTT * window))


@pytest.mark.alone
@pytest.mark.parametrize("transport", ["tcp", "quic"])
def test_a_rate_is_the_time_of_the_bytes_on_the_link(run, transport):
    made = run(**HYBRID, link="delay 5ms down rate 1mbit", transport=transport, page_bytes="5kB", overlap=1)
    # The server's ACK of the request passes while nothing else could.
    sizes = (
        sum(step.ip_bytes + 14 for step in account.steps if not step.from_client)
        for account in accounts(made)
    )
    assert causes(made)["sending"] == close(median(sizes) * 8 / 1000)


@pytest.mark.alone
@pytest.mark.parametrize("transport", ["tcp", "quic"])
@pytest.mark.parametrize("link", [sampled("none"), "delay 5ms"])
@pytest.mark.parametrize(
    ("operation", "cause"), [("sign", "server_computing"), ("verify", "client_computing")]
)
def test_slow_signing_and_verifying_are_their_sides_computing(run, transport, link, operation, cause):
    def measured(time):
        model = {"kind": "sig", "public_key_bytes": 32, "signature_bytes": 64, "sign": "0ms", "verify": "0ms"}
        keys = {"sig": "mine", "chain": "ecdsa_p256/sig", "link": link, "transport": transport, "overlap": 1}
        return causes(run(**keys, algorithms={"mine": model | {operation: time}}, min_handshakes=9))

    quick, slow = measured("0ms"), measured("60ms")
    assert slow[cause] - quick[cause] == close(60)
    assert all(slow[other] - quick[other] < 3 for other in slow if other != cause)


@pytest.mark.alone
@pytest.mark.parametrize("keys", [{}, sampled({"ip": 6}), sampled(QUIC)], ids=str)
def test_what_a_loss_adds_to_the_clients_time_is_loss(run, keys):
    found = accounts(run(**HYBRID, **keys, link="delay 25ms loss 10%", min_handshakes=150, timeout="5s"))
    assert {account.measure for account in found} == {"client"}
    unharmed = sorted(account.ns for account in found)[len(found) // 4] / 1e6
    slow = [account for account in found if account.ns / 1e6 > unharmed + 1.8 * RTT]
    right = [each for each in slow if each.causes_ns[Cause.LOSS] / 1e6 == close(each.ns / 1e6 - unharmed)]
    assert len(slow) >= 20
    assert len(right) >= 0.8 * len(slow)  # In the others, a loss has also shrunk the window.


@pytest.mark.alone
@pytest.mark.heavy
@pytest.mark.parametrize("keys", [{}, QUIC, {"page_bytes": "30kB"}, {**QUIC, "page_bytes": "30kB"}], ids=str)
def test_little_of_a_thousand_handshakes_on_5g_is_unexplained(run, keys):
    found = accounts(run(kem="X25519MLKEM768", sig="mldsa87", link="5g", min_handshakes=1000, **keys))
    share = {cause: sum(a.causes_ns[cause] for a in found) / sum(a.ns for a in found) for cause in Cause}
    assert len(found) > 900
    assert share[Cause.UNEXPLAINED] < 0.05
    assert share[Cause.SERVER_COMPUTING] + share[Cause.CLIENT_COMPUTING] < 0.1


@pytest.mark.parametrize(
    "keys", [{"link": "down rate 2kbit", "valid": False}, {"link": "down loss 99.99%", **QUIC}], ids=str
)
def test_a_handshake_that_gets_no_answer_names_its_packet(run, keys):
    made = run(**HYBRID, **keys, timeout="1s", min_handshakes=1, overlap=1)
    (one,) = explaining.of_run(made.folder, [1])
    assert one.account.status == "timeout"
    assert "the client's ClientHello" in unanswered(one.account)


def rows(pqtap, *arguments):
    return json.loads(pqtap("explain", *arguments, "--format", "json").stdout)


@pytest.fixture(scope="module")
def lossy(module_pqtap):
    options = ["--link", "delay 10ms loss 5%", "--rounds", 1, "--set", "min_handshakes=310", "--seed", 3]
    module_pqtap("run", "--name", "lossy", "--kem", "X25519", "--sig", "ecdsa_p256,mldsa87", *options)
    return module_pqtap


@pytest.mark.alone
@pytest.mark.parametrize(("percentile", "column"), [(95, "client_p95_ms"), (99, "client_p99_ms")])
@pytest.mark.heavy
@pytest.mark.sample
def test_a_percentiles_causes_add_up_to_the_views_time(lossy, percentile, column):
    found = rows(lossy, "lossy", "sig=mldsa87", "--percentile", percentile)
    ((ms,),) = (row.values() for row in lossy.sql(f"select {column} from latency where sig = 'mldsa87'"))
    assert [row["cause"] for row in found] == list(Cause)
    assert sum(row["ms"] for row in found) == pytest.approx(ms)
    assert {row["measure"] for row in found} == {"client"}
    assert max(found, key=lambda row: row["ms"])["cause"] == "loss"


@pytest.mark.alone
@pytest.mark.heavy
@pytest.mark.sample
def test_a_row_of_sql_is_the_same_handshake_in_explain_and_in_a_ladder(lossy):
    # A lost SYN puts its ClientHello behind those of later handshakes.
    (row,) = lossy.sql(
        "select run, handshake, client, client_ns, folder from handshakes join runs using (run) "
        "where client_ns > 1e9 and connect_ns < 1e8 order by handshake limit 1"
    )
    found = rows(lossy, "--run", row["run"], "--handshake", row["handshake"])
    assert sum(each["ms"] for each in found) == pytest.approx(row["client_ns"] / 1e6)
    assert {each["cause"]: each["ms"] for each in found}["loss"] == close(1020)
    capture = lossy.results / row["folder"] / runfolder.CAPTURE
    ladder = lossy("analyze", capture, "--ladder", row["handshake"]).stdout
    assert ladder == lossy("explain", "--run", capture.parent, "--handshake", row["handshake"]).stdout
    assert row["client"] in ladder
    assert "SYN (repeated)" in ladder


@pytest.mark.alone
@pytest.mark.heavy
@pytest.mark.sample
def test_a_difference_is_explained_at_the_median_and_in_the_tail(lossy):
    found = rows(lossy, "lossy", "sig=ecdsa_p256", "sig=mldsa87")
    a, b = lossy.sql("select client_ms, client_p99_ms from latency order by sig")
    for percentile, column in ((50, "client_ms"), (99, "client_p99_ms")):
        own = [row["ms"] for row in found if row["percentile"] == percentile]
        assert sum(own) == pytest.approx(b[column] - a[column])
    median_rows = (row for row in found if row["percentile"] == 50)
    assert max(median_rows, key=lambda row: row["ms"])["cause"] == "window"
    assert "Percentile 99" in lossy("explain", "lossy", "sig=ecdsa_p256", "sig=mldsa87").stdout


@pytest.mark.alone
@pytest.mark.heavy
@pytest.mark.sample
def test_a_report_file_asks_for_timelines_that_are_fit_to_print(lossy, tmp_path):
    (tmp_path / "paper.toml").write_text('[[show]]\nname = "timeline"\npercentile = 99\nwidth = "column"')
    said = lossy("report", "--file", tmp_path / "paper.toml", "--out", tmp_path / "out").stderr
    assert "not fit to print" not in said
    figure = tmp_path / "out/campaigns/lossy/timeline-sig-mldsa87.svg"
    assert {"client", "server", "ClientHello", "loss", "lost", "repeat"} <= {*svg_texts(figure.read_bytes())}
    drawn = parse_csv(figure.with_suffix(".csv").read_bytes())
    printed = rows(lossy, "lossy", "sig=mldsa87", "--percentile", 99)
    assert [float(row["ms"]) for row in drawn] == [row["ms"] for row in printed]


@pytest.mark.alone
@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["lossy", "--out", "x.pdf"], "Name one"),
        (["lossy", "sig=ed25519"], "No valid run of handshakes has sig=ed25519"),
        (["lossy", "--measure", "ttlb"], "Give another --measure"),
        (["losy"], "Did you mean lossy"),
        (["--run", "ffff0000", "--handshake", 1], "There is no run"),
    ],
    ids=str,
)
@pytest.mark.heavy
@pytest.mark.sample
def test_a_choice_that_finds_no_handshake_is_refused(lossy, arguments, remedy):
    assert remedy in lossy("explain", *arguments, status=2).stderr


def test_a_pruned_run_says_that_its_capture_is_gone(pqtap):
    pqtap("run", "--name", "gone", "--rounds", 1, "--seconds", 0.05, "--set", "transport=quic")
    assert "Finished" in pqtap("explain", "gone").stdout
    pqtap("campaign", "prune", "gone")
    assert "needs its capture, which was pruned" in pqtap("explain", "gone", status=2).stderr
    (folder,) = pqtap.run_folders()
    assert not (folder / runfolder.LADDERS).exists()
    pqtap("db", "rebuild")
    assert pqtap.sql("select valid from runs") == [{"valid": True}]
