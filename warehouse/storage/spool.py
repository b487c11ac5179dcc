"""Groups a stream of rows by partition in bounded memory."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import pyarrow as pa

HELD_BYTES = 128 << 20


class Spool(ExitStack):
    """Holds tables until they outgrow the budget, then moves them to a temporary file that has no name."""

    def __init__(self, budget: int = HELD_BYTES) -> None:
        super().__init__()
        self._room = budget
        self._parts: dict[int, list[pa.Table | tuple[int, int]]] = defaultdict(list)
        self._file: IO[bytes] | None = None

    def add(self, group: int, table: pa.Table) -> None:
        self._room -= table.nbytes
        self._parts[group].append(table if self._room >= 0 else self._spill(table))

    def tables(self, group: int) -> Iterator[pa.Table]:
        for part in self._parts[group]:
            if isinstance(part, tuple) and self._file:
                self._file.seek(part[0])
                yield pa.ipc.open_stream(self._file.read(part[1])).read_all()
            else:
                yield part

    def _spill(self, table: pa.Table) -> tuple[int, int]:
        self._file = self._file or self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        start = self._file.tell()
        with pa.ipc.new_stream(self._file, table.schema) as stream:
            stream.write_table(table)
        return start, self._file.tell() - start
