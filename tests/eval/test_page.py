"""The report's page in Chromium, without a network and without the files beside it."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import pqtap_db
from pqtap_eval.report.build import write_report
from pqtap_eval.report.settings import Settings
from tests.db.folders import write_run
from tests.eval.campaigns import HOSTILE

pytestmark = [pytest.mark.heavy, pytest.mark.sample]

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium", args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report's page. It may neither complain nor ask for anything."""
    page, errors, requests = browser.new_page(offline=True), [], []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("request", lambda request: requests.append(request.url))

    def opened(folder, screen=LAPTOP):
        page.set_viewport_size(screen)
        page.goto(f"file://{shutil.copy(folder / 'index.html', tmp_path / 'alone.html')}")
        return page

    yield opened
    page.close()
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [f"file://{tmp_path}/alone.html"]


def test_the_first_screen_has_the_main_figure_and_the_costs(visit, report):
    page = visit(report)
    for campaign in ("matrix", "links", "pages", "searches"):
        page.select_option("#campaign", campaign)
        figure, costs = (
            page.locator(f"[id='campaigns/{campaign}/{name}'] {part}").bounding_box()
            for name, part in (("plot", "svg"), ("costs", "tbody tr:first-child td:nth-child(3)"))
        )
        assert max(box["y"] + box["height"] for box in (figure, costs)) < LAPTOP["height"], campaign
        assert figure["x"] + figure["width"] < costs["x"] < LAPTOP["width"] - costs["width"], campaign


def test_no_campaign_is_wider_than_a_phone(visit, report):
    page = visit(report, PHONE)
    for index in range(page.locator("#campaign option").count()):
        page.select_option("#campaign", index=index)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], index


def test_a_reader_switches_the_main_figures_measure(visit, report):
    page = visit(report)
    page.select_option("#campaign", "matrix")
    main = page.locator("article:visible .main")
    assert "Median latency (ms)" in main.locator("figure:visible svg").text_content()
    main.get_by_label("Measure").select_option(label="Bytes sent")
    assert "Bytes" in main.locator("figure:visible svg").text_content()


def test_a_reader_finds_a_campaign_by_its_date(visit, scratch, tmp_path):
    nights = {"tuesday": "2026-03-03T01:00:00Z", "wednesday": "2026-03-04T01:00:00Z"}
    for campaign, started_at in nights.items():
        write_run(scratch.results, [1], campaign=campaign, started_at=started_at)
    pqtap_db.catch_up(scratch)
    write_report(scratch, list(nights), tmp_path / "report", Settings())
    page = visit(tmp_path / "report")
    assert page.locator("article:visible").get_attribute("data-campaign") == "wednesday"
    page.get_by_label("Find a campaign").fill("2026-03-03")
    assert page.locator("article:visible").get_attribute("data-campaign") == "tuesday"


def test_a_table_is_sorted_and_filtered(visit, report):
    page = visit(report)
    page.select_option("#campaign", "matrix")
    table = page.locator("[id='campaigns/matrix/configurations']")
    sizes = table.locator("tbody tr:visible td:last-child")
    for descending in (False, True):
        table.get_by_role("button", name="Server").click()
        shown = [int(text.replace(",", "")) for text in sizes.all_inner_texts()]
        assert shown == sorted(shown, reverse=descending)
    table.get_by_label("Filter rows").fill("KYBER dilithium")
    assert (len(shown), sizes.count()) == (6, 1)


def test_names_stay_text_and_a_flame_graph_zooms(visit, report):
    page = visit(report)
    assert page.locator("h1").inner_text() == page.title() == HOSTILE
    page.select_option("#campaign", HOSTILE)
    page.locator(".flames summary").first.click()
    flame = page.frame_locator(".flames iframe")
    flame.locator("#frames text", has_text="SSL_accept").click()
    assert flame.locator("body > svg").bounding_box()["width"] > 800
    expect(flame.locator("#unzoom")).to_be_visible(timeout=120_000)
