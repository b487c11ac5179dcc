"""What `status`, `run` and `incidents` show a person."""

import json
import re
from datetime import date, timedelta

import pyarrow as pa
import pytest

from oddlot.pipelines.cli.commands.incidents import incidents
from oddlot.pipelines.cli.commands.run import run
from oddlot.pipelines.cli.commands.status import status
from oddlot.pipelines.cli.output import print_fitted, print_text
from support.alerts import land_incident
from support.commands import invoke
from support.projects import day_rows, key, with_values


def shown(site, command, *arguments):
    text = invoke(command, *arguments, "--config", site.config).stdout
    assert max(map(len, text.splitlines())) <= 120
    return text


def two_incidents(site, days, second):
    """The ids of a high one on day 12, and of a lesser one on the day `second`."""
    site.land_days(days).land("012.parquet", with_values(day_rows(12), "y", slice(150), float("nan")))
    land_incident(site, second)
    site.build()
    return site.column("SELECT incident_id FROM incidents ORDER BY started_at")


def stretches(text):
    return re.findall(r"^(\S+)  (\S+) +(\d+)  (\w+) +\d+ +\d+ *(.*)$", text, re.MULTILINE)


def test_long_text_wraps_at_120_columns_when_piped_and_loses_nothing(capsys):
    print_fitted(pa.table({"id": ["2f2f7e0744"], "cause": ["z" * 300 + " \x1b[2J"]}))
    print_text("q" * 300 + " \x1b[2J", bullet="- ")
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) == 120
    assert (out.count("z"), out.count("q"), "2f2f7e0744" in out, "\x1b" in out) == (300, 300, True, False)


def test_status_leads_with_the_worst_incident_and_folds_days_that_csv_keeps_apart(site):
    worst, other = two_incidents(site, days=20, second=16)
    text = shown(site, status)
    assert text.startswith("m: 2 active incidents (1 high, 1 ")
    assert text.index(worst) < text.index(other) < text.index("warming_up")
    assert [each[:4] for each in stretches(text)] == [
        (key(0), key(5), "6", "warming_up"),
        (key(6), key(19), "14", "scored"),
    ]
    rows = json.loads(invoke(status, "--config", site.config, "--format", "json").stdout)
    assert list(rows[0]) == ["monitor", "first", "last", "partitions", "status", "rows", "anomalies", "detail"]
    assert (key(12), key(12)) in [(row["first"], row["last"]) for row in rows]
    assert len(stretches(shown(site, status, "--all"))) == 20
    assert worst in shown(site, incidents)
    invoke(incidents, "dismiss", worst, other, "--config", site.config)
    assert shown(site, status).startswith("Nothing needs attention in m.")


def test_a_recent_incident_is_not_crowded_out_by_worse_old_ones(site, monkeypatch):
    monkeypatch.setattr("oddlot.pipelines.cli.status_text.SHOWN_ALONE", 1)
    old, recent = two_incidents(site, days=22, second=21)
    text = shown(site, status)
    assert (old in text, recent in text, "1 more: oddlot incidents -m m" in text) == (False, True, True)


def test_closed_days_do_not_part_a_stretch(site):
    site.land_days([day for day in range(19) if day % 7 < 5]).build()
    *_, scored = stretches(shown(site, status))
    assert scored[:4] == (key(7), key(18), "12", "scored")
    assert scored[4].startswith("2 missing")


@pytest.mark.slow
def test_status_names_what_is_held_up_before_any_table(site):
    first = date(2025, 6, 12) - timedelta(days=12)
    site.land_days(9, first=first).land("009.parquet", day_rows(9, first=first, y=None))
    site.build()
    site.land("008.parquet", day_rows(8, seed=1, first=first))
    (site.folder / "landing" / "torn.parquet").write_text("not Parquet")
    site.config.write_text(site.config.read_text().replace("monitors:\n", "monitors:\n  lost: {source: x, time: t}\n"))
    done = site.command("status")
    lead = done.stdout.partition("─")[0]
    assert done.returncode == 1
    assert lead.startswith("lost: could not be checked")
    for line in (
        "- Unreadable: landing/torn.parquet.",
        f"- Late: 2 partitions from {key(10, first)} to {key(11, first)}",
        f"- Blocked: {key(9, first)}",
        f"- Stale: {key(8, first)} (its rows changed).",
    ):
        assert line in lead


@pytest.mark.slow
def test_a_run_tells_the_counts_of_what_it_redid_from_those_of_the_whole(site):
    land_incident(site.land_days(9), 7)
    site.build()
    site.land_days([9])
    _, redone, whole = shown(site, run).split("\n\n")
    heading, names, _, counts = redone.splitlines()
    assert "partitions that this run redid" in heading
    assert dict(zip(names.split(), counts.split(), strict=True)).items() >= {("scored", "1"), ("incidents", "0")}
    assert whole.startswith("Active incidents in all partitions: 1 in m.")
