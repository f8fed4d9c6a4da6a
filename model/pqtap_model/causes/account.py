"""One handshake's time, from its start to its end, as spans with causes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import Literal, NamedTuple, get_args

from pqtap_model.causes.path import Setup, Way, ways
from pqtap_model.causes.pauses import TIMEOUT_NS, Cause, Pauses, Piece
from pqtap_model.errors import UsageError
from pqtap_model.ladder import Connection, Part, Step, Turn
from pqtap_model.manifest import Manifest
from pqtap_model.observation import Status

Time = Literal["total", "connect", "last_byte", "client", "ttlb", "since_due", "ch_to_sh"]
TIMES: tuple[Time, ...] = get_args(Time)
FAILURE = "failure"
"""As a time's name: how long a connection was followed that has none of the others."""
MEANINGS = {
    "total": "ClientHello to Finished, at the tap",
    "connect": "the first packet to Finished, at the tap",
    "last_byte": "ClientHello to the response's last byte, at the tap",
    "client": "the client's connect to the end of its handshake",
    "ttlb": "the client's connect to the page's last byte",
    "since_due": "the planned start to the end of the client's handshake",
    "ch_to_sh": "ClientHello to ServerHello, at the tap",
    FAILURE: "the first packet until it ended, at the tap",
}
_REFUSALS = {"alert": "an alert", "CONNECTION_CLOSE": "CONNECTION_CLOSE"}
ENDINGS = {**_REFUSALS, "RST": "a reset", "FIN": "a FIN"}
"""What a packet carries that ends a connection, and the words for it."""


class Span(NamedTuple):
    """A stretch of the time, on the tap's clock."""

    cause: Cause
    start_ns: int
    end_ns: int
    step: int
    """The packet that it held up; past the last one for what follows that."""

    @property
    def ns(self) -> int:
        """Its length."""
        return self.end_ns - self.start_ns


@dataclass(frozen=True)
class Account:
    """Where the time of one connection went."""

    connection: Connection
    status: Status
    """A run knows of failures that its capture does not show."""
    times_ns: Mapping[str, int | None]
    """By name. A run has the client's too."""
    wanted: Time = "total"
    setup: Setup = Setup()  # noqa: RUF009

    @property
    def has_failed(self) -> bool:
        """Then it has none of the times."""
        return self.status not in ("complete", "not_tls13")

    @property
    def measure(self) -> str:
        """The name of the time that the spans add up to."""
        return FAILURE if self.has_failed else "ch_to_sh" if self.status == "not_tls13" else self.wanted

    def check(self) -> None:
        """Refuse to divide a time that it lacks."""
        if not self.has_failed and self.times_ns[self.measure] is None:
            others = ", ".join(name for name, ns in self.times_ns.items() if ns is not None)
            raise UsageError(
                f"This handshake has no `{self.measure}`: {MEANINGS[self.measure]}.",
                others and f"Give --measure one of: {others}.",
            )
        if self.connection.skewed:
            raise UsageError(
                "In this handshake an answer precedes its question, so its times mean nothing.",
                "Capture both directions with one clock.",
            )

    @cached_property
    def steps(self) -> Sequence[Step]:
        """The packets that belong to that time."""
        return self.connection.ladder.steps[: self._last_step + 1]

    @cached_property
    def ways(self) -> dict[bool, Way]:
        """By `from_client`."""
        return ways(self.connection.ladder, self.setup, is_quic=self.connection.transport == "quic")

    @cached_property
    def spans(self) -> list[Span]:
        """One after another, as the sender of each turn had them: its packets' travel comes last."""
        if not self.turns:
            ns, start = self.times_ns.get(self.measure) or 0, self.connection.t_ch_ns or 0
            return [Span(Cause.UNEXPLAINED, start, start + ns, 0)] * bool(ns)
        pieces, begins, (start, end) = self._of_failure() if self.has_failed else self._timed()
        kept: list[Piece] = []
        for turn in [[Piece(Cause.UNEXPLAINED, max(0, begins - start), 0)], *pieces]:
            ends = [
                *accumulate((each.ns for each in turn), initial=min(begins, start) if not kept else begins)
            ]
            clipped = (
                each._replace(ns=max(0, min(until, end) - max(since, start)))
                for each, since, until in zip(turn, ends, ends[1:], strict=False)
            )
            kept += sorted(clipped, key=lambda each: each.is_outward)
            begins = ends[-1]
        kept.append(Piece(Cause.UNEXPLAINED, end - start - sum(each.ns for each in kept), len(self.steps)))
        starts = accumulate((each.ns for each in kept), initial=start)
        return [
            Span(each.cause, at, at + each.ns, each.step)
            for each, at in zip(kept, starts, strict=False)
            if each.ns
        ]

    @cached_property
    def causes_ns(self) -> dict[Cause, int]:
        """Every cause, with its time."""
        return {cause: sum(span.ns for span in self.spans if span.cause is cause) for cause in Cause}

    @property
    def ns(self) -> int:
        """The whole time."""
        return sum(self.causes_ns.values())

    @property
    def start_ns(self) -> int:
        """When it begins."""
        return self.spans[0].start_ns if self.spans else self.connection.t_ch_ns or 0

    @cached_property
    def ending(self) -> int | None:
        """The packet with which a side gave up, after the one that was never answered."""
        ladder = self.connection.ladder
        later = range(ladder.stall.step, len(ladder.steps)) if ladder.stall and self.has_failed else ()
        return next((at for at in later if ENDINGS.keys() & ladder.steps[at].carries), None)

    @property
    def fate(self) -> str:
        """Of the packet at which it stopped."""
        stall, last = self.connection.ladder.stall, self.steps[self.ending or 0]
        is_answer = stall and self.ending and last.from_client != self.steps[stall.step].from_client
        return "refused" if is_answer and _REFUSALS.keys() & last.carries else "never answered"

    @cached_property
    def resent(self) -> set[int]:
        """The packets that make up for others, also for those which never passed the tap."""
        after_loss = {span.step for span in self.spans if span.cause is Cause.LOSS and not self.has_failed}
        has_loss = bool(after_loss) or any(step.unseen for step in self.steps)
        refills = self._refills if has_loss else set()
        return after_loss | refills | {at for at, step in enumerate(self.steps) if step.repeats}

    @cached_property
    def unseen(self) -> dict[int, int]:
        """By the packet that follows them: how many were lost before the tap, at least."""
        if not self.resent and not any(way.loses for way in self.ways.values()):
            return {}  # Numbers are skipped for other reasons too.
        counts = {at: step.unseen for at, step in enumerate(self.steps) if step.unseen}
        for span in self.spans if not self.has_failed else ():
            step = self.steps[span.step] if span.cause is Cause.LOSS else None
            if step and step.unseen is None and not step.repeats and span.step not in self._refills:
                counts[span.step] = 1
        return counts

    def is_lost(self, at: int) -> bool:
        """Whether a packet seems to have been lost behind the tap."""
        return self.setup.link is None and self.steps[at].unacknowledged

    @cached_property
    def turns(self) -> Sequence[Turn]:
        """Those that lead to the end of its time."""
        ladder = self.connection.ladder
        reaches_further = self.has_failed or self.measure in ("last_byte", "ttlb")
        return (ladder.to_last_byte if reaches_further else ()) or ladder.to_finished

    @cached_property
    def _refills(self) -> set[int]:
        """The packets that go back in their stream."""
        return {part.step for turn in self.turns for part in turn.parts if not part.advances}

    @cached_property
    def _pauses(self) -> Pauses:
        is_tcp = self.connection.transport == "tcp"
        return Pauses(self.connection.ladder, self.ways, self.setup, is_tcp=is_tcp)

    @property
    def _last_step(self) -> int:
        ladder = self.connection.ladder
        if not self.turns or (self.has_failed and self.ending is None):
            return len(ladder.steps) - 1
        if self.ending is not None:  # A kernel goes on repeating after its program has closed.
            return max(self.ending, self.turns[-1].parts[-1].step)
        if self.measure == "ch_to_sh":
            return sum(step.time_ns <= (self.connection.t_sh_ns or 0) for step in ladder.steps) - 1
        if self.measure in ("last_byte", "ttlb") and not ladder.to_last_byte:
            return len(ladder.steps) - 1
        return self.turns[-1].parts[-1].step

    def _time(self, part: Part) -> int:
        return self.connection.ladder.steps[part.step].time_ns

    def _timed(self) -> tuple[list[list[Piece]], int, tuple[int, int]]:
        """The pieces by turn, when they begin, and the part of them that the measure has."""
        ns, pieces = self.times_ns[self.measure] or 0, self._pauses.of(self.turns)
        if self.measure not in ("client", "ttlb", "since_due"):
            start = (
                self.connection.t_start_ns if self.measure == "connect" else self.connection.t_ch_ns
            ) or 0
            return pieces, self._time(self.turns[0].parts[0]), (start, start + ns)
        late = ns - (self.times_ns["client"] or 0) if self.measure == "since_due" else 0
        before, pieces = self._by_clients_clock(pieces, ns - late)
        before.insert(0, Piece(Cause.CLIENT_COMPUTING, late, 0))
        start = self._time(self.turns[0].parts[0]) - sum(each.ns for each in before)
        return [[*before, *pieces[0]], *pieces[1:]], start, (start, start + ns)

    def _by_clients_clock(self, pieces: list[list[Piece]], ns: int) -> tuple[list[Piece], list[list[Piece]]]:
        """What precedes the first packet, and the turns through the client's last computing."""
        steps, way, first = self.connection.ladder.steps, self.ways[True], self.turns[0].parts[0].step
        last, computing = self.turns[-1].parts[-1].step, 0
        is_whole = self.measure != "ttlb" or (
            bool(self.connection.ladder.to_last_byte) and not steps[last].from_client
        )
        if is_whole and steps[last].from_client and len(pieces) > 1:
            # The client is done when it has written its last flight, whatever becomes of that.
            computing = sum(each.ns for each in pieces.pop() if each.cause is Cause.CLIENT_COMPUTING)
            last = self.turns[-2].parts[-1].step
        before = [
            Piece(Cause.SENDING, way.sending_ns(steps[first]), first),
            Piece(Cause.TRAVEL, way.outward_ns, first, is_outward=True),
        ]
        left = ns - way.inward_ns - sum(each.ns for each in chain(before, *pieces))
        is_quic = self.connection.transport == "quic"
        if not is_whole or not (is_quic or self.turns[0].role == "connect"):
            return before, pieces
        unseen = max(0, left - computing)
        if unseen >= TIMEOUT_NS and self._pauses.is_loss(unseen, -1, first):
            before.insert(0, Piece(Cause.LOSS, unseen, first))
        elif is_quic:  # It makes its key share first.
            before.insert(0, Piece(Cause.CLIENT_COMPUTING, unseen, first))
        else:
            unseen = 0
        done = [
            Piece(Cause.TRAVEL, way.inward_ns, last + 1),
            Piece(Cause.CLIENT_COMPUTING, max(0, left - unseen), last + 1),
        ]
        return before, [*pieces, done]

    def _of_failure(self) -> tuple[list[list[Piece]], int, tuple[int, int]]:
        """The same from the first packet to the end."""
        steps, stall, turns = self.steps, self.connection.ladder.stall, [*self.turns]
        last, end = turns[-1].parts[-1], len(steps) - 1
        is_lost = stall is not None and (stall.acknowledged is False or any(stall.missing_bytes))
        if stall and steps[end].from_client != steps[last.step].from_client and not is_lost:
            turns.append(Turn("data", (Part(end, "unknown"),)))
        pieces = self._pauses.of(turns)
        if is_lost:
            pieces.append([Piece(Cause.LOSS, max(0, steps[end].time_ns - self._time(last)), end)])
        return pieces, self._time(turns[0].parts[0]), (steps[0].time_ns, steps[end].time_ns)


class Explained(NamedTuple):
    """An account, and whose it is."""

    account: Account
    number: int
    """Its `handshake` in a run, or else its row in the capture."""
    run: Manifest | None = None
    failure: str | None = None
    """In the ends' own words."""


def merged(spans: Sequence[Span]) -> Iterator[Span]:
    """Neighbours with one cause as one span, which holds up the last one's packet."""
    last = None
    for span in spans:
        if last and last.cause is span.cause:
            span = span._replace(start_ns=last.start_ns)  # noqa: PLW2901
        elif last:
            yield last
        last = span
    yield from filter(None, [last])
