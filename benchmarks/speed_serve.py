"""Times `oddlot serve` in Chromium on Year: 365 days of 10,000 rows and 10 features, with a fault every 25 days.

    python benchmarks/speed_serve.py [--days 365] [--rows 10000] [--monitors 1] [--folder FOLDER]

Each step lasts until its result is on the page. Further monitors are copies of the first one's published tables.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speed_report import build, timed_refresh

from oddlot.pipelines.serve.actions import QUIET_SECONDS
from oddlot.warehouse.engine import connect
from support.browser import chromium, visit
from support.servers import serving

ROUNDS = 3
# Playwright's own waits back off to half a second.
WAIT_FOR = """async ([selector, text]) => {
    while (!document.querySelector(selector)?.textContent.includes(text)) await new Promise((go) => setTimeout(go, 10));
}"""


def copy_monitor(site, count):
    names = [f"m{number}" for number in range(1, count)]
    published = site.home / "warehouse.duckdb"
    published.chmod(0o644)
    with connect(published) as warehouse:
        tables = warehouse.execute("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'm'").fetchall()
        views = warehouse.execute("SELECT sql FROM duckdb_views() WHERE schema_name = 'm'").fetchall()
        warehouse.begin()
        for name in names:
            warehouse.execute(f"CREATE SCHEMA {name}")
            for (table,) in tables:
                own_ids = f"REPLACE (incident_id || '{name}' AS incident_id)"
                has_ids = table in ("incidents", "findings", "anomalies")
                warehouse.execute(
                    f"CREATE TABLE {name}.{table} AS SELECT * {own_ids if has_ids else ''} FROM m.{table}"
                )
            for (view,) in views:
                warehouse.execute(view.replace("VIEW m.", f"VIEW {name}.", 1))
            warehouse.execute(
                f"INSERT INTO snapshots SELECT * REPLACE ('{name}' AS monitor) FROM snapshots WHERE monitor = 'm'"
            )
            shutil.copy(site.home / "report-parts" / "m.json", site.home / "report-parts" / f"{name}.json")
        warehouse.commit()
    site.config.write_text(yaml.safe_dump({"monitors": {name: dict(site.settings) for name in ["m", *names]}}))


def stopwatch(page, costs):
    """On a busy machine, the CPU of the server and of the page's process say more than the clock."""
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")

    def clocks():
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        return time.perf_counter(), time.process_time(), metrics["ProcessTime"]

    @contextmanager
    def timed(step):
        before = clocks()
        yield
        costs[step].append([end - start for start, end in zip(before, clocks(), strict=True)])

    return timed


def triage(browser, url, costs):
    with visit(browser, url, fragment="progress") as seen:
        page, timed = seen.page, stopwatch(seen.page, costs)

        def wait_for(selector, text=""):
            page.evaluate(WAIT_FOR, [selector, text])

        def click(selector):
            page.evaluate("selector => document.querySelector(selector).click()", selector)

        def settle():
            """Nothing of one step is left to slow the next."""
            page.evaluate("Promise.all([part('scores', 'm'), part('metrics', 'm')]).then(() => chartQueue)")
            time.sleep(QUIET_SECONDS + 1)

        with timed("Open the page"):
            page.goto(url)
            wait_for("#incidents td")
        page.evaluate("go({ monitor: 'm' })")
        settle()
        with timed("Open an incident"):
            click("#incidents .why a")
            wait_for("dialog .own-rows")
        with timed("Next page of rows"):
            click("dialog [data-first-row]:last-child")
            wait_for("dialog .pager", "21–")
        settle()
        for name, selector, shown in [
            ("Dismiss", "[data-action=dismiss]", ("dialog .status", "dismissed")),
            ("Reopen", "[data-action=reopen]", ("dialog .status", "open")),
            ("Label a row", "[data-action=anomalous]", ("dialog [aria-pressed=true]",)),
            (
                "Clear the label",
                "[data-action=clear]",
                ("dialog .own-rows tbody tr:first-child [data-action=anomalous]",),
            ),
        ]:
            with timed(name):
                click(f"dialog .body {selector}")
                wait_for(*shown)
            settle()


def measure(folder, days, rows, monitors):
    site = build(folder, days, rows, "gaussian")
    timed_refresh(site)
    if monitors > 1:
        copy_monitor(site, monitors)
        print("first file:", timed_refresh(site))
    costs = defaultdict(list)
    with chromium() as browser, serving(site.config) as served:
        for _ in range(ROUNDS):
            triage(browser, served.url, costs)
    print("| Step | Clock | The server's CPU | The page's CPU |\n|---|---:|---:|---:|")
    for step, rounds in costs.items():
        print(f"| {step} |", *(f"{statistics.median(each):.2f} s |" for each in zip(*rounds, strict=True)))
    (site.home / "report-parts" / "m.summary.json").unlink()
    (site.home / "report-parts" / "m.html").unlink()
    print("file, after one monitor has changed:", timed_refresh(site))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--monitors", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="keep the project here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.folder or Path(scratch), options.days, options.rows, options.monitors)
