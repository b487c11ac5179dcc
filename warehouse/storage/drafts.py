"""Replacing a file that DuckDB writes whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oddlot.warehouse.storage.store import flush_to_disk


@contextmanager
def replacing(path: Path, *, copy: bool) -> Iterator[Path]:
    """A draft that takes the place of `path` if the block succeeds. The caller holds the ledger's lock."""
    draft = path.with_suffix(".draft")
    _discard(draft)
    try:
        if copy:
            shutil.copyfile(path, draft)
        yield draft
        flush_to_disk(draft)
        # DuckDB would replay the old file's log onto the new one.
        path.with_name(path.name + ".wal").unlink(missing_ok=True)
        draft.replace(path)
        flush_to_disk(path.parent)
    finally:
        _discard(draft)


def _discard(draft: Path) -> None:
    for file in draft.parent.glob(draft.name + "*"):
        file.unlink()
