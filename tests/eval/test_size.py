"""The figure of latency against size, and what captions say of models and slow code."""

import pqtap_db
from pqtap_model.manifest import GENERIC_CURVE_CODE, Headroom
from tests.db.folders import complete, write_run
from tests.eval.looking import panels
from tests.eval.reading import entries


def test_the_step_is_where_the_headroom_ends(scratch):
    for extra, windows, left in ((0, 1, 11_000), (9000, 1, 2000), (20_000, 2, None)):
        write_run(
            scratch.results,
            [complete(20 * windows, server_tls_bytes=2000 + extra)],
            campaign="sized",
            factors={"link": "delay 10ms", "extra_bytes": extra},
            headroom=Headroom(bytes=left, windows=windows),
        )
    pqtap_db.catch_up(scratch)
    (figure,) = entries(scratch, "size", "sized")
    assert [row["step_bytes"] for row in figure.item.records] == [13_000, 13_000, None]
    (panel,) = panels(figure)
    assert {round(1000 * panel.x(x)) for _, ((x, _), _) in panel.shapes(lambda pen: pen.dotted)} == {13_000}
    assert "a model of size, not of computing" in figure.caption
    assert figure.files["pdf"]
    assert not figure.faults


def test_a_caption_names_the_slow_curve_code_that_ran_and_not_what_was_only_offered(scratch):
    slow = dict.fromkeys(("P-384", "ecdsa_p521"), f"OpenSSL 3.5.9, {GENERIC_CURVE_CODE}")
    for kem in ("X25519", "MLKEM768"):
        factors = {"kem": kem, "chain": "ecdsa_p521/sig", "client_groups": "kem:P-384"}
        write_run(scratch.results, [1], campaign="curves", factors=factors, implementations=slow)
    pqtap_db.catch_up(scratch)
    caption = entries(scratch, "algorithms", "curves")[0].caption
    assert ". ECDSA P-521 ran on OpenSSL's slow generic curve code" in caption
