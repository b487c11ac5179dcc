"""Small projects on disk, run through the same calls as the command line."""

import os
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import yaml

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.orchestration.command_line import bring_up_to_date
from oddlot.pipelines.runner.run import compute
from oddlot.pipelines.runner.session import open_session
from oddlot.pipelines.runner.stages.finish import publish
from oddlot.pipelines.runner.stages.repair import ingest_and_repair

FIRST_DAY = date(2024, 1, 1)
SETTINGS = {
    "source": "landing",
    "time": "ts",
    "key": "id",
    "detector": "gaussian",
    "transform": "none",
    "train": 4,
    "validate": 2,
    "retrain_every": 1,
}
# Everything that one answer covers; history, such as superseded models, is left out.
CURRENT_RESULTS = {
    "raw": "FROM raw",
    "rejects": "FROM rejects",
    "partitions": "SELECT * EXCLUDE (copies, sources) FROM partitions",
    "validations": "FROM validations",
    "models": "SELECT model_id, round(threshold, 8), method FROM models WHERE is_current",
    "lineage": "SELECT l.* EXCLUDE (sources) FROM lineage l JOIN models USING (model_id) WHERE is_current",
    "scores": "SELECT * REPLACE (round(score, 8) AS score, round(threshold, 8) AS threshold) FROM scores",
    "anomalies": "SELECT * EXCLUDE (score, threshold) FROM anomalies",
    "incidents": "SELECT * EXCLUDE (peak_score) FROM incidents WHERE NOT is_gone",
}


def key(day, first=FIRST_DAY):
    return str(first + timedelta(days=day))


def day_rows(day, count=200, seed=0, first=FIRST_DAY, **columns):
    """Standard normal `x` and `y` in time order; keyword arguments replace or add columns."""
    rng = np.random.default_rng([seed, day])
    seconds = np.linspace(0, 86_000, count).astype("timedelta64[s]")
    usual = {
        "id": day * 1_000_000 + np.arange(count),
        "ts": (np.datetime64(key(day, first)) + seconds).astype("datetime64[us]"),
        "x": rng.normal(size=count),
        "y": rng.normal(size=count),
    }
    return pa.table({name: values for name, values in (usual | columns).items() if values is not None})


def with_values(table, column, rows, values):
    changed = table[column].to_numpy().copy()
    changed[rows] = values
    return table.set_column(table.schema.get_field_index(column), column, pa.array(changed))


class Site:
    """A folder with an oddlot.yaml whose one monitor is `m`. A setting of None is left out."""

    def __init__(self, folder, top=None, **settings):
        self.folder, self.config, self.home = folder, folder / "oddlot.yaml", folder / "oddlot-data"
        (folder / "landing").mkdir(parents=True, exist_ok=True)
        self.top, self.settings = top or {}, dict(SETTINGS)
        self.configure(**settings)

    def configure(self, **settings):
        self.settings = {name: value for name, value in (self.settings | settings).items() if value is not None}
        self.config.write_text(yaml.safe_dump(self.top | {"monitors": {"m": self.settings}}))

    def land(self, name, table):
        path = self.folder / "landing" / name
        (pq.write_table if name.endswith(".parquet") else pyarrow.csv.write_csv)(table, path)
        return path

    def land_days(self, days, **options):
        for day in range(days) if isinstance(days, int) else days:
            self.land(f"{day:03}.parquet", day_rows(day, **options))
        return self

    def open(self):
        project = open_project(self.config)
        return open_session(project, project.monitor("m"))

    def build(self, first=None, last=None):
        """The steps without Dagster around them, which is quicker. Returns what was done."""
        with self.open() as session:
            scope = first and session.view.monitor.calendar.between(first, last)
            result = compute(session, scope, ingest_and_repair(session, scope))
            publish(session)
        return result

    def ingest(self, first=None, last=None):
        """The ingest stage alone, published. Returns its counts."""
        with self.open() as session:
            result = ingest_and_repair(session, first and session.view.monitor.calendar.between(first, last))
            publish(session)
        return result

    def run(self, first=None, last=None, force=False):
        """As `oddlot run` or `oddlot backfill`, in this process."""
        with self.open() as session:
            scope = first and session.view.monitor.calendar.between(first, last)
            return bring_up_to_date(session, scope, force=force)

    def command(self, *arguments, env=None):
        """The real command, in a process of its own."""
        line = [sys.executable, "-m", "oddlot.pipelines", *map(str, arguments)]
        return subprocess.run(line, cwd=self.folder, env=os.environ | (env or {}), capture_output=True, text=True)

    def rows(self, query):
        with open_project(self.config).connect() as connection:
            return [
                tuple(row) for row in zip(*(c.to_pylist() for c in connection.sql(query).to_arrow_table()), strict=True)
            ]

    def column(self, query):
        return [row[0] for row in self.rows(query)]

    def value(self, query):
        (only,) = self.column(query)
        return only

    def statuses(self):
        return dict(self.rows("SELECT partition_key, status FROM partitions"))

    def results(self):
        return {name: self.rows(f"FROM ({query}) ORDER BY ALL") for name, query in CURRENT_RESULTS.items()}
