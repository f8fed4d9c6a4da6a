import pytest

from pqtap_model.manifest import Usage
from tests.db.folders import MS, write_profile, write_run


def usage(client_ms, server_ms):
    return {
        side: Usage(handshakes=10, cpu_user_ns=(ms - 1) * MS, cpu_system_ns=MS, peak_rss_bytes=ms)
        for side, ms in (("client", client_ms), ("server", server_ms))
    }


def test_cpu_and_asymmetry_come_from_unprofiled_runs(db, ask):
    for server_ms in (6, 8, 70):
        write_run(db.results, [1], usage=usage(2, server_ms))
    write_profile(db.results, {"client": {"libc": 1}, "server": {"libc": 1}}, usage=usage(90, 90))
    [server] = ask("select * from cpu where side = 'server'")
    assert (server["cpu_us_per_handshake"], server["system_us_per_handshake"]) == (800, 100)
    [row] = ask("table asymmetry")
    assert (row["cpu_ratio"], row["cpu_source"]) == (4, "process")
    assert row["bytes_ratio"] == pytest.approx(1500 / 700)


@pytest.mark.parametrize(
    ("peer", "rate", "client_us"), [("pqtap's endpoint", 1, 200), (None, 1, 200), ("curl 8.23.0", None, None)]
)
def test_a_program_as_the_client_has_no_rate_and_no_cpu_time(db, ask, peer, rate, client_us):
    run = {"hosts": {"client": {"peer": peer} if peer else {}}, "measured_ns": 1000 * MS}
    write_run(db.results, [1], usage=usage(2, 8), **run)
    write_profile(db.results, {"client": {"libc": 1}}, **run)
    assert ask("select handshakes_per_s as rate, client_cpu_us, server_cpu_us from run_latency") == [
        {"rate": rate, "client_cpu_us": client_us, "server_cpu_us": 800}
    ]
    assert ask("select handshakes_per_s as rate from latency") == [{"rate": rate}]
    assert ask("select handshakes_per_s / 3 as rate from cpu_profile") == [{"rate": rate}]
    [client] = ask("select * from cpu where side = 'client'")
    assert (client["cpu_us_per_handshake"], client["peak_rss_bytes"]) == (client_us, 2)
    assert ask("select cpu_ratio from asymmetry") == [{"cpu_ratio": client_us and 4}]


def test_a_library_that_one_run_lacks_counts_as_zero_there(db, ask):
    write_profile(db.results, {"server": {"libssl": 100}})
    write_profile(db.results, {"server": {"libssl": 100, "liboqs": 200}})
    for view in ("cpu_share", "operation_share", "top_symbols", "flame_stacks"):
        rows = ask(f"select share, cpu_us_per_handshake as us from {view}")
        assert rows == [{"share": pytest.approx(0.5), "us": 1}] * 2


def test_recordings_of_cycles_have_shares_but_no_time(db, ask):
    write_profile(db.results, {"client": {"libc": 10}, "server": {"libc": 10, "liboqs": 30}}, timed=False)
    [top] = ask("select * from top_symbols where side = 'server' and rank = 1")
    assert (top["symbol"], top["share"], top["cpu_us_per_handshake"]) == ("liboqs_f", 0.75, None)
    assert ask("select cpu_ratio, cpu_source from asymmetry") == [{"cpu_ratio": 4, "cpu_source": "perf"}]


def test_recordings_without_the_kernel_stay_apart(db, ask):
    write_profile(db.results, {"server": {"libssl": 1}}, window={"user_only": True})
    write_profile(db.results, {"server": {"libssl": 1, "kernel": 3}})
    rows = ask("select user_only, share from cpu_share where library = 'libssl'")
    assert {row["user_only"]: row["share"] for row in rows} == {True: 1, False: 0.25}


def test_speed_is_the_median_over_rounds(db, ask):
    timing = {"stack": "s", "kind": "sig", "algorithm": "mldsa65", "operation": "sign", "elapsed_ns": 10**9}
    rows = [{**timing, "round": n, "operations": n * 100} for n in range(1, 7)]
    write_run(db.results, tables={"speed": rows}, kind="speed")
    [row] = ask("table speed")
    assert (row["rounds"], row["level"], row["operations_per_s"]) == (6, 3, 350)
    assert (row["operations_per_s_ci_low"], row["operations_per_s_ci_high"]) == (100, 600)
    assert ask("select kem from runs") == [{"kem": None}]


def test_the_median_of_instructions_has_its_interval(db, ask):
    device = {"role": "client", "kem": "MLKEM512", "sig": "mldsa44", "build": "fast", "status": "complete"}
    rows = [{**device, "instructions": count} for count in range(200, 0, -1)]
    write_run(db.results, tables={"embedded": rows}, kind="embedded")
    [row] = ask("table embedded")
    assert (row["instructions_ci_low"], row["instructions"], row["instructions_ci_high"]) == (86, 100, 115)


def test_one_failed_repeat_shows_in_the_embedded_status(db, ask):
    device = {"role": "client", "kem": "MLKEM512", "sig": "mldsa44", "build": "fast"}
    rows = [{**device, "status": "complete", "instructions": count} for count in (5, 9, 6)]
    rows.append({**device, "status": "does_not_fit", "reason": "out of heap"})
    write_run(db.results, tables={"embedded": rows}, kind="embedded")
    [row] = ask("table embedded")
    assert (row["status"], row["reason"], row["handshakes"]) == ("does_not_fit", "out of heap", 3)
    assert (row["instructions_min"], row["instructions"], row["instructions_max"]) == (5, 6, 9)
