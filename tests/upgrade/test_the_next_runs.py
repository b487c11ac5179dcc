"""The first runs on a project of format 1. They may score again, but lose nothing and send no old news."""

from types import SimpleNamespace

import dagster as dg
import duckdb
import pytest

pytestmark = pytest.mark.slow
MONITORS = ("orders", "readings")
# What must outlast any run, with the columns that a run may change.
KEPT = {
    "raw": (),
    "row_keys": (),
    "rejects": (),
    "replaced": (),
    "labels": (),
    "sources": (),
    "verdict_changes": (),
    "models": ("is_current",),
    "parameters": (),
    "lineage": (),
}


def dagster_runs(project):
    with dg.DagsterInstance.from_config(str(project.home / "dagster")) as instance:
        return {run.run_id: run.is_success for run in instance.get_runs()}


def count_rows(project):
    return {monitor: len(project.rows(f"SELECT 1 FROM {monitor}.raw")) for monitor in MONITORS}


@pytest.fixture(scope="module")
def runs(unpack):
    """A run with nothing new, as the very first command, and then one with a new day."""
    project = unpack()
    runs = SimpleNamespace(project=project, old_dagster_runs=dagster_runs(project))
    runs.first_messages, runs.first_counts = project.run(), count_rows(project)
    project.land_next_day()
    runs.second_messages = project.run()
    return runs


@pytest.mark.parametrize("monitor", MONITORS)
@pytest.mark.parametrize("relation", KEPT)
def test_rows_labels_and_history_are_kept(runs, monitor, relation):
    assert runs.project.lost(monitor, relation, but=KEPT[relation]) == []


@pytest.mark.parametrize("monitor", MONITORS)
def test_no_row_is_doubled_by_reading_its_file_again(runs, monitor):
    assert runs.first_counts[monitor] == len(runs.project.rows(f"FROM {runs.project.recorded(monitor, 'raw')}"))


def test_no_old_news_is_sent_again(runs):
    announced = {event["type"] for message in runs.project.facts["messages"] for event in message["events"]}
    assert announced == {"incident", "validation"}
    assert runs.first_messages == []


@pytest.mark.parametrize("monitor", MONITORS)
def test_a_fault_on_a_new_day_is_sent_and_nothing_else(runs, monitor):
    (events,) = [message["events"] for message in runs.second_messages if message["monitor"] == monitor]
    assert "incident" in {event["type"] for event in events}
    assert {event["partition_key"] for event in events} == {runs.project.facts["next_day"]}


def test_a_message_that_the_first_release_could_not_deliver_is_still_owed(unpack):
    project = unpack()
    with duckdb.connect(project.home / "ledger.duckdb") as ledger:
        owed = ledger.execute(
            "UPDATE notices SET waiting = true WHERE monitor = 'orders' AND kind = 'incident' "
            "RETURNING payload ->> 'partition_key'"
        ).fetchall()
    (message,) = project.run()
    assert message["monitor"] == "orders"
    assert sorted((e["partition_key"],) for e in message["events"] if e["type"] == "incident") == sorted(owed)
    assert project.run() == []


def test_dagster_keeps_its_history_and_adds_to_it(runs):
    found = dagster_runs(runs.project)
    assert runs.old_dagster_runs and runs.old_dagster_runs.keys() < found.keys()
    assert all(found.values())
    with dg.DagsterInstance.from_config(str(runs.project.home / "dagster")) as instance:
        for monitor in MONITORS:
            scored = runs.project.rows(f"SELECT DISTINCT partition_key FROM {monitor}.scores")
            told = instance.get_materialized_partitions(dg.AssetKey([monitor, "scores"]))
            assert runs.project.facts["next_day"] in told
            assert {row["partition_key"] for row in scored} <= told
