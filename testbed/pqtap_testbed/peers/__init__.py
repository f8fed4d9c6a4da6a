"""The programs at the two ends of a connection."""

from pqtap_testbed.peers.casting import Cast
from pqtap_testbed.peers.endpoint import Endpoint
from pqtap_testbed.peers.files import PeerFile
from pqtap_testbed.peers.peer import Assignment, OverQuic, Pace, Peer, Report, Running, Seat, UnderLoad

__all__ = [
    "Assignment",
    "Cast",
    "Endpoint",
    "OverQuic",
    "Pace",
    "Peer",
    "PeerFile",
    "Report",
    "Running",
    "Seat",
    "UnderLoad",
]
