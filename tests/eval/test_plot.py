"""The general figure and table: what is drawn where, and what an author can change."""

import itertools
import re

import numpy as np
import pytest

from pqtap_eval.report.settings import Settings
from pqtap_model.errors import UsageError
from tests.db.folders import complete, failed, write_run
from tests.eval.campaigns import CHAINS, LINKS, SIGS, authors_ms
from tests.eval.looking import bars, bounds, lines, panels, whiskers
from tests.eval.reading import entries, parse_csv, svg_texts


def everywhere():
    return itertools.product(SIGS, CHAINS, LINKS)


def test_the_default_figure_shows_all_24_configurations(authored):
    (figure,) = entries(authored, "plot", "author")
    assert bars(figure) == pytest.approx(
        {
            (LINKS[link], SIGS[sig], CHAINS[chain]): authors_ms(sig, chain, link)
            for sig, chain, link in everywhere()
        }
    )
    assert figure.faults == []
    assert "Each panel has a scale of its own." in figure.caption


def test_the_data_file_keeps_pqtaps_spelling_and_has_the_views_intervals(authored):
    (figure,) = entries(authored, "plot", "author", names={"mldsa65": "Ours"})
    columns = "sig", "chain", "link", "total_ms", "total_ci_low_ms", "total_ci_high_ms"
    stored = authored.query(f"select {', '.join(columns)} from latency where campaign = 'author'")
    assert sorted(tuple(row[name] for name in columns) for row in parse_csv(figure.files["csv"])) == sorted(
        tuple(map(str, row.values())) for row in stored
    )


def test_each_bar_carries_its_interval(authored):
    (figure,) = entries(authored, "plot", "author", where={"link": "delay 10ms", "chain": "sig/sig"})
    (limits,) = map(whiskers, panels(figure))
    medians = sorted(authors_ms(sig, "sig/sig", "delay 10ms") for sig in SIGS)
    assert sorted(limits) == [pytest.approx((0.95 * ms, 1.05 * ms)) for ms in medians]


@pytest.mark.parametrize("marks", ["bars", "rows"])
def test_an_author_gives_each_factor_its_place(authored, marks):
    (figure,) = entries(authored, "plot", "author", x="link", series="sig", panels="chain", marks=marks)
    assert bars(figure) == pytest.approx(
        {
            (CHAINS[chain], LINKS[link], SIGS[sig]): authors_ms(sig, chain, link)
            for sig, chain, link in everywhere()
        }
    )


def test_a_factor_without_a_place_gets_figures_of_its_own(authored):
    figures = entries(authored, "plot", "author", x="sig", series="chain", panels=[])
    assert [{row["link"] for row in each.item.records} for each in figures] == [{link} for link in LINKS]
    assert all(name in each.caption for each, name in zip(figures, LINKS.values(), strict=True))


@pytest.mark.parametrize(
    ("relative", "formula"),
    [
        ("percent", lambda a, b: 100 * (b / a - 1)),
        ("ratio", lambda a, b: b / a),
        ("difference", lambda a, b: b - a),
    ],
)
def test_values_can_be_relative_to_a_baseline(authored, relative, formula):
    (figure,) = entries(authored, "plot", "author", baseline={"sig": "ecdsa_p256"}, relative=relative)
    assert bars(figure) == pytest.approx(
        {
            (LINKS[link], SIGS[sig], CHAINS[chain]): formula(
                authors_ms("ecdsa_p256", chain, link), authors_ms(sig, chain, link)
            )
            for sig, chain, link in everywhere()
            if sig != "ecdsa_p256"
        },
        rel=1e-4,
    )
    assert "The baseline is ECDSA P-256, with all else equal." in figure.caption


def test_survivors_get_no_relative_value_and_rows_without_a_baseline_are_counted(scratch):
    for kem, sig, handshakes in (
        ("X25519", "rsa:2048", [10]),
        ("MLKEM512", "rsa:2048", [12]),
        ("MLKEM768", "rsa:2048", [1, failed("alert")]),
        ("MLKEM768", "mldsa44", [5]),
    ):
        write_run(scratch.results, handshakes, campaign="survivors", factors={"kem": kem, "sig": sig})
    (figure,) = entries(scratch, "plot", "survivors", baseline="kem=X25519")
    percents = {row["kem"]: row["total_ms_percent"] for row in figure.item.records}
    assert percents == {"MLKEM512": pytest.approx(20), "MLKEM768": None}
    assert "Left out: 1 configuration without a baseline." in figure.caption
    assert "Where either fails, there is no value." in figure.caption


def test_a_sweep_of_a_number_is_a_line_for_each_series(swept):
    (entry,) = entries(swept, "plot", "sweep", y="server_bytes")
    drawn = lines(entry, *panels(entry))["ML-KEM-768"]
    assert drawn == pytest.approx(np.array([[mtu, 2 * mtu] for mtu in range(600, 1501, 30)]))
    assert {"MTU (bytes)", "Server bytes"} <= set(svg_texts(entry.files["svg"]))


def test_a_nearly_level_line_keeps_clear_of_the_edge(scratch):
    for window in (2, 4, 10, 30):
        write_run(scratch.results, [200 + 1 / window], campaign="level", factors={"initcwnd": window})
    (entry,) = entries(scratch, "plot", "level")
    (panel,) = panels(entry)
    assert panel.y(panel.box.bottom) == pytest.approx(0, abs=1e-6)
    assert panel.y(panel.box.top) > 210


def test_a_number_of_the_link_can_be_the_axis_and_the_rest_of_it_stays_apart(scratch):
    for delay, loss in itertools.product((5, 10, 40), (0, 1)):
        link = f"delay {delay}ms" + " loss 1%" * loss
        write_run(scratch.results, [2 * delay + loss], campaign="rtts", factors={"link": link})
    (entry,) = entries(scratch, "plot", "rtts", x="rtt", y="total")
    assert {name: line.round(6).tolist() for name, line in lines(entry, *panels(entry)).items()} == {
        "no other impairment": [[10, 10], [20, 20], [80, 80]],
        "1% loss": [[10, 11], [20, 21], [80, 81]],
    }


def test_by_default_each_factor_is_in_some_figure_however_many_vary(scratch):
    matrix = {
        "kem": ["X25519", "MLKEM768"],
        "sig": ["rsa:2048", "mldsa44"],
        "flush": ["push", "buffered"],
        "auth": ["server", "mutual"],
        "mode": ["full", "hrr"],
        "mtu": [1280, 1500],
        "link": ["none", "5g"],
    }
    for values in itertools.product(*matrix.values()):
        write_run(
            scratch.results, [complete(1)], campaign="many", factors=dict(zip(matrix, values, strict=True))
        )
    figures = entries(scratch, "plot", "many")
    assert {name for figure in figures for name in figure.item.part.differing} == matrix.keys()


def test_a_table_has_series_across_and_an_interval_for_each_value(authored):
    (table,) = entries(authored, "table", "author", x="sig", series="chain", where={"link": "delay 10ms"})
    assert table.grid.groups == [("", 1), ("no intermediate", 2), ("with intermediate", 2)]
    assert table.grid.lines[-1] == ["ML-DSA-65", "22.0", "[20.9, 23.1]", "42.0", "[39.9, 44.1]"]
    assert float(parse_csv(table.files["csv"])[-1]["sig/sig/sig total_ms"]) == 42


def test_a_table_takes_several_measures(authored):
    where = {"link": "none", "chain": "sig/sig/sig", "sig": ["mldsa44", "mldsa65"]}
    (table,) = entries(authored, "table", "author", y=["server_bytes", "server_cpu"], where=where)
    assert [(line[0], line[1], line[3]) for line in table.grid.lines] == [
        ("ML-DSA-44", "6,000", "0.750"),
        ("ML-DSA-65", "8,000", "1.00"),
    ]


def test_an_author_sets_caption_labels_limits_scale_and_font(authored):
    asked = {"caption": "Ours.", "xlabel": "Scheme", "ylabel": "Time", "ylim": [0.2, 200], "ylog": True}
    (entry,) = entries(authored, "plot", "author", font_size="9pt", width="12cm", **asked)
    for panel in panels(entry):
        assert (panel.y(panel.box.bottom), panel.y(panel.box.top)) == pytest.approx((0.2, 200))
    assert {"Scheme", "Time"} <= set(svg_texts(entry.files["svg"]))
    assert entry.caption == "Ours."
    size = rb'width="([\d.]+)pt".*viewBox="0 0 ([\d.]+).*font-size="(\d+)"'
    width, view, font = map(float, re.search(size, entry.files["svg"]).groups())
    assert (width, font * width / view) == pytest.approx((72 * 12 / 2.54, 9), abs=0.01)
    assert entry.faults == []


def test_limits_that_hide_a_value_are_a_fault(authored):
    (figure,) = entries(authored, "plot", "author", ylim=[0, 30])
    assert figure.faults == ["the limits of y cut off marks"]


@pytest.mark.parametrize(
    ("show", "message"),
    [
        ({"xlog": True}, "x axis has names.*Remove xlim and xlog"),
        ({"ylog": True, "ylim": [0, 9]}, "cannot reach zero"),
        ({"ylog": True, "baseline": "sig=mldsa65"}, "zero or less. Remove ylog"),
        ({"y": "bytes", "marks": "cdf"}, "shows single handshakes. Give y a median time"),
    ],
)
def test_what_cannot_be_drawn_is_refused(authored, show, message):
    with pytest.raises(UsageError, match=message):
        all(entries(authored, "plot", "author", **show)[0].files)


@pytest.mark.parametrize(
    ("show", "message"),
    [
        ({"x": "chian"}, "Did you mean chain"),
        ({"marks": "cfd"}, "There are no marks 'cfd'.*cdf"),
        ({"y": "totl"}, "Did you mean total"),
        ({"x": "rtt", "panels": "link"}, "link is in x, series or panels twice"),
        ({"relative": "ratio"}, "needs a baseline"),
        ({"ylim": [5, 1]}, "Give the lower first"),
        ({"name": "phases", "x": "sig"}, "phases takes no `x`. That is for plot and table"),
        ({"name": "compare", "b": "kem=X448"}, "`b` needs an `a`"),
    ],
)
def test_a_mistake_in_a_request_names_the_remedy(show, message):
    with pytest.raises(UsageError, match=rf"^r\.toml: .*{message}"):
        Settings.parse({"show": {"name": "plot", **show}}, "r.toml")


def test_a_line_shows_the_interval_of_a_point_whose_neighbours_have_none(scratch):
    for mtu, rounds in ((1000, 1), (1200, 6), (1400, 1)):
        for index in range(1, rounds + 1):
            write_run(scratch.results, [index], campaign="lone", factors={"mtu": mtu}, round=index)
    (figure,) = entries(scratch, "plot", "lone", x="mtu", marks="lines")
    (panel,) = panels(figure)
    ((_, corners),) = panel.shapes(lambda pen: pen.opacity < 1)
    band = bounds(corners)
    assert (panel.y(band.bottom), panel.y(band.top)) == pytest.approx((1, 6))
    assert panel.x(band.left) < 1200 < panel.x(band.right)
