import logging
import shutil
import socket
import stat
import subprocess
import sys
import zoneinfo
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from oddlot.pipelines.alerts.delivery import deliver
from oddlot.pipelines.alerts.destinations import Destination
from oddlot.pipelines.alerts.messages import Message
from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.runner.failures import describe_failure
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.zones import from_wall_clock
from support.projects import day_rows

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "source", ["postgresql://me:hunter2@127.0.0.1/shop", "s3://key:hunter2@bucket/x", "host=db password=hunter2"]
)
def test_a_password_in_a_plain_source_is_refused_unseen(site, source):
    site.configure(source=source)
    with pytest.raises(OddlotError, match="source is no path") as refusal:
        open_project(site.config)
    assert "hunter2" not in str(refusal.value)


def test_no_message_or_traceback_shows_a_password(monkeypatch, capsys):
    monkeypatch.setenv("ODDLOT_TRACEBACK", "1")
    message = describe_failure(ValueError("at tcp://me:hun/t@er2@host:1 with ?password=hunter2&x=1"))
    assert "at tcp://me:***@host:1 with ?password=***&x=1" in message
    assert "er2" not in capsys.readouterr().err


def test_a_retried_webhook_is_in_no_log(monkeypatch, caplog):
    with socket.socket() as unheard, caplog.at_level(logging.DEBUG), pytest.raises(OddlotError):
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{unheard.getsockname()[1]}/hunter2")
        deliver(Destination("HOOK", "HOOK", "json", "low", False, True), Message("m"))
    assert "hunter2" not in caplog.text


def test_a_new_home_is_private_and_an_old_one_keeps_its_rights(site):
    site.land_days(1).build()
    assert not site.home.stat().st_mode & stat.S_IRWXO
    site.home.chmod(0o755)
    site.land_days(2).build()
    assert stat.S_IMODE(site.home.stat().st_mode) == 0o755


def run_after_mounts(site, mounts, *arguments):
    """The command, in a mount namespace of its own."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("a mount namespace cannot be made here")
    line = ["unshare", "--mount", "sh", "-ec", f'{mounts}; exec "$@"', "-", sys.executable, "-m", "oddlot.pipelines"]
    return subprocess.run([*line, *arguments], cwd=site.folder, capture_output=True, text=True)


def test_status_works_on_a_read_only_home_and_lists_skipped_files(site):
    site.land_days(7).build()
    site.land_days([7]).land("_late.csv", day_rows(8))
    done = run_after_mounts(site, "mount --bind -o ro oddlot-data oddlot-data", "status")
    assert done.returncode == 0, done.stderr
    assert "landing/_late.csv" in done.stderr
    assert "2024-01-08" in done.stdout


def test_a_time_zone_needs_no_system_zone_files(site):
    site.configure(timezone="Europe/Berlin", key=["id", "ts"])
    for day in range(7):
        rows = day_rows(day, x=[0.5, 1.5] * 99 + [1, 1 + 50 * (day == 6)])
        site.land(f"{day}.csv", rows)
    hidden = "; ".join(f"[ ! -d {folder} ] || mount -t tmpfs none {folder}" for folder in zoneinfo.TZPATH)
    done = run_after_mounts(site, hidden, "run")
    assert done.returncode == 0, done.stderr
    assert "could not" not in done.stderr
    assert site.value("SELECT min(event_time)::VARCHAR FROM row_keys") == "2023-12-31 23:00:00+00"


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/Dublin", "America/Sao_Paulo"])
def test_clock_changes_are_read_as_arrow_reads_them(zone):
    times = pa.array([None, *(datetime(2017, 1, 1) + timedelta(minutes=20 * step) for step in range(26_280))])
    expected = pc.assume_timezone(times, zone, ambiguous="earliest", nonexistent="latest")
    assert from_wall_clock(times, zone).cast(pa.int64()) == expected.cast(pa.int64())
