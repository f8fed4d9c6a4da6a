"""What the link loses after a handshake or a page makes no run invalid, and no connection a timeout."""

import pytest
from msgspec.structs import replace

from pqtap_model.judge import judge
from pqtap_model.observation import EndpointRecord, Observation, mark_warmup
from tests.model.test_judge import ERROR, OK, PLANNED, TIMEOUT, VERIFIED, WHOLE, good, ours

SHOOK_HANDS = EndpointRecord("timeout", client_ns=5, reason="the deadline passed")
HAS_PAGE = replace(SHOOK_HANDS, ttfb_ns=7, ttlb_ns=9)
UNFINISHED = replace(WHOLE, status="no_finished")


@pytest.mark.parametrize(
    ("expected", "one", "status"),
    [
        ({"page": True}, Observation(WHOLE, HAS_PAGE, OK), "complete"),
        ({"page": True}, Observation(WHOLE, HAS_PAGE), "complete"),
        ({"page": True, "lossy": True}, Observation(WHOLE, SHOOK_HANDS, OK), "timeout"),
        ({"lossy": True}, Observation(WHOLE, SHOOK_HANDS, OK), "complete"),
        ({}, Observation(WHOLE, SHOOK_HANDS, OK), "timeout"),
        ({"lossy": True}, Observation(UNFINISHED, SHOOK_HANDS), "timeout"),
        ({"lossy": True}, Observation(WHOLE, SHOOK_HANDS, ERROR), "timeout"),
        ({"lossy": True}, Observation(WHOLE, TIMEOUT), "timeout"),
        ({"lossy": True, "resumes": True}, Observation(WHOLE, SHOOK_HANDS, OK), "timeout"),
    ],
)
def test_a_deadline_counts_unless_only_the_close_was_missing(expected, one, status):
    settled = PLANNED.model_copy(update=expected).of_ends(replace(one, failure="client: the deadline passed"))
    assert (settled.status, settled.failure is None) == (status, status == "complete")


def test_a_page_whose_end_the_link_hid_leaves_the_run_valid():
    verdict = judge(*ours(good(last_byte_ns=9), good(), page=True, lossy=True))
    assert (verdict.invalid_reason, verdict.checks["times"].result) == (None, "unverified")


def test_handshakes_whose_tickets_were_lost_are_warm_up_and_no_errors():
    lost = [good(replace(VERIFIED, outcome="error")) for _ in range(2)]
    made = list(mark_warmup([*lost, good(), good(OK, resumed=True)], 0, resumes=True))
    assert [one.warmup for one in made] == [True, True, True, False]
    verdict = judge(*ours(*made, resumes=True, lossy=True))
    assert (verdict.invalid_reason, verdict.warnings) == (None, [])
