"""Deadlines and rough forecasts, from the sizes of a handshake and the link."""

import math

from pqtap_model import catalogue
from pqtap_model.link import Link
from pqtap_testbed.certificates import Shape
from pqtap_testbed.planning.plan import Entry

OVERLAP_MIN_RTT_NS = 5 * 10**6
OVERLAP_MAX_LOAD = 0.25
"""The share of a core that overlapped handshakes may take, so that they rarely queue for it."""

_PAUSE_SECONDS = 0.25
_PAUSE_IN_TURNS_SECONDS = 0.1
_FASTEST_HANDSHAKE_SECONDS = 0.0003
_COMPUTED_BYTES_PER_SECOND = 10**7  # keys and signatures that are larger also take longer to make
_USUAL_STEPS = 9  # of a search for the capacity
_ROUND_TRIPS = 3  # TCP's handshake, TLS's, and the close


def deadline_seconds(entry: Entry) -> float:
    """How long one handshake and its page may take before they count as a timeout."""
    if entry.settings.timeout:
        return entry.settings.timeout
    return (60 if Link.parse(entry.configuration.link).loses else 10) + 8 * _link_seconds(entry)


def longest_run_seconds(entry: Entry) -> float:
    """A bound on a run, after which its programs end by themselves even if pqtap cannot reach them."""
    if load := entry.configuration.load:
        schedule = entry.settings.seconds + (2 * entry.settings.min_handshakes + 30) / load
        return schedule + entry.configuration.hold + 3 * deadline_seconds(entry) + 300
    each = deadline_seconds(entry) + entry.configuration.gap / 1000
    return entry.settings.seconds + (entry.settings.min_handshakes + 2) * each + 300


def safe_overlap(entry: Entry) -> tuple[int, str | None]:
    """How many connections may be open at once without meeting, and a note if that is fewer than asked."""
    if entry.settings.overlap == 1:
        return 1, None
    cpu_seconds = entry.computes_seconds
    link, asked = Link.parse(entry.configuration.link), entry.settings.overlap
    shared = any(side.rate_bps or side.limit or side.gemodel_percent for side in (link.up, link.down))
    pair = entry.pair
    obstacles = {
        "under load, where the schedule decides how many connections are open": entry.is_loaded,
        **{
            f"with {end.name}, which has one connection at a time": not end.abilities.concurrent
            for end in pair.ends.values()
        },
        f"with {pair.client.name}, which needs a new ticket for each connection": pair.spends_tickets,
        f"on the link '{link}', whose rate, queue or bursts of loss all connections would share": shared,
        f"on the link '{link}', whose RTT is under {OVERLAP_MIN_RTT_NS // 10**6} ms": link.rtt_ns
        < OVERLAP_MIN_RTT_NS,
        "with a gap, which is meant to be idle": entry.configuration.gap,
        "where runs are profiled, since a profile must tell whose time it counts": entry.settings.profile,
    }
    if where := next((text for text, holds in obstacles.items() if holds), None):
        return 1, f"overlap={asked} runs as overlap=1 {where}"
    fits = int(OVERLAP_MAX_LOAD * cycle_seconds(link) / cpu_seconds) if cpu_seconds else asked
    # The note has no value, so that a campaign gives it once and not for each configuration.
    note = f"overlap={asked} is lowered where handshakes would queue for a core; `runs` has the values"
    return (max(1, fits), note) if fits < asked else (asked, None)


def cycle_seconds(link: Link) -> float:
    """The least time from one connection to the next."""
    return _ROUND_TRIPS * link.rtt_ns / 10**9


def expected_seconds(entry: Entry) -> float:
    """A forecast of one run, which knows how slow an algorithm is only after its trial."""
    settings = entry.settings
    if entry.is_loaded:
        step = max(settings.seconds, settings.min_handshakes / _usual_load(entry)) + entry.configuration.hold
        return (step + 2 * _PAUSE_SECONDS) * (_USUAL_STEPS if settings.capacity else 1)
    each = _handshake_seconds(entry)
    pause = _PAUSE_IN_TURNS_SECONDS if settings.interleave else _PAUSE_SECONDS
    return max(settings.seconds + each / 2, settings.min_handshakes * each / settings.overlap) + pause


def expected_bytes(entry: Entry) -> int:
    """A forecast of one run folder, on the high side."""
    entry = entry.model_copy(update={"computes_seconds": 0})  # A trial is cold, and so too slow.
    handshakes = expected_seconds(entry) / _handshake_seconds(entry) * entry.settings.overlap
    if entry.is_loaded:
        handshakes = max(entry.settings.min_handshakes, _usual_load(entry) * entry.settings.seconds)
    return int(10_000 + handshakes * (100 + entry.settings.keep_captures * _handshake_bytes(entry)))


def first_load(entry: Entry) -> float:
    """Where a search begins: half of what the trial handshake and the link promise."""
    rate_bps = Link.parse(entry.configuration.link).slowest_bps or math.inf
    return 0.5 / max(
        _FASTEST_HANDSHAKE_SECONDS, entry.computes_seconds, 8 * _handshake_bytes(entry) / rate_bps
    )


def _usual_load(entry: Entry) -> float:
    return entry.configuration.load or 2 * first_load(entry) * entry.configuration.server_cores


def _handshake_seconds(entry: Entry) -> float:
    computed = (_handshake_bytes(entry) - entry.configuration.page_bytes) / _COMPUTED_BYTES_PER_SECOND
    computed = max(computed, entry.computes_seconds)
    return _FASTEST_HANDSHAKE_SECONDS + computed + _link_seconds(entry) + entry.configuration.gap / 1000


def _link_seconds(entry: Entry) -> float:
    link, size = Link.parse(entry.configuration.link), _handshake_bytes(entry)
    segments = size / entry.configuration.mtu
    slow_start = int(segments / entry.configuration.initcwnd).bit_length() * link.rtt_ns / 10**9
    sending = 8 * size / (link.slowest_bps or 10**10)
    # A lost SYN costs a second; a later loss costs a round trip or a retransmission timeout.
    repair = link.mean_loss * (2 + (4 + segments) * (0.1 + 2 * link.rtt_ns / 10**9))
    return cycle_seconds(link) + slow_start + sending + repair


def _handshake_bytes(entry: Entry) -> int:
    configuration = entry.configuration
    kem = catalogue.lookup(configuration.kem, "kem")
    chain = [catalogue.lookup(name, "sig") for name in configuration.chain_algorithms]
    proof = sum(sig.public_key_bytes + sig.output_bytes for sig in chain) - chain[0].public_key_bytes
    if entry.own_chain:
        proof = entry.own_chain.der_bytes + chain[-1].output_bytes
    else:
        proof += Shape.of(configuration).added_bytes(chain[-2].name)
    proofs = 2 if configuration.auth == "mutual" else 1
    return 1500 + kem.public_key_bytes + kem.output_bytes + proofs * proof + configuration.page_bytes
