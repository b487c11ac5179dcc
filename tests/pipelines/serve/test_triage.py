"""The person on call, in a real browser, on the demo."""

import re
import shutil
from datetime import date

import pytest
from playwright.sync_api import expect

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.demo.project import write_demo
from oddlot.pipelines.runner.run import run_monitor
from oddlot.pipelines.runner.session import open_session
from support.browser import LAPTOP, PHONE, chromium, quiet_page, visit, wait_for_charts
from support.reports import HOSTILE, hostile_site
from support.servers import serving

pytestmark = pytest.mark.server
TODAY, CENTS_DAY = date(2024, 6, 3), "2024-05-03"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder, TODAY)
    project = open_project(folder / "oddlot.yaml")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ODDLOT_NOW", f"{TODAY}T06:00:00Z")
        with open_session(project, project.monitor("payments")) as session:
            run_monitor(session)
        yield project


@pytest.fixture
def project(demo, tmp_path):
    shutil.copytree(demo.base, tmp_path, dirs_exist_ok=True)
    return open_project(tmp_path / "oddlot.yaml")


def rows(project, query):
    with project.connect() as connection:
        return connection.execute(query).fetchall()


def incident_of(project, kind):
    return rows(project, f"SELECT incident_id FROM incidents WHERE kind = '{kind}' ORDER BY row_count DESC")[0][0]


def expect_open_count(page, count):
    expect(page.locator(".monitors [data-count]")).to_have_text([str(count)] * 2)
    expect(page.locator(".monitor .tiles dd").first).to_have_text(str(count))
    expect(page.locator(".states")).to_contain_text(f"{count} open incidents")
    expect(page.locator("#incidents .pager .note")).to_have_text(f"1–10 of {count}")
    expect(page).to_have_title(f"{count} open · oddlot")


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_worst_incident_is_found_read_and_dismissed_with_one_click(browser, project, viewport):
    before = dict(rows(project, "SELECT incident_id, status FROM incidents"))
    ((worst, reason, day, size),) = rows(
        project,
        "SELECT incident_id, reason, first_partition, row_count FROM incidents WHERE severity = 'high' "
        "ORDER BY ended_at DESC LIMIT 1",
    )
    with serving(project.config_path) as served, quiet_page(browser, served.url, viewport) as page:
        expect_open_count(page, len(before))
        expect(page.locator(f'[data-day="{day}"]')).to_have_class("cell high")
        page.locator("#incidents .why a").first.click()
        expect(page.locator("dialog .reason")).to_have_text(reason)
        wait_for_charts(page)
        expect(page.locator("dialog .legend")).to_contain_text("outside its range")
        expect(page.locator("dialog .pager")).to_contain_text(f"1–20 of {size:,}")
        assert len(rows(project, page.locator("dialog .command code").inner_text())) == size
        assert page.locator("dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")

        page.locator("dialog").get_by_role("button", name="Dismiss", exact=True).click()
        expect(page.locator("dialog .status")).to_have_text("dismissed")
        page.go_back()
        expect(page.locator("dialog")).to_be_hidden()
        expect_open_count(page, len(before) - 1)
        expect(page.locator(f'[data-day="{day}"]')).to_have_class("cell closed")
        expect(page.locator(f'[data-id="{worst}"]')).to_have_count(0)
        assert dict(rows(project, "SELECT incident_id, status FROM incidents")) == before | {worst: "dismissed"}

        page.get_by_label("Status").select_option("dismissed")
        page.locator("#incidents").get_by_role("button", name="Reopen").click()
        page.get_by_label("Status").select_option("")
        expect_open_count(page, len(before))


def test_all_rows_can_be_paged_through_and_labelled_on_a_phone(browser, project):
    fragment = f"#incident={incident_of(project, 'nulls')}"
    with serving(project.config_path) as served, quiet_page(browser, served.url, PHONE, fragment) as page:
        expect(page.locator(".comparison tbody tr").first).to_contain_text(re.compile(r"method is wallet\s+100%"))
        keys = page.locator(".own-rows td:first-child")
        page.locator("dialog").get_by_role("button", name="Next").click()
        expect(page.locator("dialog .pager")).to_contain_text("21–40 of")
        expect(keys.first).to_be_in_viewport()
        query = "SELECT row_key FROM raw WHERE isnan(account_age_days) IS NOT false ORDER BY created_at, row_key"
        expected = [key for (key,) in rows(project, query)]
        assert keys.all_inner_texts() == expected[20:40]
        page.locator("td.labels").first.get_by_role("button", name="anomalous").click()
        expect(page.locator('.labels [aria-pressed="true"]')).to_have_text("anomalous")
        assert rows(project, "SELECT row_key, is_anomaly FROM labels") == [(expected[20], True)]
        page.goto(f"{served.url}/{fragment}&first_row=99999")
        expect(keys.last).to_have_text(expected[-1])


def test_a_click_during_a_run_is_pending_and_then_shows(browser, project):
    with serving(project.config_path) as served, quiet_page(browser, served.url) as page:
        count = int(page.locator("[data-count]").first.inner_text())
        with project.lock("payments"):
            page.get_by_role("button", name="Dismiss").first.click()
            expect(page.locator("#notice")).to_contain_text("will be applied when the run ends")
            expect(page.locator("#incidents td.status").first).to_have_text("pending")
        expect_open_count(page, count - 1)


def test_a_link_to_no_incident_says_so(browser, demo):
    with serving(demo.config_path) as served:
        for target, answer in [(served.url, "#notice"), (demo.report_path, "dialog .body")]:
            with visit(browser, target, fragment="#incident=<img src=x>") as seen:
                expect(seen.page.locator(answer)).to_contain_text(re.compile("no (such )?incident"))
                assert seen.page.locator("img").count() == 0


def test_users_text_stays_text_when_served(browser, tmp_path):
    site = hostile_site(tmp_path)
    with serving(site.config) as served, quiet_page(browser, served.url) as page:
        page.locator("#incidents .why a").first.click()
        page.get_by_label("Note, kept with the action").fill(HOSTILE)
        page.get_by_role("button", name="Do not learn from this period").click()
        expect(page.locator(".history-note")).to_contain_text(HOSTILE)
        page.locator("td.labels").first.get_by_role("button", name="normal").click()
        expect(page.locator('.labels [aria-pressed="true"]')).to_have_text("normal")
        expect(page.locator(".left-out")).to_contain_text(HOSTILE)
        assert page.locator("img").count() == 0
    assert site.rows("SELECT row_key, is_anomaly FROM labels") == [(f"-{HOSTILE} 8 9", False)]


def test_the_file_opens_a_linked_incident_and_offers_commands(browser, demo):
    incident = incident_of(demo, "nulls")
    with quiet_page(browser, demo.report_path, PHONE, f"#incident={incident}") as page:
        expect(page.locator("dialog .reason")).to_contain_text("account_age_days is missing")
        wait_for_charts(page)
        assert page.evaluate("getComputedStyle(document.documentElement).overflow") == "hidden"
        assert page.locator("[data-action]").count() == 0
        assert f"oddlot incidents dismiss {incident}" in page.locator("dialog code").all_inner_texts()
        copies = page.locator("dialog .copy")
        for at in (0, 1):
            copies.nth(at).click()
            expect(copies.nth(1 - at)).to_have_text("Copy")
        expect(copies.nth(1)).to_have_text("Copy")
        page.keyboard.press("Escape")
        expect(page).not_to_have_url(re.compile("incident="))


def test_filters_and_order_are_in_the_address(browser, demo):
    with quiet_page(browser, demo.report_path) as page:
        shown = page.locator("#incidents td.rows")
        page.get_by_label("Column").select_option("amount")
        page.get_by_role("button", name="Rows", exact=True).click()
        page.locator("#incidents").get_by_label("Severity").select_option("high")
        page.reload()
        query = "SELECT row_count FROM incidents WHERE 'amount' IN column_names {} ORDER BY 1 DESC"
        expect(shown).to_have_text([f"{count:,}" for (count,) in rows(demo, query.format("AND severity = 'high'"))])
        page.go_back()
        expect(shown).to_have_text([f"{count:,}" for (count,) in rows(demo, query.format(""))])
        page.get_by_label("Kind").select_option("volume")
        expect(page.locator("#incidents .pager")).to_contain_text("No incident matches.")


def test_a_day_is_picked_by_mouse_or_keyboard_and_any_metric_can_be_seen(browser, demo):
    with quiet_page(browser, demo.report_path) as page:
        page.locator('[data-day="2024-05-10"]').click()
        expect(page.locator(".picked")).to_contain_text("No incident.")
        page.keyboard.press("ArrowUp")
        expect(page.locator(".picked h4")).to_contain_text(f"{CENTS_DAY}: high severity")
        expect(page.locator(".of-day")).to_contain_text("times its usual level")
        page.get_by_label("Metrics of").select_option("account_age_days")
        page.locator("[data-address=metric]").select_option("null_share")
        expect(page.locator("#metrics h4")).to_have_text("null share of account_age_days")
        page.locator("#metrics .chart").scroll_into_view_if_needed()
        page.locator("#metrics .chart[data-drawn]").wait_for()
        drawn = page.locator("#metrics .chart").evaluate("chart => drawn.get(chart).spec.layers.at(-1).data.y")
        query = "SELECT value FROM metrics WHERE metric = 'null_share' AND value > high"
        assert drawn == pytest.approx([value for (value,) in rows(demo, query)], abs=1e-4)
