"""Which files a source stands for, each with a stamp that changes when it does."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.model import Database, ReadOptions, SourceFile
from oddlot.warehouse.sources.s3 import SCHEME, s3_errors, s3_filesystem
from oddlot.warehouse.sources.stamps import local_stamp, s3_stamp

WILDCARD = re.compile(r"[*?\[]")
UNFINISHED = re.compile(r"^(\.|~\$|_[^=]*$)|(\.(tmp|temp|part|partial|filepart|crdownload|inprogress)|_COPYING_|~)$")
NOT_DATA = re.compile(
    r"^(readme|licen[cs]e|thumbs\.db|desktop\.ini)|\.(md|ya?ml|toml|py|sh|sql|html|pdf|png|crc|md5|sha256|lock|done|bak)$",
    re.IGNORECASE,
)
WHOLE_FOLDER = ["**", "*"]


def list_source(
    source: str | Database,
    base: Path,
    options: ReadOptions,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    s3_endpoint: str | None = None,
    skip: Path | None = None,
) -> list[SourceFile]:
    """The files of a path, glob, folder or S3 address, by name; or a database's rows in since <= time < until."""
    if isinstance(source, Database):
        from oddlot.warehouse.sources.databases.tables import list_database

        return [list_database(source, base.absolute(), since, until)]
    files = _list_s3(source, s3_endpoint) if source.startswith(SCHEME) else _list_local(source, base, skip)
    try:
        return sorted(files, key=lambda file: file.name)
    except OSError as error:
        raise OddlotError(f"Cannot list {error.filename}: {error.strerror}.") from error


def _list_local(source: str, base: Path, skip: Path | None) -> Iterator[SourceFile]:
    base = Path(os.path.normpath(base.absolute()))
    source = str(Path(source).expanduser())
    fixed, pattern = (source, []) if (base / source).exists() else _split_pattern(source)
    root = Path(os.path.normpath(base / fixed))
    portable = root.is_relative_to(base) or not Path(source).is_absolute()
    name = os.path.relpath(root, base) if portable else str(root)
    if root.is_dir():
        visited = {skip.resolve()} if skip else set()
        prefix = "" if name == "." else name + "/"
        for parts, entry in _walk(root, (), pattern or WHOLE_FOLDER, visited):
            try:
                yield SourceFile(prefix + "/".join(parts), local_stamp(entry.stat()), entry.path)
            except FileNotFoundError:
                continue  # rotated away since the folder was read
    elif root.is_file() and not pattern:
        yield SourceFile(name, local_stamp(root.stat()), str(root))


def _walk(
    folder: Path, above: tuple[str, ...], pattern: list[str], visited: set[Path]
) -> Iterator[tuple[tuple[str, ...], os.DirEntry[str]]]:
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
    for entry in entries:
        parts = (*above, entry.name)
        if entry.is_file():
            if _wanted(parts, pattern):
                yield parts, entry
        elif entry.is_dir() and any(_matches(parts, pattern[:end]) for end in _inner_ends(pattern)):
            yield from _walk(Path(entry.path), parts, pattern, visited)


def _inner_ends(pattern: list[str]) -> range:
    """The lengths of those beginnings of the pattern that a folder can match."""
    longest = len(pattern) if pattern[-1] == "**" else len(pattern) - 1
    return range(1, longest + 1)


def _list_s3(source: str, endpoint: str | None) -> Iterator[SourceFile]:
    from pyarrow import fs

    root, pattern = _split_pattern(source.removeprefix(SCHEME).rstrip("/"))
    with s3_errors(source):
        store = s3_filesystem(endpoint)
        if not pattern and (single := store.get_file_info(root)).is_file:
            found = [single]
        else:
            below = store.get_file_info(fs.FileSelector(root, recursive=len(pattern) != 1, allow_not_found=True))
            found = [
                info
                for info in below
                if info.is_file and _wanted(tuple(info.path[len(root) + 1 :].split("/")), pattern or WHOLE_FOLDER)
            ]
    for info in found:
        yield SourceFile(SCHEME + info.path, s3_stamp(info), SCHEME + info.path, endpoint)


def _split_pattern(source: str) -> tuple[str, list[str]]:
    """The folder before the first wildcard, and the parts from there on."""
    parts = source.split("/")
    first = next((index for index, part in enumerate(parts) if WILDCARD.search(part)), len(parts))
    return "/".join(parts[:first]), parts[first:]


def _wanted(parts: tuple[str, ...], pattern: list[str]) -> bool:
    takes_anything = pattern[-1] in ("*", "**")
    return _matches(parts, pattern) and not (takes_anything and NOT_DATA.search(parts[-1]))


def _matches(parts: tuple[str, ...], pattern: list[str]) -> bool:
    """Glob matching in which wildcards pass over hidden and unfinished names."""
    if not parts or not pattern:
        return not parts and all(part == "**" for part in pattern)
    visible = parts[0] == pattern[0] or not UNFINISHED.search(parts[0])
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or (visible and _matches(parts[1:], pattern))
    return visible and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
