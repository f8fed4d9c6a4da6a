"""An author's scheme against loss: one clock along an axis, and timeouts that look like timeouts."""

import itertools
import re

import pytest

import pqtap_db
from pqtap_eval.drawing.styles import ARROW
from pqtap_eval.report.build import write_report
from pqtap_eval.report.settings import Settings
from pqtap_model.errors import UsageError
from tests.db.folders import MS, complete, failed, write_run
from tests.eval.looking import bounds, lines, panels
from tests.eval.reading import entries, rows, said


@pytest.fixture(scope="module")
def lossy(scratch):
    """The client takes 10 ms more than the tap sees. At 5 % loss, most of ML-DSA's handshakes time out."""
    for (sig, ms), loss, index in itertools.product(
        {"ecdsa_p256": 10, "mldsa44": 20}.items(), (0, 1, 5), range(1, 7)
    ):
        handshakes = [complete(ms, client_ns=(ms + 10) * MS)]
        handshakes += [failed("timeout")] * 2 * (sig == "mldsa44" and loss == 5)
        factors = {"sig": sig, "link": f"delay 5ms loss {loss}%"}
        write_run(scratch.results, handshakes, campaign="stalls", factors=factors, round=index)
    pqtap_db.catch_up(scratch)
    return scratch


def test_a_timeout_is_an_arrow_above_every_value(lossy):
    (figure,) = entries(lossy, "plot", "stalls", x="loss", series="sig")
    (panel,) = panels(figure)
    (arrow,) = [points for _, points in panel.shapes(lambda pen: pen.fill) if len(points) == len(ARROW)]
    assert panel.y(bounds(arrow).bottom) > max(line[:, 1].max() for line in lines(figure, panel).values())


def test_the_first_finding_is_the_configuration_that_fails(lossy):
    assert said(lossy, "stalls")[0].endswith("to give a cost for: ML-DSA-44, 10 ms RTT, 5% loss.")


def test_a_table_has_one_clock_with_and_without_loss(lossy):
    (table,) = entries(lossy, "table", "stalls", x="sig", series="loss")
    assert [cell for cell in table.grid.lines[0] if cell[0].isdigit()] == ["20.0"] * 3


def test_so_has_a_figure_against_a_baseline(lossy):
    found = rows(lossy, "plot", "stalls", x="loss", baseline={"sig": "ecdsa_p256"})
    assert [row["client_ms_percent"] for row in found] == [50, 50, None]


def test_tables_that_a_links_number_divides_say_which_they_have(scratch):
    for delay, loss in itertools.product((5, 10), (0, 3)):
        write_run(scratch.results, [1], campaign="grid", factors={"link": f"delay {delay}ms loss {loss}%"})
    tables = entries(scratch, "table", "grid", panels="loss")
    assert [re.findall(r"\d+% loss", each.caption) for each in tables] == [["0% loss"], ["3% loss"]]


def test_a_sweep_of_pages_from_none_shows_their_last_byte(scratch):
    for size in (0, 30_000, 100_000):
        handshake = complete(1, ttlb_ns=size * 1000 or None)
        write_run(scratch.results, [handshake], campaign="from none", factors={"page_bytes": size})
    paged, bare = entries(scratch, "plot", "from none", x="page_bytes")
    assert [row["ttlb_ms"] for row in paged.item.records] == [30, 100]
    assert (paged.key[-5:], bare.key[-13:]) == ("/plot", "/plot-no-page")


@pytest.mark.parametrize(
    ("show", "message"),
    [
        ({"marks": "boxes", "y": ["total", "bytes"]}, "Boxes of times show handshakes"),
        ({"marks": "heat", "y": ["total", "bytes"]}, "A heat map has one y"),
        ({"marks": "heat", "ylim": [0, 1]}, "Remove ylim"),
    ],
)
def test_what_cannot_be_drawn_is_refused(lossy, show, message):
    with pytest.raises(UsageError, match=message):
        entries(lossy, "plot", "stalls", **show)


@pytest.mark.parametrize(
    ("show", "warning"),
    [
        ({"y": ["total", "ttlb"]}, "No run has the measure ttlb."),
        ({"where": {"sig": ["ecdsa_p256", "mldsa65"]}}, "`where` has sig = mldsa65, which no run"),
    ],
)
def test_what_was_asked_for_and_never_measured_gives_a_warning(lossy, tmp_path, caplog, show, warning):
    write_report(lossy, ["stalls"], tmp_path, Settings.parse({"show": {"name": "plot", **show}}, ""))
    assert warning in caplog.text
