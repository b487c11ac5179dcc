import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from oddlot.pipelines.cli.commands.demo import demo
from oddlot.pipelines.cli.commands.evaluate import evaluate
from oddlot.pipelines.cli.commands.lineage import lineage
from oddlot.pipelines.cli.commands.run import backfill, run
from oddlot.pipelines.cli.commands.sql import sql
from oddlot.pipelines.cli.commands.status import status
from oddlot.pipelines.inspection.evaluate import average_precision
from oddlot.warehouse.errors import OddlotError
from support.commands import invoke
from support.projects import day_rows, key, with_values

pytestmark = pytest.mark.slow


def printed(site, command, *arguments):
    return json.loads(invoke(command, *arguments, "--config", site.config, "--format", "json").stdout)


def snapshot(site):
    return {path: path.read_bytes() for path in site.home.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_run_does_the_work_once_and_force_does_it_again(site):
    site.land_days(9)
    (first,), (second,) = printed(site, run), printed(site, run)
    assert (first["rows"], first["scored"], second["files"], second["scored"]) == (1800, 3, 0, 0)
    before = site.results()
    (forced,) = printed(site, backfill, key(7), key(8), "--force")
    assert (forced["files"], forced["validated"], forced["fitted"], forced["scored"]) == (2, 2, 2, 2)
    assert site.results() == before


def test_a_backfill_scores_its_range_only(site):
    printed(site.land_days(9), backfill, key(7), key(7))
    assert list(site.statuses().values())[6:] == ["pending", "scored", "pending"]


def test_status_and_a_dry_run_say_what_is_stale_and_change_nothing(site):
    site.land_days(9).build()
    site.land("001.parquet", day_rows(1, seed=1))
    before = snapshot(site)
    (stale,) = [row for row in printed(site, status) if row["status"] == "stale"]
    assert (stale["first"], stale["last"], stale["detail"]) == (key(6), key(7), f"training partition {key(1)} changed")
    steps = {row["partition_key"]: row["steps"] for row in printed(site, run, "--dry-run")}
    assert [steps[key(day)] for day in (1, 7, 8)] == ["ingest, validate", "validate, fit, tune, score", "validate"]
    assert snapshot(site) == before


def test_status_names_a_changed_setting(site):
    site.land_days(7).build()
    site.configure(detector="iqr")
    assert "the setting `detector` changed" in printed(site, status)[-1]["detail"]


def test_lineage_goes_back_to_the_line_and_forward_to_the_scores(site):
    site.land_days(9).build()
    back = printed(site, lineage, "--row", "6000004")
    assert back[0]["detail"] == "6000004 is from landing/006.parquet, line 5"
    assert [(row["role"], row["detail"]) for row in back[3:]] == [
        ("train" if day < 4 else "validate", f"landing/{day:03}.parquet") for day in range(6)
    ]
    assert printed(site, lineage, "--model", back[1]["model_id"]) == back[2:]
    forward = printed(site, lineage, "--partition", key(1), "--forward")
    assert [row["partition_key"] for row in forward if row["role"] == "scores"] == [key(6), key(7)]


def test_evaluate_sets_rivals_side_by_side_and_changes_nothing(site):
    site.configure(label="label")
    for day in range(9):
        rows = day_rows(day, count=2000, label=(np.arange(2000) % 100 == 0).astype(int))
        site.land(f"{day}.parquet", with_values(rows, "x", slice(0, None, 100), 9))
    site.build()
    before = snapshot(site)
    current, blind, flood = printed(site, evaluate, "--features", "y", "--alert-rate", "0.2")
    assert (current["partitions"], current["f1"], current["average_precision"]) == (3, 1, 1)
    assert blind["average_precision"] < 0.05
    assert (flood["recall"], flood["alerts_per_partition"]) == (1, pytest.approx(420, rel=0.15))
    (late,) = printed(site, evaluate, "--label-delay", "2")
    assert late["precision"] < 1
    assert snapshot(site) == before


def test_average_precision_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    odd, normal = rng.integers(3, 12, 40).astype(float), [np.sort(rng.integers(9, size=90)).astype(float) for _ in "ab"]
    expected = average_precision_score(np.arange(220) < 40, np.concatenate([odd, *normal]))
    assert average_precision(odd, normal) == pytest.approx(expected)


def test_sql_reads_and_cannot_write(site):
    site.land_days(2).build()
    assert printed(site, sql, "SELECT count(*) AS n FROM m.raw") == [{"n": 400}]
    with pytest.raises(OddlotError, match="read-only"):
        printed(site, sql, "DELETE FROM partitions")


def test_fail_on_anomaly_has_its_own_exit_code(site):
    site.land_days(7).run()
    assert site.command("run", "--fail-on-anomaly").returncode == 0
    site.land("007.parquet", with_values(day_rows(7), "x", [3], 40))
    assert site.command("run", "--fail-on-anomaly").returncode == 3


def test_one_failing_monitor_does_not_stop_the_others(site):
    text = site.land_days(3).config.read_text()
    site.config.write_text(text.replace("monitors:\n", "monitors:\n  broken: {source: nowhere, time: ts}\n"))
    done = site.command("run")
    assert done.returncode == 1
    assert "broken: No files match the source 'nowhere'" in done.stderr
    assert "To score sooner" in done.stderr
    assert "Traceback" not in done.stderr
    assert site.value("SELECT count(*) FROM m.raw") == 600


def test_a_bad_config_gives_a_message_and_no_traceback(site):
    site.configure(trian=3)
    done = site.command("run")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "oddlot.yaml: monitors.m.trian is not a setting. Did you mean `train`?\n"


def test_the_demo_finds_what_it_planted(tmp_path):
    *planted, others = json.loads(invoke(demo, tmp_path / "demo", "--format", "json").stdout)
    assert [each["planted"] for each in planted if not each["kind"]] == []
    assert len(planted) == 12
    assert others["flagged"] < 400


def test_the_demo_leaves_a_users_folder_alone(site):
    with pytest.raises(OddlotError, match="not empty"):
        invoke(demo, site.folder)
