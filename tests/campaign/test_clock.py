import time
from datetime import datetime

import pytest

from pqtap_campaign.clock import next_time
from pqtap_model.errors import UsageError


@pytest.fixture(autouse=True)
def central_europe():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("after", "typed", "moment"),
    [
        ("2026-01-10T18:00+01:00", "22:00", "2026-01-10T22:00+01:00"),
        ("2026-01-10T22:00+01:00", "7:00", "2026-01-11T07:00+01:00"),
        ("2026-03-28T22:00+01:00", "07:00", "2026-03-29T07:00+02:00"),  # a night of 8 hours
        ("2026-10-24T22:00+02:00", "07:00", "2026-10-25T07:00+01:00"),  # and one of 10
        ("2026-03-28T22:00+01:00", "02:30", "2026-03-29T03:30+02:00"),  # a time that is skipped
        ("2026-10-24T22:00+02:00", "02:30", "2026-10-25T02:30+02:00"),  # a time that comes twice
        ("2026-10-25T02:45+02:00", "02:30", "2026-10-25T02:30+01:00"),
        ("2026-01-10T18:00+01:00", "2026-07-01 22:00", "2026-07-01T22:00+02:00"),
    ],
)
def test_a_time_is_the_next_that_the_local_clock_shows(after, typed, moment):
    assert next_time(typed, datetime.fromisoformat(after)) == datetime.fromisoformat(moment)


@pytest.mark.parametrize("typed", ["25:00", "10pm", "22", ""])
def test_what_is_no_time_is_refused(typed):
    with pytest.raises(UsageError, match="such as 22:00"):
        next_time(typed, datetime.fromisoformat("2026-01-10T18:00+01:00"))
