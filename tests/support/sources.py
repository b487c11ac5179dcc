"""Reading a source whole, for tests of the readers."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from oddlot.warehouse.columns import stack
from oddlot.warehouse.sources import Database, ReadOptions, list_source, read_source


@dataclass(frozen=True)
class Read:
    rows: pa.Table
    lines: list
    rejects: list

    def __getitem__(self, column):
        return self.rows[column].to_pylist()

    @property
    def rejected_lines(self):
        return [reject.line for reject in self.rejects]


def read_all(source, base=Path(), since=None, until=None, **settings):
    options = ReadOptions(**settings)
    source = source if isinstance(source, Database) else str(source)
    (file,) = list_source(source, base, options, since=since, until=until)
    chunks = list(read_source(file, options))
    return Read(
        stack([chunk.rows for chunk in chunks]) if chunks else pa.table({}),
        [int(line) for chunk in chunks for line in chunk.lines],
        [reject for chunk in chunks for reject in chunk.rejects],
    )


def read_text(folder, content, name="data.csv", **settings):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_all(name, folder, **settings)
