"""Taking the ledger's lock in a home folder that may only be read."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def reader_lock(path: Path) -> Iterator[None]:
    """Waits for the holder of a `FileLock`, which itself needs to write. A copied folder may lack the file."""
    if not path.exists():
        yield
        return
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield
