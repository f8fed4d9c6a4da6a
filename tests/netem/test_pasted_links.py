"""What the real `tc qdisc show` prints is the link that was set."""

from dataclasses import replace

import pytest

from pqtap_model.link import Link
from tests.netem.kernel import run_with_netem

pytestmark = [pytest.mark.heavy, pytest.mark.sample]

LINKS = (
    "delay 100ms loss 10% rate 1mbit",
    "delay 2s 500ms limit 50",
    "delay 256us rate 2500kbit",
    "loss 0.00005% rate 40gbit",
    "loss gemodel 1% 30% 70% 0.1%",
    "delay 22ms loss gemodel 2% rate 880mbit",
)


def test_each_line_of_tc_can_be_pasted():
    show = "tc qdisc show; echo @; tc -s -d qdisc show dev lo; echo @"
    script = "".join(
        f"tc qdisc add dev lo root netem {link}; {show}; tc qdisc del dev lo root;" for link in LINKS
    )
    done = run_with_netem(["unshare", "--net", "sh", "-ec", script])
    *shown, _ = done.stdout.split("@")
    assert len(shown) == 2 * len(LINKS), done.stderr
    for number, text in enumerate(shown):
        pasted, wanted = Link.parse(text).up, Link.parse(LINKS[number // 2]).up
        # The kernel keeps a probability in 32 bits.
        assert float(pasted.loss_percent) == pytest.approx(float(wanted.loss_percent), rel=1e-3)
        assert pasted == replace(wanted, limit=wanted.limit or 1000, loss_percent=pasted.loss_percent), text
