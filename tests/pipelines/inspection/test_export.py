import csv
import io
import json
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from oddlot.pipelines.cli.commands.export import export
from oddlot.pipelines.cli.commands.init import init
from oddlot.pipelines.cli.commands.run import run
from oddlot.warehouse.engine import connect
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.publishing.export import export_rows
from support.commands import invoke

ROWS = 20 * 96


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Twenty days, with a gross row on the 18th; set up by init and run, as a new user would."""
    folder = tmp_path_factory.mktemp("project")
    amounts = np.random.default_rng(0).normal(size=ROWS)
    amounts[17 * 96] = -50
    times = [datetime(2024, 1, 1) + timedelta(minutes=15 * place) for place in range(ROWS)]
    notes = [f"=cmd|{place}" for place in range(ROWS)]
    parquet.write_table(pa.table({"time": times, "amount": amounts, "note": notes}), folder / "shop.parquet")
    invoke(init, folder / "shop.parquet", "--config", folder / "oddlot.yaml")
    invoke(run, "--config", folder / "oddlot.yaml")
    return folder


def exported(project, *arguments):
    return invoke(export, *arguments, "--config", project / "oddlot.yaml").stdout


def test_csv_keeps_text_as_text_and_numbers_as_numbers(project, tmp_path):
    exported(project, "-o", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == exported(project)
    gross = min(csv.DictReader(io.StringIO(exported(project))), key=lambda row: float(row["amount"]))
    assert (gross["amount"], gross["note"]) == ("-50", f"'=cmd|{17 * 96}")


@pytest.mark.parametrize(
    ("flags", "days"),
    [((), 20), (("--from", "2024-01-18"), 3), (("--to", "2024-01-02"), 2), (("--from=2024-01-05", "--to=2024-01"), 16)],
)
def test_a_range_includes_both_ends(project, tmp_path, flags, days):
    exported(project, "raw", *flags, "-o", tmp_path / "raw.parquet")
    assert parquet.read_table(tmp_path / "raw.parquet").num_rows == days * 96


def test_incidents_are_cut_by_their_time(project):
    def count(day):
        return len(json.loads(exported(project, "incidents", "--from", day, "--to", day, "--format", "json")))

    assert (count("2024-01-18"), count("2024-01-02")) == (1, 0)


def test_a_duckdb_file_gets_real_tables_and_keeps_the_users_own(project, tmp_path):
    mine = tmp_path / "mine.duckdb"
    with connect(mine) as connection:
        connection.execute("CREATE TABLE Raw AS SELECT 42")
    with pytest.raises(OddlotError, match="--force"):
        exported(project, "raw", "-o", mine)
    exported(project, "raw", "-o", mine, "--table", 'a"; b')
    with connect(mine) as connection:
        assert connection.execute("FROM raw").fetchall() == [(42,)]
        assert connection.execute('SELECT count(*), min(note) FROM "a""; b"').fetchall() == [(ROWS, "=cmd|0")]
        assert connection.execute("SELECT count(*) FROM duckdb_tables()").fetchall() == [(2,)]
    exported(project, "raw", "-o", mine, "--force")
    with connect(mine) as connection:
        assert connection.execute("SELECT count(*) FROM raw").fetchall() == [(ROWS,)]


def test_a_file_is_replaced_only_with_force(project, tmp_path):
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(OddlotError, match="--force"):
        exported(project, "-o", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "mine"
    exported(project, "-o", tmp_path / "a.csv", "--force")
    assert (tmp_path / "a.csv").read_text() == exported(project)


@pytest.mark.parametrize("target", ["oddlot-data/warehouse.duckdb", "shop.parquet"])
def test_not_even_force_writes_over_the_warehouse_or_the_source(project, tmp_path, target):
    link = tmp_path / f"link{(project / target).suffix}"
    link.symlink_to(project / target)
    with pytest.raises(OddlotError, match="somewhere else"):
        exported(project, "-o", link, "--force")


def test_a_failed_export_leaves_the_old_file(tmp_path):
    def batches():
        yield pa.record_batch({"a": [1]})
        raise OSError("No space left on device")

    (tmp_path / "a.csv").write_text("old")
    rows = pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches())
    with pytest.raises(OddlotError, match="No space"):
        export_rows(rows, tmp_path / "a.csv", "a", force=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.csv", "old")]


def test_an_unknown_relation_lists_the_known_ones(project):
    with pytest.raises(OddlotError, match="anomalies, findings, incidents"):
        exported(project, "raw; DROP TABLE labels")
