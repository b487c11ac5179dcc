"""Random histories of the ways in which tables are exported, each with the rows that a monitor of it should hold."""

import os
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

START = datetime(2024, 1, 1)
DAY = timedelta(days=1)


class Exporter:
    """`events` is the application's table. `seen` is the truth: the last exported version of every undeleted event."""

    def __init__(self, rng, folder, keyed):
        self.rng, self.folder, self.keyed = rng, folder, keyed
        self.events, self.seen, self.day, self.made, self.writes = {}, {}, -1, 0, 0
        self.dates_only, self.has_extra = rng.random() < 0.2, False
        self.ending = rng.choice(["csv", "parquet"])
        self.settings = {"source": "landing"}
        (folder / "landing").mkdir(parents=True)

    def chance(self, probability):
        return self.rng.random() < probability

    def time_on(self, day):
        return START + day * DAY + timedelta(seconds=0 if self.dates_only else self.rng.randrange(86_400))

    def create(self, day):
        self.made += 1
        self.events[self.made] = {"id": self.made, "ts": self.time_on(day), "x": self.rng.randrange(10**6)}
        return self.made

    def next_day(self):
        self.day += 1
        self.has_extra |= self.chance(0.1)
        return [self.create(self.day) for _ in range(self.rng.randint(4, 9))]

    def correct(self, id):
        self.events[id]["x"] = self.rng.randrange(10**6)

    def delete(self, id):
        del self.events[id]
        self.seen.pop(id, None)

    def in_time_order(self, ids):
        return sorted(ids, key=lambda id: (self.events[id]["ts"], id))

    def write(self, name, ids):
        rows = [self.events[id] for id in ids]
        self.seen |= {row["id"]: (row["ts"], row["x"]) for row in rows}
        table = pa.Table.from_pylist(rows, pa.schema({"id": pa.int64(), "ts": pa.timestamp("s"), "x": pa.int64()}))
        if self.has_extra:
            table = table.append_column("extra", pa.array([id % 3 for id in ids], pa.int64()))
        path = self.folder / "landing" / name
        (pq.write_table if name.endswith("parquet") else pyarrow.csv.write_csv)(table, path)
        self.writes += 1
        os.utime(path, (self.writes, self.writes))


class DailyFiles(Exporter):
    """A file a day. Files are corrected, renamed, compacted and rotated away."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.files, self.is_dated = {}, self.chance(0.5)

    def step(self):
        if self.files:
            self.rng.choice([self.edit, self.edit, self.rename, self.compact, self.rotate])()
        ids = self.next_day() + [self.create(self.day - 1) for _ in range(self.day and self.chance(0.3))]
        stem = f"{START + self.day * DAY:%Y-%m-%d}" if self.is_dated else f"{self.day:03}"
        self.put(f"{stem}.{self.ending}", ids)

    def put(self, name, ids):
        self.files[name] = ids
        self.write(name, ids)

    def remove(self, name):
        (self.folder / "landing" / name).unlink()
        return self.files.pop(name)

    def edit(self):
        name = self.rng.choice(list(self.files))
        ids = self.in_time_order(self.files[name])
        self.correct(self.rng.choice(ids))
        if len(ids) > 3 and self.chance(0.5):
            self.delete(ids.pop(self.rng.randrange(2, len(ids))))
        if self.chance(0.3):
            ids.append(self.create((self.events[ids[-1]]["ts"] - START).days))
        self.put(name, ids)

    def rename(self):
        name = self.rng.choice(list(self.files))
        (self.folder / "landing" / name).rename(self.folder / "landing" / f"old-{name}")
        self.files[f"old-{name}"] = self.files.pop(name)

    def compact(self):
        self.put(f"compacted-{self.day}.parquet", [id for name in list(self.files)[:3] for id in self.remove(name)])

    def rotate(self):
        self.remove(next(iter(self.files)))


class LatestFile(Exporter):
    """One file, overwritten with what is new: a day's rows, late ones and, with a key, corrected ones."""

    ids = ()

    def step(self):
        if self.day >= 0 and self.chance(0.3):
            self.ids = self.rng.choice([[], self.ids])
        else:
            earlier, self.ids = list(self.events), self.next_day()
            self.ids += [self.create(self.rng.randrange(self.day)) for _ in range(self.day and self.rng.randrange(3))]
            if self.keyed and earlier and self.chance(0.6):
                self.ids.append(id := self.rng.choice(earlier))
                if self.day > 1 and self.chance(0.4):
                    self.events[id]["ts"] = self.time_on(self.day)
                self.correct(id)
        self.write(f"latest.{self.ending}", self.ids)


class RollingFile(Exporter):
    """One file of the last few days, which may begin at any time of day."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.length = timedelta(hours=self.rng.choice([36, 48, 60, 72, 80]))

    def step(self):
        if self.day < 0 or self.chance(0.8):
            self.next_day()
        if self.day and self.chance(0.4):
            self.create(self.day - 1)
        ids = [id for id, row in self.events.items() if row["ts"] >= START + (self.day + 1) * DAY - self.length]
        if self.chance(0.6):
            self.correct(self.rng.choice(ids))
        if self.keyed and self.day > 1 and self.chance(0.3):
            self.events[self.rng.choice(ids)]["ts"] = self.time_on(self.day)
        self.write(f"window.{self.ending}", ids)


class GrowingFile(Exporter):
    """The whole table, each time."""

    def step(self):
        if ids := self.in_time_order(self.events):
            self.correct(self.rng.choice(ids))
            later = [id for id in ids if self.events[id]["ts"] > self.events[ids[0]]["ts"]]
            if len(later) > 4 and self.chance(0.5):
                self.delete(self.rng.choice(later))
        if self.day < 0 or self.chance(0.8):
            self.next_day()
        if self.chance(0.3):
            self.create(self.rng.randint(0, self.day))
        self.write(f"all.{self.ending}", self.rng.sample(list(self.events), len(self.events)))


class Table(Exporter):
    """A database table with retention, read through a query that is edited."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.filter, self.retention = 1, timedelta(hours=self.rng.choice([50, 70, 1000]))

    def step(self):
        ids = self.in_time_order(id for id in self.events if id in self.seen)
        if ids:
            self.rng.choice([self.purge, self.purge, self.delete_middle, self.edit_rows, self.edit_query])(ids)
        self.next_day()
        if self.day and self.chance(0.3):
            self.create(self.day - 1)
        with closing(sqlite3.connect(self.folder / "shop.db")) as database:
            database.executescript("PRAGMA synchronous = OFF; DROP TABLE IF EXISTS t; CREATE TABLE t (id, ts, x)")
            rows = [(row["id"], str(row["ts"]), row["x"]) for row in self.events.values()]
            database.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
            database.commit()
        self.seen |= {id: (row["ts"], row["x"]) for id, row in self.events.items() if self.passes(id)}
        extra = ", id % 3 AS extra" if self.has_extra else ""
        query = f"SELECT id, ts, x{extra} FROM t WHERE {self.filter} = 1 OR id % {self.filter} > 0"
        self.settings = {"source": {"database": "sqlite:///shop.db", "query": query}, "lookback": "30d"}

    def passes(self, id):
        return self.filter == 1 or id % self.filter > 0

    def purge(self, ids):
        horizon = START + (self.day + 2) * DAY - self.retention
        self.events = {id: row for id, row in self.events.items() if row["ts"] >= horizon}

    def delete_middle(self, ids):
        """Rows with older ones still there, and newer ones to come."""
        purged = [time for id, (time, _) in self.seen.items() if id not in self.events]
        oldest = max([self.events[ids[0]]["ts"], *purged])
        middle = [id for id in ids if self.events[id]["ts"] > oldest]
        start = self.rng.randrange(len(middle) + 1)
        for id in middle[start : start + self.rng.choice([1, 10])]:
            self.delete(id)

    def edit_rows(self, ids):
        self.correct(self.rng.choice(ids))
        if self.keyed and self.day > 0:
            self.events[self.rng.choice(ids)]["ts"] = self.time_on(self.day)

    def edit_query(self, ids):
        if self.filter == 1:
            self.filter = self.rng.choice([3, 4])
            for id in ids:
                if not self.passes(id):
                    del self.seen[id]


EXPORTERS = (DailyFiles, LatestFile, RollingFile, GrowingFile, Table)
