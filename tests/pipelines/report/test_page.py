"""The page in a real browser."""

import shlex

import numpy as np
import pytest
import yaml
from playwright.sync_api import expect

from oddlot.pipelines.cli.commands.label import label
from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.runner.session import open_session
from oddlot.pipelines.runner.stages.finish import finish
from oddlot.pipelines.runner.stages.ingest import ingest_source
from support.browser import LAPTOP, PHONE, chromium, quiet_page, wait_for_charts
from support.commands import invoke
from support.projects import Site, day_rows, key, with_values
from support.reports import HOSTILE, LESSER_SPIKE, SPIKE, hostile_site, incident_site, page_of, spiked_site

pytestmark = pytest.mark.server


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def spiked(tmp_path_factory):
    return page_of(spiked_site(tmp_path_factory.mktemp("spiked")))


def keys_in_table(page):
    return page.locator(".anomalies td.key:visible").all_inner_texts()


@pytest.mark.parametrize(("viewport", "scheme", "brightness"), [(LAPTOP, "light", 245), (PHONE, "dark", 15)])
def test_the_page_answers_three_questions_offline(browser, spiked, viewport, scheme, brightness):
    with quiet_page(browser, spiked, viewport, color_scheme=scheme) as page:
        questions = ["Is anything wrong?", "What, and why?", "Can I trust the model?"]
        assert page.locator("h2").all_inner_texts() == questions
        wait_for_charts(page)
        assert page.locator(".chart[data-drawn]").count() == 7
        assert page.evaluate("getComputedStyle(document.body).backgroundColor").startswith(f"rgb({brightness},")


def test_the_table_sorts_filters_and_opens_a_row(browser, spiked):
    with quiet_page(browser, spiked) as page:
        assert keys_in_table(page) == [LESSER_SPIKE, SPIKE]
        page.get_by_role("button", name="Score", exact=True).click()
        assert keys_in_table(page) == [SPIKE, LESSER_SPIKE]
        page.get_by_label("Filter anomalies").fill("Y IS -12")
        assert keys_in_table(page) == [LESSER_SPIKE]
        page.get_by_role("link", name=LESSER_SPIKE).click()
        assert page.locator("dialog td").all_inner_texts()[:2] == ["y", "-12"]
        assert page.locator("dialog h4").first.inner_text() == "y around this time"


def test_an_incident_and_a_mark_on_the_chart_open_their_rows(browser, tmp_path):
    site = incident_site(tmp_path)
    incident = site.value(f"SELECT incident_id FROM anomalies WHERE row_key = '{SPIKE}'")
    with quiet_page(browser, page_of(site)) as page:
        page.locator(f'[data-id="{incident}"]').click()
        assert page.locator("dialog .own-rows td").all_inner_texts()[:2] == [SPIKE, "40.0"]
        page.keyboard.press("Escape")
        chart = page.locator(".chart.tall")
        wait_for_charts(page)
        chart.click(position=chart.evaluate(PLACE_OF_NEWEST_ANOMALY))
        assert page.locator("dialog[open] h3").inner_text() == f"Row {LESSER_SPIKE}"


PLACE_OF_NEWEST_ANOMALY = """(chart) => {
    const { spec, view } = drawn.get(chart);
    const { x, y } = spec.layers.at(-1).data;
    return { x: view.frame.x_scale.compute(x[0]), y: view.frame.y_scale.compute(y[0]) };
}"""


def test_users_text_stays_text_and_its_command_labels_the_row(browser, tmp_path):
    site = hostile_site(tmp_path)
    with quiet_page(browser, page_of(site)) as page:
        page.locator("#incidents .why a").first.click()
        assert page.locator("dialog .own-rows th.named").first.inner_text() == HOSTILE
        assert len(site.rows(page.locator("dialog .own-rows + .command code").inner_text())) == 11
        page.locator("dialog .facts a").last.click()
        expect(page.locator("dialog h3")).to_contain_text("Row ")
        assert page.locator("dialog td.name").first.inner_text() == HOSTILE
        assert page.locator(".feature h4").first.inner_text() == HOSTILE
        assert page.locator("img").count() == 0
        _, _, *arguments = shlex.split(page.locator("dialog .command code").first.inner_text())
    invoke(label, *arguments, "--config", site.config)
    assert site.rows("SELECT row_key, is_anomaly FROM labels") == [(f"-{HOSTILE} 8 9", True)]


def test_each_of_several_monitors_has_its_state_and_panels(browser, tmp_path):
    site = incident_site(tmp_path)
    monitors = {"m": site.settings, "young": site.settings | {"train": 50}, "unbuilt": site.settings}
    site.config.write_text(yaml.safe_dump({"monitors": monitors}, sort_keys=False))
    project = open_project(site.config)
    with open_session(project, project.monitor("young")) as session:
        ingest_source(session)
        finish(session)
    with quiet_page(browser, site.home / "report.html") as page:
        first, *others = page.locator(".monitors td:nth-child(2) .badge").all_inner_texts()
        assert first.startswith("Recent incident") and others == ["Warming up", "Not built yet"]
        page.get_by_role("link", name="young").click()
        expect(page.locator(".monitor h3")).to_have_text("young")
        assert keys_in_table(page) == []
        assert page.get_by_text("No model has scored a partition yet.").is_visible()


def test_infinite_scores_are_drawn_and_sorted_first(browser, tmp_path):
    site = spiked_site(tmp_path)
    site.land("009.parquet", with_values(with_values(day_rows(9), "x", 5, np.inf), "y", 150, -1e300))
    site.build()
    with quiet_page(browser, page_of(site)) as page:
        page.get_by_role("button", name="Score", exact=True).click()
        assert set(keys_in_table(page)[:2]) == {"9000005", "9000150"}
        page.get_by_role("link", name="9000005").click()
        wait_for_charts(page)
        assert page.locator("dialog td").all_inner_texts()[:2] == ["x", "inf"]


def test_a_sequence_shows_the_run_of_events(browser, tmp_path):
    site = Site(tmp_path, detector={"kind": "sequence", "event": "step"})
    for day in range(7):
        steps = ["open", "read", "write", "close"] * 50
        steps[101] = "drop" if day == 6 else steps[101]
        site.land(f"{day}.parquet", day_rows(day, x=None, y=None, step=steps))
    site.build()
    with quiet_page(browser, page_of(site)) as page:
        page.get_by_role("link", name="6000101").click()
        assert page.locator(".events li").all_inner_texts()[5:8] == ["open", "drop", "write"]
        assert page.locator(".events .own").inner_text() == "drop"


def test_labels_bring_the_precision_and_recall_chart(browser, tmp_path):
    site, odd = Site(tmp_path, label="bad", partition="hour"), np.arange(4800) % 40 == 0
    site.land("0.parquet", with_values(day_rows(0, 4800, bad=odd), "x", odd, 9.0)[:1600])
    site.build()
    with quiet_page(browser, page_of(site)) as page:
        assert page.get_by_label("Precision, recall and F1 against the threshold").is_visible()
        assert page.locator(".calendar h5").all_inner_texts() == [key(0)]
        page.get_by_label("Filter anomalies").fill("labelled")
        assert "labelled anomalous" in page.locator(".anomalies tbody tr").first.inner_text()
