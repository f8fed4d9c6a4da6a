"""The programs at the two ends of a connection."""

from pqtap_testbed.peers.endpoint import Endpoint
from pqtap_testbed.peers.files import PeerFile
from pqtap_testbed.peers.pair import PeerPair
from pqtap_testbed.peers.peer import Assignment, Pace, Peer, Report, Running, TurnTaking

__all__ = [
    "Assignment",
    "Endpoint",
    "Pace",
    "Peer",
    "PeerFile",
    "PeerPair",
    "Report",
    "Running",
    "TurnTaking",
]
