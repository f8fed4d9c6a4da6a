"""Times of day, as an operator means them."""

import re
import time
from datetime import UTC, datetime, timedelta

from pqtap_model.errors import UsageError


def now() -> datetime:
    """The present, in UTC."""
    return datetime.now(UTC)


def next_time(text: str, after: datetime) -> datetime:
    """The first moment after `after` when the local clock shows `HH:MM`; or a full ISO date and time."""
    try:
        if not (match := re.fullmatch(r"(\d{1,2})[:.](\d\d)(?::(\d\d))?", text.strip())):
            return datetime.fromisoformat(text).astimezone(UTC)
        hour, minute, second = (int(part or 0) for part in match.groups())
        today = after.astimezone().replace(
            hour=hour, minute=minute, second=second, microsecond=0, tzinfo=None
        )
    except ValueError:
        raise UsageError(f"'{text}' is not a time such as 22:00 or 2030-01-31T22:00.") from None
    moments = []
    for day in (today, today + timedelta(days=1)):
        # When clocks go back, a time comes twice. One that they skip is taken as if they had not.
        first, second_time = day.timestamp(), day.replace(fold=1).timestamp()
        moments += [first, max(first, second_time)]
    return datetime.fromtimestamp(min(moment for moment in moments if moment > after.timestamp()), UTC)


def spell(moment: datetime) -> str:
    """A moment in local time."""
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def wait_until(moment: datetime) -> None:
    """Sleep in short steps, so that a suspended machine or a corrected clock does not shift the end."""
    while (seconds := (moment - now()).total_seconds()) > 0:
        time.sleep(min(seconds, 10))
