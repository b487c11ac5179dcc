import time

import duckdb
import pytest
import yaml

from support.faults import FORKS, Command, correct, land, seen_by_a_client
from support.projects import Site, key
from support.readers import idle_reader, looping_reader

pytestmark = pytest.mark.slow
RANGES = [(0, 7), (5, 9), (6, 8), (7, 9), (0, 9), (8, 9)]


def clean_build(folder):
    site = correct(land(Site(folder)))
    site.build()
    return seen_by_a_client(site)


def test_eight_runs_on_two_monitors_beside_readers_give_the_clean_result(site, tmp_path):
    land(site).config.write_text(yaml.safe_dump({"monitors": {"m": site.settings, "n": dict(site.settings)}}))
    site.build()
    correct(site)
    stop, reports, path = FORKS.Event(), FORKS.SimpleQueue(), site.home / "warehouse.duckdb"
    readers = [
        FORKS.Process(target=each, args=(path, stop, reports), daemon=True) for each in (idle_reader, looping_reader)
    ]
    for reader in readers:
        reader.start()
        assert reports.get() == "reading"
    lines = [("backfill", key(first), key(last), "--monitor", "m") for first, last in RANGES]
    runs = [Command(site, *line) for line in [*lines, ("run", "--monitor", "n"), ("run",)]]
    outcomes = [run.wait() for run in runs]
    stop.set()
    assert [reports.get() for _ in readers] == ["no fault"] * 2
    assert [outcome.code for outcome in outcomes] == [0] * 8, outcomes
    assert seen_by_a_client(site) == clean_build(tmp_path / "clean")
    assert len(seen_by_a_client(site, "n")["scores"]) == 4 * 200


def test_a_run_that_began_on_older_rows_and_settings_does_not_bring_them_back(site):
    site.land_days(2).build()
    with site.open():
        older, deadline = Command(site, "run"), time.monotonic() + 120
        while not older.has_said("waiting for another run"):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        site.land_days(3, seed=1).configure(train=1, validate=1)
        site.build()
        newer = seen_by_a_client(site)
    assert older.wait().code == 0
    assert newer["scores"] and seen_by_a_client(site) == newer


def test_a_client_that_took_the_warehouse_for_writing_does_not_fail_a_run(site):
    site.land_days(1).build()
    (path := site.home / "warehouse.duckdb").chmod(0o644)
    with duckdb.connect(path) as client:
        client.execute("CREATE TABLE mine AS SELECT 1")
        assert "200" in Command(site, "sql", "SELECT count(*) FROM raw", "--format", "csv").wait().output
        site.land_days([1])
        outcome = Command(site, "run").wait()
        assert outcome.code == 0, outcome.output
    assert len(seen_by_a_client(site)["raw"]) == 400
