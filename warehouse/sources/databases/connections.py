"""Read-only connections to users' databases. No password leaves this module in a message."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.model import TEXT_CHUNK_ROWS

Dialect = Literal["postgresql", "sqlite", "duckdb"]

VARIABLE = re.compile(r"\$\{(\w+)\}")
PASSWORD = re.compile(r"^(\w+://[^:/@]*:)(.*)(?=@[^@]*$)|([?&]\w*password=)([^&]*)")
SCHEMES: dict[str, Dialect] = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "sqlite": "sqlite",
    "duckdb": "duckdb",
}


class Address:
    """A URL with its variables filled in."""

    def __init__(self, url: str, base: Path, time_limit: float | None = None) -> None:
        if VARIABLE.fullmatch(url):
            url = _fill(url)
        scheme, found, rest = url.partition("://")
        if not found or (scheme := scheme.partition("+")[0]) not in SCHEMES:
            raise OddlotError("the database URL must start with postgresql://, sqlite:/// or duckdb:///.")
        self.dialect = SCHEMES[scheme]
        self._secrets: list[str] = []
        self._url = _fill(PASSWORD.sub(self._escape_password, f"{scheme}://{rest}"))
        self._base, self._time_limit = base, time_limit

    def _escape_password(self, match: re.Match[str]) -> str:
        """Unescaped, an @ or / in a password would be taken for part of the host, and be shown as one."""
        password = _fill(unquote(match[2] or match[4] or ""))
        self._secrets += filter(None, [password, quote(password, safe="")])
        return (match[1] or match[3]) + quote(password, safe="")

    @property
    def path(self) -> Path:
        """sqlite:///data.db starts from the base folder, and sqlite:////data.db from the root."""
        path = self._base / self._url.partition("://")[2].removeprefix("/")
        if not path.is_file():
            raise OddlotError(f"there is no database at {path}. Before an absolute path, write four slashes.")
        return path

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        """An ADBC cursor, or a DuckDB connection."""
        try:
            with getattr(self, f"_{self.dialect}")() as cursor:
                yield cursor
        except OddlotError:
            raise
        except Exception as error:  # the drivers share no base class, and Arrow's stream adds its own
            message = " ".join(str(error).split())
            for secret in self._secrets:
                message = message.replace(secret, "***")
            raise OddlotError(f"the database says: {message}") from None

    @contextmanager
    def _postgresql(self) -> Iterator[Any]:
        from adbc_driver_postgresql import dbapi

        url = self._url
        if "connect_timeout=" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
            url += ("&" if "?" in url else "?") + "connect_timeout=10"
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            # The driver takes all text for UTF-8, whatever the database's own encoding.
            cursor.executescript("SET TRANSACTION READ ONLY; SET client_encoding = 'UTF8'")
            if self._time_limit:
                cursor.executescript(f"SET LOCAL statement_timeout = {round(self._time_limit * 1000)}")
            yield cursor

    @contextmanager
    def _sqlite(self) -> Iterator[Any]:
        from adbc_driver_sqlite import dbapi

        with dbapi.connect(f"{self.path.as_uri()}?mode=ro") as connection, connection.cursor() as cursor:
            cursor.execute("PRAGMA busy_timeout = 5000").fetchall()
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(TEXT_CHUNK_ROWS)})
            yield cursor

    @contextmanager
    def _duckdb(self) -> Iterator[Any]:
        from oddlot.warehouse.engine import connect

        with connect(self.path, read_only=True) as connection:
            timer = threading.Timer(self._time_limit or 0, connection.interrupt)
            if self._time_limit:
                timer.start()
            try:
                yield connection
            finally:
                timer.cancel()


def _fill(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise OddlotError(f"the database URL needs the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    return VARIABLE.sub(value, text)
