"""The server over HTTP: what it refuses, and how it works beside a run."""

import re
import shutil
import signal
import subprocess
import sys

import pytest

from oddlot.pipelines.cli.commands.serve import serve
from oddlot.pipelines.config.project import open_project
from oddlot.warehouse.errors import OddlotError
from support.commands import invoke
from support.projects import Site, key
from support.reports import SPIKE, incident_site
from support.servers import Served, serving

pytestmark = pytest.mark.server
ELSEWHERE = "http://elsewhere.invalid"
OF_SPIKE = f"peak_row_key = '{SPIKE}' AND NOT is_gone"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return incident_site(tmp_path_factory.mktemp("built"))


@pytest.fixture
def site(built, tmp_path):
    shutil.copytree(built.folder, tmp_path, dirs_exist_ok=True)
    return Site(tmp_path, **built.settings)


@pytest.fixture
def target(site):
    return {"monitor": "m", "incident": site.value(f"SELECT incident_id FROM incidents WHERE {OF_SPIKE}")}


def status(site):
    return site.rows(f"SELECT status, status_note FROM incidents WHERE {OF_SPIKE}")


def test_forged_requests_and_bad_ids_change_nothing(site, target):
    project = open_project(site.config)
    revision = project.ledger.revision("m")
    with serving(site.config) as served:
        forged = [
            {"Origin": ELSEWHERE},
            {"Origin": None},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Origin": ELSEWHERE, "Host": "elsewhere.invalid"},
        ]
        assert [served.act(each, action="dismiss", **target).status_code for each in forged] == [403] * 5 + [400]
        assert [served.get("/parts/overview", each).status_code for each in forged] == [403, 200, 403, 403, 403, 400]
        assert served.get("/actions?action=dismiss").status_code == 405
        row = {"monitor": "m", "row": SPIKE, "partition": key(7)}
        for bad in [
            target | {"action": "dismiss", "incident": "0000000000"},
            target | {"action": "dismiss", "incident": "' OR true --"},
            target | {"action": "dismiss", "monitor": "../m"},
            target | {"action": "dismiss", "note": "x" * 3000},
            target | {"action": "delete"},
            row | {"action": "dismiss"},
            row | {"action": "normal", "row": "no such\0row"},
            row | {"action": "normal", "partition": key(8)},
            {},
        ]:
            assert served.act(**bad).status_code == 400, bad
        assert served.get("/parts/incident/<b>").headers["Content-Type"].startswith("text/plain")
        assert served.get("/parts/state/absent").status_code == 400
        # A link in an alert comes from another site, and no site may frame the page.
        page = served.get("/", {"Sec-Fetch-Site": "cross-site"})
        assert page.ok and page.headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    assert project.ledger.revision("m") == revision and not list(site.home.glob("pending-actions/*"))


def test_an_action_is_published_and_reaches_the_file(site, target):
    with serving(site.config) as served:
        assert served.act(action="dismiss", note="a test order", **target).status_code == 204
        assert status(site) == [("dismissed", "a test order")]
    assert "a test order" in (site.home / "report.html").read_text()


def test_during_a_run_reading_goes_on_and_actions_wait_in_order(site, target):
    project = open_project(site.config)
    with serving(site.config) as served:
        with project.lock("m"):
            for part in ("overview", "state/m", "metrics/m", "scores/m", f"incident/{target['incident']}"):
                assert served.get(f"/parts/{part}").ok
            assert [served.act(action=each, **target).status_code for each in ("dismiss", "ack")] == [202, 202]
            assert served.act(action="ack", monitor="m", incident="0000000000").status_code == 400
            assert served.act(action="normal", monitor="m", row="absent", partition=key(7)).status_code == 400
            assert len(served.get("/progress").json()["waiting"]) == 2
            assert status(site) == [("open", None)]
        served.wait_until_applied()
        assert status(site) == [("acknowledged", None)]


def test_an_action_that_waits_outlasts_the_server(site, target):
    with open_project(site.config).lock("m"), serving(site.config) as served:
        assert served.act(action="resolve", note="mended", **target).status_code == 202
    assert status(site) == [("open", None)]
    with serving(site.config) as served:
        served.wait_until_applied()
    assert status(site) == [("resolved", "mended")]
    assert not list(site.home.glob("pending-actions/*"))


def test_an_action_that_fails_after_waiting_is_reported(site, target):
    with serving(site.config) as served:
        with open_project(site.config).lock("m"):
            served.act(action="normal", monitor="m", row=SPIKE, partition=key(7))
            site.configure(key=["id", "ts"])
        served.wait_until_applied()
        assert "`oddlot run` first" in served.get("/progress").json()["failures"][0]


def test_the_command_serves_on_loopback_until_it_is_interrupted(site):
    command = [sys.executable, "-m", "oddlot.pipelines", "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=site.folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            url, port = re.search(r"(http://127\.0\.0\.1:(\d+));", process.stderr.readline()).groups()
            assert Served(url).get("/parts/overview").ok
            with pytest.raises(OddlotError, match="choose another with --port"):
                invoke(serve, "--port", port, "--config", site.config)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_before_any_run_it_says_what_to_do(tmp_path):
    with pytest.raises(OddlotError, match="start with `oddlot run`"):
        invoke(serve, "--config", Site(tmp_path).config)
