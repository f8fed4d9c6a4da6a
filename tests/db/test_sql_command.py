import csv
import io
import json
import math
import signal

import pyarrow.parquet as pq
import pytest

from pqtap.options import Format
from pqtap.output import print_rows
from pqtap_db import queries
from pqtap_model.errors import UsageError
from tests.db.folders import failed, write_everything, write_run
from tests.support.processes import wait_for


def printed(columns, rows, format):
    print_rows(columns, rows, format, file := io.StringIO())
    return file.getvalue()


def test_in_csv_text_is_never_a_formula_and_numbers_stay_numbers():
    row = ["=1+1", "+a", "-a", "@a", " =a", "a=b", -1, -0.5, math.inf, True, None]
    assert printed(["=x"] * 11, [row], Format.CSV).splitlines() == [
        ",".join(["'=x"] * 11),
        "'=1+1,'+a,'-a,'@a,' =a,a=b,-1,-0.5,Infinity,true,",
    ]


def test_json_is_valid_with_infinity_and_without_rows():
    assert printed(["a", "b"], [[math.inf, "=1"]], Format.JSON) == '[\n {"a": "Infinity", "b": "=1"}\n]\n'
    assert json.loads(printed(["a"], [], Format.JSON)) == []


def test_a_table_aligns_and_shows_control_characters_as_text():
    rows = [["[b]\x1b", 1 / 3], ["x", 1234567.8]]
    assert printed(["name", "ms"], rows, Format.TABLE).splitlines() == [
        "name           ms",
        "─" * 17,
        "[b]\\x1b  0.333333",
        "x         1234568",
    ]


def test_the_worked_queries_give_the_right_answers(db, ask):
    write_everything(db.results)
    write_run(db.results, [500], factors={"kem": "X25519", "link": "delay 10ms", "mtu": 9000}, label="other")
    answers = {name: ask(sql) for name, sql in queries.named().items()}

    assert all(
        "modelled" in answers[name][0]
        for name in answers.keys() - {"campaigns", "drift", "extra-round-trips"}
    )

    def values(name, *columns):
        return [tuple(row[column] for column in columns) for row in answers.pop(name)]

    assert values("overview", "kem", "runs") == [("X25519", 6), ("MLKEM768", 6), ("X25519", 1)]
    assert values("campaigns", "runs", "valid_runs") == [(25, 23)]
    assert values("invalid-runs", "invalid_reason") == [
        ("the capture dropped packets",),
        ("excluded: a backup ran",),
    ]
    assert values("failures", "status", "failure", "handshakes") == [("timeout", "late", 6)] * 2
    assert values("kem-overhead", "kem", "added_ms") == [("MLKEM768", pytest.approx(22))]
    assert values("extra-round-trips", "kem", "round_trips") == [("MLKEM768", 2), ("X25519", None)]
    assert values("fallbacks", "kem") == [("MLKEM768",)]
    drift = [percent for (percent,) in values("drift", "slower_percent")]
    assert drift == sorted(drift)
    assert drift[0] < 0 < drift[5]
    assert not answers


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(UsageError, match="Did you mean overview"):
        queries.resolve("overveiw")


def test_any_statement_runs_once_and_rows_stream_past_a_batch(db):
    def run(sql):
        with queries.execute(db, sql) as result:
            return result.columns, list(result.rows)

    assert run("create table mine (n integer)") == ([], [])
    assert run("with added as (insert into mine values (1) returning n) table added") == (["n"], [(1,)])
    assert run("select 1; select count(*) as n, '%s' as n from mine; -- end") == (["n", "n_2"], [(1, "%s")])
    assert len(run(f"select generate_series(0, {2 * queries.BATCH_ROWS});")[1]) == 2 * queries.BATCH_ROWS + 1
    with pytest.raises(UsageError, match=r"Perhaps you meant .*total_ms"):
        run("select total_m from latency")


def test_exports_keep_values_and_types(cli, tmp_path):
    write_run(cli.results, [failed("timeout")], campaign="=SUM(A1)", warnings=["w"], versions={"a": "1"})
    sql = """select r.campaign, total_ms, l.failures, valid, r.started_at, warnings, versions, round
        from latency l, runs r"""
    cli("load")
    for suffix in ("csv", "json", "parquet"):
        assert cli("sql", "-", "--out", tmp_path / f"rows.{suffix}", input=sql).stdout == ""
    [as_csv] = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    [as_json] = json.loads((tmp_path / "rows.json").read_text())
    [as_parquet] = pq.read_table(tmp_path / "rows.parquet").to_pylist()
    first = ("campaign", "total_ms", "failures", "valid", "warnings", "round")
    assert [as_csv[name] for name in first] == ["'=SUM(A1)", "Infinity", "1", "true", '["w"]', ""]
    assert [as_json[name] for name in first] == ["=SUM(A1)", "Infinity", 1, True, ["w"], None]
    assert [as_parquet[name] for name in first] == ["=SUM(A1)", math.inf, 1, True, ["w"], None]
    assert as_parquet["started_at"].isoformat() == as_json["started_at"]
    assert json.loads(as_parquet["versions"]) == as_json["versions"] == {"a": "1"}


def test_a_query_that_fails_half_way_keeps_the_older_export(cli, tmp_path):
    (out := tmp_path / "rows.csv").write_text("older")
    result = cli("sql", "select 1 / (30000 - n) from generate_series(1, 30000) n", "--out", out, status=2)
    assert "division by zero" in result.stderr
    assert out.read_text() == "older"


def test_without_a_query_it_opens_psql(cli):
    write_run(cli.results, [1], campaign="from-psql")
    cli("load")
    assert "from-psql" in cli("sql", input="select campaign from runs;").stdout


def test_ctrl_c_cancels_a_query(cli, db):
    command = cli.start("sql", "select pg_sleep(600)")
    sleeping = "select 1 from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"
    wait_for(lambda: db.query(sleeping))
    command.send_signal(signal.SIGINT)
    assert "canceling statement" in command.communicate(timeout=60)[1]
    assert not db.query(sleeping)
