"""Which files a source stands for, each with a stamp that changes when it does."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.model import Database, ReadOptions, SourceFile
from oddlot.warehouse.sources.s3 import SCHEME, s3_errors, s3_filesystem
from oddlot.warehouse.sources.stamps import local_stamp, s3_stamp

WILDCARD = re.compile(r"[*?\[]")
UNFINISHED = re.compile(r"^(\.|~\$|_[^=]*$)|(\.(tmp|temp|part|partial|filepart|crdownload|inprogress)|_COPYING_|~)$")
NOT_DATA = re.compile(
    r"^((readme[^.]*|licen[cs]e(-[a-z]+)?)(\.txt|\.rst)?|thumbs\.db|desktop\.ini)$"
    r"|\.(md|ya?ml|toml|py|sh|sql|html|pdf|png|crc|md5|sha256|lock|done|bak)$",
    re.IGNORECASE,
)
WHOLE_FOLDER = ["**", "*"]
DELTA_LOG = "_delta_log"


def list_source(
    source: str | Database,
    base: Path,
    options: ReadOptions,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    s3_endpoint: str | None = None,
    skip: Path | None = None,
    passed_over: list[str] | None = None,
) -> list[SourceFile]:
    """The files of a path, glob, folder or S3 address, by name; or a database's rows in since <= time < until.

    A Delta table's folder is one file. `passed_over` is given the names that match but are not taken for data.
    """
    if isinstance(source, Database):
        from oddlot.warehouse.sources.databases.tables import list_database

        return [list_database(source, base.absolute(), since, until)]
    others = [] if passed_over is None else passed_over
    files = (
        _list_s3(source, s3_endpoint, others) if source.startswith(SCHEME) else _list_local(source, base, skip, others)
    )
    try:
        return sorted(files, key=lambda file: file.name)
    except OSError as error:
        raise OddlotError(f"Cannot list {error.filename}: {error.strerror}.") from error


def _list_local(source: str, base: Path, skip: Path | None, passed_over: list[str]) -> Iterator[SourceFile]:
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
                if entry is None:
                    passed_over.append(prefix + "/".join(parts))
                elif entry.name == DELTA_LOG:
                    commits = {each.name: local_stamp(each.stat()) for each in Path(entry).glob("[0-9]*.json")}
                    yield _delta_table(os.path.normpath(prefix + "/".join(parts)), str(Path(entry).parent), commits)
                else:
                    yield SourceFile(prefix + "/".join(parts), local_stamp(entry.stat()), entry.path)
            except FileNotFoundError:
                continue  # rotated away since the folder was read
    elif root.is_file() and not pattern:
        yield SourceFile(name, local_stamp(root.stat()), str(root))


def _delta_table(name: str, location: str, commits: dict[str, str], endpoint: str | None = None) -> SourceFile:
    return SourceFile(name, digest(max(commits.items(), default=None)), location, endpoint, is_delta=True)


def _walk(
    folder: Path, above: tuple[str, ...], pattern: list[str], visited: set[Path]
) -> Iterator[tuple[tuple[str, ...], os.DirEntry[str] | None]]:
    """Each file, each Delta table with its log, and with no entry what is passed over."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
    if log := next((entry for entry in entries if entry.name == DELTA_LOG and entry.is_dir()), None):
        yield above, log
        return
    for entry in entries:
        parts = (*above, entry.name)
        if entry.is_file():
            if _wanted(parts, pattern):
                yield parts, entry
            elif _matches(parts, pattern, hidden=True):
                yield parts, None
        elif entry.is_dir() and _leads_in(parts, pattern):
            yield from _walk(Path(entry.path), parts, pattern, visited)
        elif entry.is_dir() and _leads_in(parts, pattern, hidden=True):
            yield (*parts, ""), None


def _leads_in(folder: tuple[str, ...], pattern: list[str], *, hidden: bool = False) -> bool:
    """Whether the folder matches a beginning of the pattern."""
    longest = len(pattern) if pattern[-1] == "**" else len(pattern) - 1
    return any(_matches(folder, pattern[:end], hidden=hidden) for end in range(1, longest + 1))


def _list_s3(source: str, endpoint: str | None, passed_over: list[str]) -> Iterator[SourceFile]:
    root, pattern = _split_pattern(source.removeprefix(SCHEME).rstrip("/"))
    with s3_errors(source):
        objects = _objects(s3_filesystem(endpoint, root), root, pattern)
    commits: dict[str, dict[str, str]] = defaultdict(dict)
    for info in objects:
        if commit := re.fullmatch(rf"(.*)/{DELTA_LOG}/(\d+\.json)", info.path):
            commits[commit[1]][commit[2]] = s3_stamp(info)
    pattern, tables = pattern or WHOLE_FOLDER, tuple(f"{table}/" for table in commits)

    def below_root(path: str) -> tuple[str, ...]:
        return tuple(path[len(root) + 1 :].split("/"))

    for table, own in commits.items():
        if table == root or _leads_in(below_root(table), pattern):
            yield _delta_table(SCHEME + table, SCHEME + table, own, endpoint)
    for info in objects:
        if info.path.startswith(tables):
            continue
        if info.path == root or _wanted(below_root(info.path), pattern):
            yield SourceFile(SCHEME + info.path, s3_stamp(info), SCHEME + info.path, endpoint)
        elif _matches(below_root(info.path), pattern, hidden=True):
            passed_over.append(SCHEME + info.path)


def _objects(store: Any, root: str, pattern: list[str]) -> list[Any]:
    from pyarrow import fs

    denied = None
    try:
        if not pattern and (single := store.get_file_info(root)).is_file:
            return [single]
    except OSError as error:
        # Rights to all below `landing/` do not cover the key `landing`.
        if "ACCESS_DENIED" not in str(error):
            raise
        denied = error
    found = store.get_file_info(fs.FileSelector(root, recursive=len(pattern) != 1, allow_not_found=True))
    if len(pattern) == 1 and any(info.base_name == DELTA_LOG for info in found):
        found += store.get_file_info(fs.FileSelector(f"{root}/{DELTA_LOG}"))
    if denied and not found and "." in root.rpartition("/")[2]:
        raise denied
    return [info for info in found if info.is_file]


def _split_pattern(source: str) -> tuple[str, list[str]]:
    """The folder before the first wildcard, and the parts from there on."""
    parts = source.split("/")
    first = next((index for index, part in enumerate(parts) if WILDCARD.search(part)), len(parts))
    return "/".join(parts[:first]), parts[first:]


def _wanted(parts: tuple[str, ...], pattern: list[str]) -> bool:
    takes_anything = pattern[-1] in ("*", "**")
    return _matches(parts, pattern) and not (takes_anything and NOT_DATA.search(parts[-1]))


def _matches(parts: tuple[str, ...], pattern: list[str], *, hidden: bool = False) -> bool:
    """Glob matching in which wildcards pass over hidden and unfinished names, unless `hidden` is set."""
    if not parts or not pattern:
        return not parts and all(part == "**" for part in pattern)
    visible = hidden or parts[0] == pattern[0] or not UNFINISHED.search(parts[0])
    if pattern[0] == "**":
        return _matches(parts, pattern[1:], hidden=hidden) or (visible and _matches(parts[1:], pattern, hidden=hidden))
    return visible and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:], hidden=hidden)
