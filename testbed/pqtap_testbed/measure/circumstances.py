"""What a run's manifest says about its cores, its link and the code that served it."""

from collections.abc import Sequence

from pqtap_model.factors import NATIVE
from pqtap_model.link import Link
from pqtap_model.manifest import Manifest
from pqtap_model.observation import Observation, Side
from pqtap_testbed.measure.cores import Occupation
from pqtap_testbed.measure.planned import PlannedRun, of_both
from pqtap_testbed.stacks import Needs

BUSY_CORE_SHARE = 0.25
"""A run warns if other work had more than this share of an endpoint's core."""
_FIRST_PROBE_NS = 999 * 10**6  # RFC 9002's probe timeout while no RTT is known
_SHORTEST_FOR_TICKS_NS = 250 * 10**6  # the kernel counts a core's time in ticks of 10 ms


def note_other_work(manifest: Manifest, side: Side, cores: Occupation, own_ns: int) -> None:
    """How much of a side's core went to other processes than the endpoints, which took `own_ns`."""
    if cores.elapsed_ns < _SHORTEST_FOR_TICKS_NS:
        return
    share = min(1.0, max(0.0, (cores.busy_ns - own_ns) / cores.elapsed_ns))
    manifest.hosts[side]["other_work_share"] = round(share, 2)
    # The relay spins on purpose, for about as much again.
    sharers = manifest.hosts[side].get("shares_core_with")
    relay_too = isinstance(sharers, list) and "relay" in sharers
    if share > BUSY_CORE_SHARE * (1 + relay_too):
        manifest.warnings.append(f"other work kept the {side}'s core busy, so times may be too long")


def note_implementations(manifest: Manifest, planned: PlannedRun) -> None:
    """The code that served each algorithm, which depends on each side's CPU."""
    flags = {side: str(manifest.hosts[side]["cpu_flags"]).split() for side in planned.peers}
    names = Needs.of(planned.configuration).algorithms
    manifest.implementations = of_both(
        *(
            {name: peer.offers[name].implementation_on(flags[side]) for name in names if name in peer.offers}
            for side, peer in planned.peers.items()
        )
    )


def note_quic(manifest: Manifest, planned: PlannedRun) -> None:
    """What each side's QUIC library started with. The kernel's `initcwnd` and `congestion` did nothing."""
    configuration = planned.configuration
    for side, end in planned.pair.ends.items() if configuration.transport == "quic" else ():
        own = end.abilities.quic
        assert own
        usual = end.abilities.values("congestion", side, "quic")[0]
        congestion = usual if configuration.congestion == NATIVE else configuration.congestion
        manifest.hosts[side] |= {
            "initcwnd": planned.pair.window(side),
            "congestion": None if congestion == NATIVE else congestion,
            "datagram_bytes": own.datagram_bytes,
        }


def note_quic_stall(manifest: Manifest, planned: PlannedRun, observations: Sequence[Observation]) -> None:
    """A wait of the library's own, which would pass for the cost of a large key share."""
    server = planned.pair.server.abilities.quic
    if not (planned.expectation.quic and server and server.pads_acks):
        return
    large = (one.wire for one in observations if (one.wire.ch_packets or 0) > server.window)
    if any((wire.ch_to_sh_ns or 0) > _FIRST_PROBE_NS for wire in large):
        manifest.warnings.append(
            "a ServerHello took a second or more: OpenSSL's server can fill its window with acknowledgements "
            f"of a ClientHello above {server.window} datagrams, so this is not the algorithm's cost"
        )


def note_link(manifest: Manifest, planned: PlannedRun) -> None:
    """Where the link did more to the packets than its delay and its loss rate say."""
    emulation = manifest.emulation
    assert emulation
    if emulation.fell_behind:
        manifest.warnings.append("the relay fell behind, so the link was slower than planned")
    link = Link.parse(planned.configuration.link)
    for side, direction, flow in (("client", link.up, emulation.up), ("server", link.down, emulation.down)):
        if flow and flow.overflowed:
            share = f"{100 * flow.overflowed / flow.packets:.2g}%"
            manifest.warnings.append(
                f"the link's limit overflowed, and dropped {share} of the {side}'s packets"
            )
        elif flow and flow.overflowed is None and flow.lost and direction.limit:
            share = f"{100 * flow.lost / flow.packets:.2g}%"
            manifest.warnings.append(
                f"the link's limit and its loss together dropped {share} of the {side}'s packets"
            )


def note_missing_closes(manifest: Manifest, planned: PlannedRun, observations: Sequence[Observation]) -> None:
    """A rate would count the client's wait for them."""
    waited = [one.client.met_silence for one in observations if one.client and not one.warmup]
    # A close that the link loses now and then is a part of the link's rate.
    if not manifest.load and sum(waited) > (len(waited) / 2 if planned.expectation.lossy else 0):
        manifest.measured_ns = manifest.open_ns = None
        manifest.warnings.append(
            f"the client waited in vain for {planned.pair.server.name} to close, so the run has no rate"
        )
