from pqtap_model.manifest import Check
from tests.db.folders import complete, write_run


def test_a_handshake_has_its_flights_and_its_own_fallback(db, ask):
    flights = {"t_start_ns": 5, "connect_ns": 7, "round_trips": 2, "classical_fallback": False}
    write_run(db.results, [complete(1, **flights)], classical_fallback=True, label="new")
    write_run(db.results, [1], classical_fallback=True, label="old")
    rows = ask(f"select {', '.join(flights)} from handshakes order by label")
    assert rows == [flights, dict.fromkeys(flights)]


def test_a_run_without_checks_does_not_read_as_one_that_passed_them(db, ask):
    passed = {"group": Check(result="pass")}
    write_run(db.results, [1], round=1)
    write_run(db.results, [1], round=2, checks=passed)
    write_run(
        db.results, [1], round=3, checks=passed | {"drops": Check(result="unverified", reason="no counter")}
    )
    rows = ask("select checks, unverified from runs order by round")
    assert [row["unverified"] for row in rows] == [None, [], ["drops"]]
    assert rows[0]["checks"] is None
    assert rows[2]["checks"]["drops"] == {"result": "unverified", "reason": "no counter"}
