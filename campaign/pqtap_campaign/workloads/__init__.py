"""The kinds of campaign."""

from typing import Any

from pqtap_campaign.workloads.embedded import Embedded
from pqtap_campaign.workloads.handshakes import Handshakes
from pqtap_campaign.workloads.speed import Speed
from pqtap_campaign.workloads.workload import Workload

WORKLOADS: dict[str, type[Workload[Any, Any]]] = {
    "handshakes": Handshakes,
    "speed": Speed,
    "embedded": Embedded,
}
"""By the `kind` of their plans and their runs."""
