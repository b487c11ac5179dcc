import html
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from oddlot.pipelines.cli.commands.label import label
from oddlot.pipelines.cli.commands.report import report
from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.report import writing
from oddlot.pipelines.runner.run import run_monitor
from oddlot.pipelines.runner.session import open_session
from oddlot.pipelines.runner.stages.finish import finish
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.report import ReportQueries
from support.commands import invoke
from support.logs import remarks
from support.projects import Site, day_rows, with_values
from support.reports import SPIKE, page_of, section_of, spiked_site

pytestmark = pytest.mark.slow


@pytest.fixture
def site(tmp_path):
    return spiked_site(tmp_path)


def end_a_run(site):
    with site.open() as session, remarks() as said:
        finish(session)
    return said


def test_a_run_writes_the_page_only_when_it_is_absent_or_behind(site):
    page = site.home / "report.html"
    assert end_a_run(site) == []
    written = page.stat().st_mtime_ns
    end_a_run(site)
    assert page.stat().st_mtime_ns == written
    invoke(label, "anomalous", "--row", SPIKE, "--config", site.config)
    end_a_run(site)
    assert "you labelled anomalous" in page.read_text()


def test_a_page_that_cannot_be_written_is_a_remark(site):
    (site.home / "report.html").mkdir()
    site.land_days([9])
    with remarks() as said:
        site.run()
    (remark,) = said
    assert "the report could not be refreshed" in remark
    assert site.value("SELECT count(*) FROM scores") == 800
    assert not list(site.home.glob("*.draft"))


def test_a_refresh_reads_no_bulk_file_twice(site):
    first = section_of(site)
    shutil.rmtree(site.home / "files")
    again = section_of(site)
    assert all(anomaly.detail for anomaly in first.anomalies)
    assert (again.anomalies, again.model_section.diagnostics) == (first.anomalies, first.model_section.diagnostics)


def test_a_damaged_memo_is_made_again(site):
    first = section_of(site)
    (site.home / "report-parts" / "m.json").write_text("")
    assert section_of(site).anomalies == first.anomalies


def test_writers_at_once_leave_one_whole_page(site):
    with ThreadPoolExecutor(3) as pool:
        pages = list(pool.map(lambda _: page_of(site).read_text(), range(3)))
    assert all(page.endswith("</html>") and page.count("<!doctype") == 1 for page in pages)


def test_columns_that_the_model_does_not_use_stay_off_the_page(tmp_path):
    site = Site(tmp_path, features=["x"], threshold={"alert_rate": 0.1})
    for day in range(7):
        rows = day_rows(day, email=["someone@example.com"] * 200)
        site.land(f"{day}.parquet", with_values(rows, "x", slice(30), 40.0) if day == 6 else rows)
    site.build()
    assert site.value("SELECT count(*) FROM incidents") > 0
    assert site.value("SELECT count(*) FROM anomalies") > 0
    assert "someone@example.com" not in page_of(site).read_text()


def test_the_command_prints_where_it_wrote_and_overwrites_only_pages(site):
    output = site.folder / "mine.html"
    assert invoke(report, "--output", output, "--config", site.config).stdout == f"{output}\n"
    assert "x is 40" in output.read_text()
    with pytest.raises(OddlotError, match="not an HTML page"):
        invoke(report, "--output", site.config, "--config", site.config)


def test_before_any_run_it_says_what_to_do(tmp_path):
    with pytest.raises(OddlotError, match="start with `oddlot run`"):
        invoke(report, "--config", Site(tmp_path).config)


def two_monitors(site):
    site.config.write_text(yaml.safe_dump({"monitors": {"m": site.settings, "other": site.settings}}))
    project = open_project(site.config)
    with open_session(project, project.monitor("other")) as session:
        run_monitor(session)
    return project


def test_a_refresh_renders_only_the_monitor_that_changed(site, monkeypatch):
    project, asked, ask = two_monitors(site), set(), ReportQueries._ask
    invoke(label, "anomalous", "--row", SPIKE, "--monitor", "m", "--config", site.config)
    monkeypatch.setattr(ReportQueries, "_ask", lambda self, query: asked.add(self.monitor) or ask(self, query))
    page = writing.write_report(project).read_text()
    assert asked == {"m"}
    assert 'data-part="scores/other"' in page and "you labelled anomalous" in page


def test_monitors_beyond_the_size_limit_keep_their_line_and_can_be_asked_for(site, monkeypatch):
    two_monitors(site)
    monkeypatch.setattr(writing, "MOST_CHARACTERS", 1)
    for name, left_out in [("m", "other"), ("other", "m")]:
        invoke(report, "--monitor", name, "--config", site.config)
        page = (site.home / "report.html").read_text()
        assert f'data-part="state/{name}"' in page and f'data-part="state/{left_out}"' not in page
        assert f'<tr data-monitor="{left_out}"' in page


def test_a_monitor_that_is_red_most_days_shows_its_cause_and_rule(tmp_path):
    check = {"type": "expect_column_values_to_be_between", "column": "x", "max_value": 0}
    site = Site(tmp_path, threshold={"score": 20}, expectations=[check]).land_days(11)
    site.build()
    page = html.unescape(page_of(site).read_text())
    assert "11 of the last 11 days have an incident, 11 of them about the column x." in page
    assert 'mute: [{kind: "expectation", column: "x"}]' in page
