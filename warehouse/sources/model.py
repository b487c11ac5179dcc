"""What the readers take and give, and the limits that they hold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.warehouse.errors import OddlotError

CHUNK_ROWS = 262_144
CHUNK_BYTES = 32 << 20
# For a database, which is asked for rows before their size is known: 160 MB if each has 10 KB of text.
TEXT_CHUNK_ROWS = 16_384
MAX_COLUMNS = 5_000
MAX_LINE = 4_000_000
SETTLING_SECONDS = 60


class FileNotReady(OddlotError):
    """The file is still being written; a later attempt may succeed."""


@dataclass(frozen=True)
class ReadOptions:
    """The columns that play a part, and the settings that settle an ambiguous file."""

    time: str | None = None
    key: tuple[str, ...] = ()
    label: str | None = None
    columns: tuple[str, ...] = ()
    timezone: str = "UTC"
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    types: Mapping[str, str] = field(default_factory=dict)

    @property
    def named(self) -> tuple[str, ...]:
        names = (self.time, *self.key, self.label, *self.columns, *self.types)
        return tuple(dict.fromkeys(name for name in names if name is not None))


@dataclass(frozen=True, repr=False)
class Database:
    """A table or a query. `${NAME}` in the URL is filled from the environment on connecting."""

    url: str
    table: str | None = None
    query: str | None = None

    @property
    def public_url(self) -> str:
        """The URL without its user, password and parameters."""
        scheme, found, rest = self.url.partition("://")
        if not found:
            return self.url if re.fullmatch(r"\$\{\w+\}", self.url) else "database"
        if rest.startswith("/") and not scheme.startswith("postgres"):
            return self.url
        rest = re.sub(r"[?&]\w*password=.*", "", rest)
        return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"

    def __repr__(self) -> str:
        return f"Database(url={self.public_url!r}, table={self.table!r}, query={self.query!r})"


@dataclass(frozen=True)
class SourceFile:
    """One file, or one time range of a database. `stamp` changes whenever the content may have."""

    name: str
    stamp: str
    location: str = ""  # an absolute path or s3:// address; for a database, the folder that its path starts from
    s3_endpoint: str | None = None
    database: Database | None = None
    since: datetime | None = None
    until: datetime | None = None
    # In seconds, for a query of PostgreSQL or DuckDB. SQLite's driver cannot stop one.
    time_limit: float | None = None
    is_delta: bool = False  # the location is a Delta table's folder


@dataclass(frozen=True)
class Reject:
    line: int
    reason: str
    text: str
    # The line's own time, as the time column would hold it, where that much could be read.
    time: pa.TimestampScalar | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Chunk:
    """Some rows of a file, the 1-based line (or row number) of each, and the rows near them that were unreadable."""

    rows: pa.Table
    lines: NDArray[np.int64]
    rejects: tuple[Reject, ...] = ()


def numbered(rows: pa.Table, first: int) -> Chunk:
    return Chunk(rows, np.arange(first, first + rows.num_rows, dtype=np.int64))


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise OddlotError(f"it has {columns:,} columns and the limit is {MAX_COLUMNS:,}. Keep the ones you need.")
