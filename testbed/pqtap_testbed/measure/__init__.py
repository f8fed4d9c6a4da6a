"""One run: handshakes between two peers, captured, judged and stored."""

from pqtap_testbed.measure.attempt import Attempt
from pqtap_testbed.measure.capacity import find_capacity
from pqtap_testbed.measure.planned import PlannedRun
from pqtap_testbed.measure.run import measure, measure_once

__all__ = ["Attempt", "PlannedRun", "find_capacity", "measure", "measure_once"]
