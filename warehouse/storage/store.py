"""Immutable bulk files, in a folder or on S3.

A file is named by its content and appears whole or not at all, so readers never see one change and a
rerun that computes the same thing takes no more space.
"""

import hashlib
import os
import tempfile
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.fs as pafs
import pyarrow.parquet as pq

from oddlot.warehouse.columns import LINE, PARTITION, TEXT, kind_of
from oddlot.warehouse.engine import Connection
from oddlot.warehouse.errors import DamagedFile, OddlotError
from oddlot.warehouse.sources import s3_filesystem
from oddlot.warehouse.storage.file_names import CHECKSUM_DIGITS, UNFINISHED, checksum_in, file_name

BATCH_ROWS = 1 << 18
LOCAL = pafs.LocalFileSystem()
CHECKSUM_BLOCK_BYTES = 1 << 22
WRITE_BUFFER_BYTES = 1 << 20
# Wide rows get shorter row groups, as each group is later held whole.
ROW_GROUP_VALUES = 1 << 23
ROW_GROUP_BYTES = 64 << 20
PRIVATE_FILE = 0o600

# By path, the size and time of each file that this process has written or checked.
_verified: dict[str, tuple[int, int]] = {}


def flush_to_disk(path: Path | str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class Store:
    root: str
    s3_endpoint: str | None = None
    # Set for dry runs: new files go to this local folder, and the root is only read.
    scratch: str | None = None

    def within(self, folder: str) -> "Store":
        return Store(f"{self.root}/{folder}", self.s3_endpoint, self.scratch and f"{self.scratch}/{folder}")

    def register_with(self, connection: Connection) -> None:
        """Let DuckDB read the files. Its own S3 support is an extension that it would have to download."""
        if self.root.startswith("s3://"):
            from fsspec.implementations.arrow import ArrowFSWrapper

            connection.register_filesystem(type("S3", (ArrowFSWrapper,), {"protocol": "s3"})(_OnFirstUse(self)))

    def url(self, name: str) -> str:
        return name if name.startswith("/") else f"{self.root}/{name}"

    @property
    def _remote(self) -> pafs.FileSystem:
        # Never kept on the store, which is sent to workers: the filesystem holds the credentials.
        return s3_filesystem(self.s3_endpoint, self.root)

    def _locate(self, name: str) -> tuple[pafs.FileSystem, str]:
        url = self.url(name)
        return (self._remote, url.removeprefix("s3://")) if url.startswith("s3://") else (LOCAL, url)

    def _named(self, name: str) -> str:
        return f"{self.scratch}/{name}" if self.scratch else name

    def create(self) -> None:
        try:
            filesystem, path = self._locate(self._named(""))
            if filesystem is LOCAL:
                filesystem.create_dir(path)
            else:
                # S3 needs no folders, and Arrow's `create_dir` asks for rights to the whole bucket.
                filesystem.get_file_info(pafs.FileSelector(path + UNFINISHED, allow_not_found=True))
        except OSError as error:
            raise OddlotError(f"The storage at {self.root} cannot be used: {error}. Nothing was lost.") from None

    def verify(self, name: str) -> None:
        """Raises DamagedFile unless the file has the checksum in its name. A process checks each file once."""
        filesystem, path = self._locate(name)
        if not (info := filesystem.get_file_info(path)).is_file:
            raise DamagedFile(name)
        if (expected := checksum_in(name)) and _verified.get(path) != (info.size, info.mtime_ns):
            if self.checksum(name) != expected:
                raise DamagedFile(name)
            _verified[path] = info.size, info.mtime_ns

    def is_intact(self, name: str) -> bool:
        try:
            if name.endswith(".parquet") and not checksum_in(name):
                deque(self.batches(name), maxlen=0)
            self.verify(name)
        except DamagedFile:
            return False
        return True

    @contextmanager
    def _open(self, name: str) -> Iterator[pq.ParquetFile]:
        self.verify(name)
        filesystem, path = self._locate(name)
        with filesystem.open_input_file(path) as stream:
            try:
                yield pq.ParquetFile(stream, pre_buffer=filesystem is not LOCAL)
            except (OSError, pa.ArrowInvalid) as error:
                if checksum_in(name) or "AWS Error" in str(error):
                    raise
                raise DamagedFile(name) from error

    def schema(self, name: str) -> pa.Schema:
        with self._open(name) as file:
            return file.schema_arrow

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        with self._open(name) as file:
            return file.read(columns, use_threads=False)

    def batches(self, name: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Row groups in order. Columns that the file lacks are left out."""
        with self._open(name) as file:
            for group in range(file.num_row_groups):
                yield file.read_row_group(group, columns, use_threads=False)

    def read_text(self, name: str) -> str:
        self.verify(name)
        filesystem, path = self._locate(name)
        with filesystem.open_input_stream(path) as stream:
            return str(stream.read(), "utf-8")

    def write_text(self, prefix: str, text: str, name: str | None = None) -> str:
        with self._draft() as draft:
            Path(draft).write_bytes(text.encode())
            return self.keep(draft, name or file_name(prefix, self.checksum(draft), "json"))

    def write(self, prefix: str, table: pa.Table) -> str:
        with self.writer() as writer:
            writer.add(table)
            return writer.finish(prefix)

    @contextmanager
    def writer(self) -> Iterator["TableWriter"]:
        with self._draft() as draft:
            writer = TableWriter(self, draft)
            try:
                yield writer
            finally:
                with suppress(OSError):
                    writer.close()

    @contextmanager
    def _draft(self) -> Iterator[str]:
        """A local path, also for S3: a rename there is one copy, which AWS refuses above 5 GiB."""
        filesystem, path = self._locate(self._named(name := UNFINISHED + uuid.uuid4().hex))
        draft = Path(path) if filesystem is LOCAL else Path(tempfile.gettempdir(), f"oddlot-{name}")
        try:
            if filesystem is not LOCAL:
                draft.touch(PRIVATE_FILE, exist_ok=False)
            yield str(draft)
        finally:
            with suppress(OSError):
                draft.unlink()

    def keep(self, draft: str, name: str) -> str:
        name = self._named(name)
        filesystem, target = self._locate(name)
        if filesystem is LOCAL:
            if not self.scratch:
                flush_to_disk(draft)
            filesystem.move(draft, target)
        else:
            pafs.copy_files(draft, target, LOCAL, filesystem, use_threads=False)
        info = filesystem.get_file_info(target)
        _verified[target] = info.size, info.mtime_ns
        return name

    def checksum(self, name: str) -> str:
        filesystem, path = self._locate(name)
        total = hashlib.sha256()
        with filesystem.open_input_stream(path) as stream:
            while block := stream.read_buffer(CHECKSUM_BLOCK_BYTES):
                total.update(block)
        return total.hexdigest()[:CHECKSUM_DIGITS]

    def open_for_writing(self, name: str) -> pa.NativeFile:
        filesystem, path = self._locate(name)
        return filesystem.open_output_stream(path, buffer_size=WRITE_BUFFER_BYTES)

    def names(self) -> dict[str, datetime]:
        """Each file, and when it was last written."""
        filesystem, path = self._locate("")
        listed = filesystem.get_file_info(pafs.FileSelector(path, allow_not_found=True))
        return {info.base_name: info.mtime for info in listed if info.is_file}

    def flush_names(self) -> None:
        """Make the renames so far survive a power cut, with the folders that `create` made."""
        if not self.scratch and (folder := Path(self.root)).is_absolute() and folder.exists():
            for each in (folder, *folder.parents[:2]):
                with suppress(PermissionError):
                    flush_to_disk(each)

    def delete(self, name: str) -> None:
        filesystem, path = self._locate(name)
        filesystem.delete_file(path)


class _OnFirstUse:
    """A store's filesystem. Making that asks S3 for the region, and most queries need no S3 at all."""

    type_name = "s3"

    def __init__(self, store: Store) -> None:
        self._store = store

    def __getattr__(self, name: str) -> object:
        return getattr(s3_filesystem(self._store.s3_endpoint, self._store.root), name)


class TableWriter:
    """Streams tables of one schema into a Parquet file with full row groups."""

    def __init__(self, store: Store, draft: str) -> None:
        self._store, self._draft = store, draft
        self._waiting: list[pa.Table] = []
        self._waiting_rows = self._waiting_bytes = 0
        self._file: tuple[pq.ParquetWriter, pa.NativeFile] | None = None

    def add(self, table: pa.Table) -> None:
        self._waiting.append(table)
        self._waiting_rows += len(table)
        self._waiting_bytes += table.nbytes
        if self._waiting_rows >= BATCH_ROWS // 2 or self._waiting_bytes >= ROW_GROUP_BYTES // 2:
            self._flush()

    def finish(self, prefix: str, identity: str | None = None) -> str:
        """Name the file by its checksum, after any `identity`: a digest by which a caller can know it again."""
        self._flush()
        self.close()
        checksum = self._store.checksum(self._draft)
        return self._store.keep(
            self._draft, file_name(prefix, f"{identity}-{checksum}" if identity else checksum, "parquet")
        )

    def close(self) -> None:
        parts, self._file = self._file or (), None
        for part in parts:
            part.close()

    def _flush(self) -> None:
        if not self._waiting:
            return
        table = pa.concat_tables(self._waiting)
        fitting = max(1, ROW_GROUP_BYTES * len(table) // max(1, self._waiting_bytes))
        self._waiting, self._waiting_rows, self._waiting_bytes = [], 0, 0
        if self._file is None:
            stream = self._store.open_for_writing(self._draft)
            self._file = pq.ParquetWriter(stream, table.schema, **_encoding(table)), stream
        self._file[0].write_table(table, row_group_size=min(BATCH_ROWS, ROW_GROUP_VALUES // table.num_columns, fitting))


def _encoding(table: pa.Table) -> dict[str, object]:
    """Text repeats and shrinks well; compressing numbers costs more time than it saves."""
    text = [field.name for field in table.schema if kind_of(field.type) == TEXT or pa.types.is_dictionary(field.type)]
    return {
        # Groups are read whole, so small pages would only cost time.
        "write_batch_size": 1 << 16,
        "max_rows_per_page": 1 << 17,
        "use_dictionary": text,
        "compression": dict.fromkeys(text, "snappy"),
        "column_encoding": {LINE: "DELTA_BINARY_PACKED"},
        "write_statistics": [name for name in (PARTITION, "partition_key") if name in text],
    }
