"""A source named on the command line, read whole into memory."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddlot.warehouse.columns import NUMBER, TEXT, kind_of, stack, user_columns
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.misfits import misfit_texts
from oddlot.warehouse.sources import Chunk, Database, ReadOptions, Reject, SourceFile, list_source, read_source

STANDARD_INPUT = "-"
CODE = r"^[A-Za-z]+[- ]?\d|^\d+[A-Z]+$"
# Fewer may be slips of the hand among true numbers.
LEAST_CODES = 4


@dataclass(frozen=True)
class Loaded:
    rows: pa.Table
    total_rows: int  # more than `rows` holds, if that is a sample
    files: Sequence[SourceFile]
    file_numbers: NDArray[np.intp]  # each row's place in `files`
    lines: NDArray[np.int64]
    rejects: Sequence[tuple[str, Reject]]
    shared_columns: frozenset[str]  # those that every file with rows has
    mixed_columns: frozenset[str]  # numbers in some files and text in others, or codes with a letter here and there

    @property
    def locations(self) -> list[Path]:
        return [Path(file.location) for file in self.files if not file.database]


def as_source(arguments: Sequence[str], table: str | None, query: str | None) -> str | Database:
    text = arguments[0] if len(arguments) == 1 else _glob_of(arguments)
    is_database = text.startswith("${") or ("://" in text and not text.startswith("s3://"))
    if is_database and (table is None) == (query is None):
        raise OddlotError("A URL must be that of a database, and needs either --table or --query.")
    if not is_database and (table or query):
        raise OddlotError("--table and --query need a database URL, such as sqlite:///shop.db or duckdb:///shop.db.")
    return Database(text, table, query) if is_database else text


def _glob_of(paths: Sequence[str]) -> str:
    """The pattern that the shell has just expanded, wide enough to match the files of later dates."""
    folder, _, start = os.path.commonprefix(paths).rpartition("/")  # noqa: RUF071 (the start of a name counts)
    pattern = str(Path(folder, re.split(r"\d", start)[0] + "*" + Path(paths[0]).suffix))
    matched = {file.location for file in list_source(pattern, Path.cwd(), ReadOptions())}
    if matched != {os.path.normpath(Path(path).absolute()) for path in paths}:
        raise OddlotError("Give one source: a file, a folder, or a glob in quotes such as 'landing/*.csv'.")
    return pattern


def find_files(source: str | Database, options: ReadOptions, skip: Path | None = None) -> list[SourceFile]:
    files = list_source(source, Path.cwd(), options, skip=skip)
    if not files:
        raise OddlotError(f"No file matches {source!r}.")
    return files


def load_table(source: str | Database, options: ReadOptions) -> Loaded:
    if isinstance(source, Database) or not (source == STANDARD_INPUT or Path(source).is_fifo()):
        return load_files(find_files(source, options), options)
    if source == STANDARD_INPUT and sys.stdin.isatty():
        raise OddlotError("Name a file, or pipe a table to standard input.")
    with tempfile.TemporaryDirectory() as folder:  # the readers go over their input more than once
        path = Path(folder) / "input"
        with sys.stdin.buffer if source == STANDARD_INPUT else Path(source).open("rb") as pipe, path.open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        os.utime(path, (0, 0))  # a closed pipe is complete, however fresh its copy is
        return load_files([replace(find_files(str(path), options)[0], name="standard input")], options)


def load_files(files: Sequence[SourceFile], options: ReadOptions, most_rows: int | None = None) -> Loaded:
    """With `most_rows`, keeps about that many, spread evenly through each file."""
    parts: list[tuple[int, Chunk]] = []
    rejects: list[tuple[str, Reject]] = []
    total = 0
    for number, file in enumerate(files):
        kept, stride = list[Chunk](), 1
        for chunk in read_source(file, options):
            rejects += [(file.name, reject) for reject in chunk.rejects]
            total += len(chunk.lines)
            kept.append(_thinned(chunk, stride))
            while most_rows and sum(len(part.lines) for part in kept) > max(most_rows // len(files), 2 * len(kept)):
                kept, stride = [_thinned(part, 2) for part in kept], stride * 2
        parts += [(number, chunk) for chunk in kept if len(chunk.lines)]
    if not parts:
        why = f" Line {rejects[0][1].line}: {rejects[0][1].reason}." if rejects else ""
        raise OddlotError(f"{files[0].name} has no rows that can be read.{why}")
    kinds = {(field.name, kind_of(field.type)) for _, chunk in parts for field in chunk.rows.schema}
    rows = stack([chunk.rows for _, chunk in parts])
    return Loaded(
        rows,
        total,
        files,
        np.concatenate([np.full(len(chunk.lines), number) for number, chunk in parts]),
        np.concatenate([chunk.lines for _, chunk in parts]),
        rejects,
        frozenset.intersection(*(frozenset(user_columns(chunk.rows.column_names)) for _, chunk in parts)),
        frozenset(name for name, kind in kinds if kind == TEXT and (name, NUMBER) in kinds) | _code_columns(rows),
    )


def _code_columns(rows: pa.Table) -> set[str]:
    return {
        name
        for name, texts in misfit_texts(rows).items()
        if pa.types.is_integer(rows[name].type) and pc.match_substring_regex(texts, CODE).true_count >= LEAST_CODES
    }


def _thinned(chunk: Chunk, stride: int) -> Chunk:
    if stride == 1:
        return chunk
    return Chunk(chunk.rows.take(np.arange(0, len(chunk.lines), stride)), chunk.lines[::stride])
