"""A cache of many small files as one, since opening each partition's file would be most of a publish."""

from collections.abc import Mapping
from pathlib import Path

from oddlot.warehouse.digest import digest
from oddlot.warehouse.engine import Connection, literal, parquet_scan
from oddlot.warehouse.storage.drafts import replacing
from oddlot.warehouse.storage.store import Store

BUNDLED_FILES = 128


def bundled(
    connection: Connection, store: Store, groups: Mapping[str, list[str]], folder: Path
) -> dict[str, list[str]]:
    """The same rows in fewer files. Files are named by content, so a bundle is named by its files' names."""
    packed, used = {}, set()
    for schema, urls in groups.items():
        whole = len(urls) - len(urls) % BUNDLED_FILES
        bundles = [
            _bundle(connection, store, urls[at : at + BUNDLED_FILES], folder) for at in range(0, whole, BUNDLED_FILES)
        ]
        packed[schema] = [*map(str, bundles), *urls[whole:]]
        used.update(bundles)
        _verify(store, urls[whole:])
    for unused in set(folder.glob("*")) - used:
        unused.unlink()
    return packed


def _verify(store: Store, urls: list[str]) -> None:
    """DuckDB reads them by itself."""
    for url in urls:
        store.verify(url.removeprefix(f"{store.root}/"))


def _bundle(connection: Connection, store: Store, urls: list[str], folder: Path) -> Path:
    path = folder / f"{digest(urls)}.parquet"
    if not path.exists():
        _verify(store, urls)
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path, copy=False) as draft:
            connection.execute(f"COPY (FROM {parquet_scan(urls)}) TO {literal(str(draft))} (FORMAT parquet)")
    return path
