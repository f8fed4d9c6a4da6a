from pqtap_model.manifest import Check, LeftOut
from tests.db.folders import write_run
from tests.eval.reading import entries


def test_the_matrix_tells_a_failure_from_a_refusal_and_from_a_spoiled_run(scratch):
    def run(server, **manifest):
        write_run(scratch.results, [1], campaign="pairs", factors={"server_peer": server}, **manifest)

    spoiled = {"invalid_reason": "drops", "checks": {"drops": Check(result="fail", reason="drops")}}
    run(
        "nginx",
        unsupported=[LeftOut(label="", factors={"server_peer": "go"}, reason="go lacks it; go on")],
    )
    run("nginx", **spoiled)
    run("caddy", negotiation="failure")
    run("rustls", invalid_reason="no handshake completed")
    run("boringssl", **spoiled)
    (matrix,), (table,) = entries(scratch, "interop", "pairs"), entries(scratch, "peers", "pairs")
    assert matrix.grid.lines == [
        ["OpenSSL 3.5", "not measured", "refuses, as planned", "unsupported", "works", "fails"]
    ]
    assert all("Unsupported: go lacks it." in each.item.caption for each in (matrix, table))
