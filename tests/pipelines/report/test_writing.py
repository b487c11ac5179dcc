import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from oddlot.pipelines.cli.commands.label import label
from oddlot.pipelines.cli.commands.report import report
from oddlot.pipelines.runner.stages.finish import finish
from oddlot.warehouse.errors import OddlotError
from support.commands import invoke
from support.logs import remarks
from support.projects import Site, day_rows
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
        site.land(f"{day}.parquet", day_rows(day, email=["someone@example.com"] * 200))
    site.build()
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
