"""Many connections at once beside one after another: their speed, their distribution, and pairing."""

import statistics
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pqtap as api
from benchmarks.common import pqtap, report

KEMS, SIGS = ("X25519", "X25519MLKEM768"), ("ecdsa_p256", "mldsa44")
ALL = ("--kem", ",".join(KEMS), "--sig", ",".join(SIGS))
COMPARED = {"lte-m": (KEMS[0], SIGS[0], 40), "5g": (KEMS[0], SIGS[0], 150), "1mbit": (KEMS[1], SIGS[1], 50)}
"""The configuration, and a run's handshakes with overlap=1. On 1mbit, the first is too short to overlap."""
BLOCK = 200
"""Connections whose 95th percentile is one value in the measure of pairing."""


class Campaign:
    """A whole `pqtap run` with the defaults, and the results of the configuration that is compared."""

    def __init__(self, results: Path, link: str, *options: str) -> None:
        began, self.results = time.monotonic(), results
        pqtap("run", "--link", link, *options, "--results", results)
        seconds = time.monotonic() - began
        self.per_second = (
            self.ask("select sum(handshakes + failures)::float as n from latency")[0]["n"] / seconds
        )
        (self.row,) = self.ask(
            "select * from latency where kem = '{}' and sig = '{}'".format(*COMPARED[link])
        )

    def ask(self, query: str) -> Sequence[Mapping[str, Any]]:
        """Its rows."""
        return api.query(query, results=self.results)

    def estimate(self, name: str) -> tuple[float, float, float]:
        """A time with its interval."""
        return self.row[f"{name}_ms"], self.row[f"{name}_ci_low_ms"], self.row[f"{name}_ci_high_ms"]

    def tails(self, kem: str, sig: str) -> dict[tuple[int, int], float]:
        """The 95th percentile of each whole block of connections, by its round and number."""
        query = f"""
            select round, (handshake - 1) / {BLOCK} as block,
                percentile_disc(0.95) within group (order by client_ns)::float as ns
            from handshakes where valid and kem = '{kem}' and sig = '{sig}'
            group by round, block having count(*) = {BLOCK}"""
        return {(row["round"], row["block"]): row["ns"] for row in self.ask(query)}


def compare(link: str, alone: Campaign, auto: Campaign) -> None:
    """Print the speed, and how the two distributions agree."""
    loses, gain = link != "1mbit", auto.per_second / alone.per_second
    (found,) = auto.ask(f"select min(overlap) as least from runs where pool = '{auto.row['pool']}'")
    report(f"{link}: connections at once, in every run", f"{found['least']} or more", "2", found["least"] > 1)
    if loses:
        measured = f"{gain:.0f} times ({auto.per_second:.0f} against {alone.per_second:.2f})"
        report(f"{link}: handshakes a second", measured, "50 times; aim 200", gain >= 50)
    for name in ("client", "client_p95") if loses else ("total", "total_p95"):
        one, many = alone.estimate(name), auto.estimate(name)
        spelled = ("{:.2f} ms ({:.2f} to {:.2f})".format(*each) for each in (many, one))
        off = many[0] / one[0] - 1
        agree = many[1] <= one[2] and one[1] <= many[2] if loses else abs(off) <= 0.01
        target = "the intervals overlap" if loses else "within 1 %"
        report(f"{link}: {name}", f"{' against '.join(spelled)}, {off:+.1%}", target, agree)
    print(
        f"        {link}: handshakes_per_s is", *(f"{c.row['handshakes_per_s']:.2f}" for c in (auto, alone))
    )


def pairing(link: str, auto: Campaign) -> None:
    """Print how the difference of two tails scatters with the same dice, and with those of other blocks."""
    baseline = auto.tails(KEMS[0], SIGS[0])
    for kem, sig in ((KEMS[1], SIGS[0]), (KEMS[1], SIGS[1])):
        tails = auto.tails(kem, sig)
        common = sorted(baseline.keys() & tails.keys())
        base, own = [baseline[block] for block in common], [tails[block] for block in common]
        paired, *apart = (
            statistics.variance(b - a for a, b in zip(base, own[shift:] + own[:shift], strict=True))
            for shift in range(len(base))
        )
        saved = statistics.mean(apart) / paired
        print(f"        {link}: pairing divides the variance by {saved:.1f}, for the p95 of {kem} {sig}")


def sequential(folder: Path, link: str) -> Campaign:
    """With overlap=1. That leaves the cores idle, so the links run side by side."""
    kem, sig, count = COMPARED[link]
    keys = ("--set=overlap=1", f"--set=min_handshakes={count}", "--share-cores")
    return Campaign(folder / f"{link}-1", link, "--kem", kem, "--sig", sig, *keys)


def main(links: Sequence[str]) -> None:
    """Keys are made first, so that no campaign's time has them."""
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        folder = Path(name)
        pqtap("run", *ALL, "--seconds=0.001", "--results", folder / "keys")
        for link, alone in zip(links, list(pool.map(partial(sequential, folder), links)), strict=True):
            compare(link, alone, auto := Campaign(folder / link, link, *ALL))
            if link != "1mbit":
                pairing(link, auto)
        for results in folder.iterdir():
            pqtap("db", "stop", "--results", results)


if __name__ == "__main__":
    main(sys.argv[1:] or list(COMPARED))
