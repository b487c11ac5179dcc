"""Turns a failure into the message that users see."""

import errno
import os
import re
import sys
import traceback
from collections.abc import Iterator

from oddlot.warehouse.errors import DamagedFile, OddlotError
from oddlot.warehouse.redaction import redact

INTERRUPTED = 130
INTACT = "The last published results are intact"
# DuckDB, Arrow and SQLite each have their own exception for it, so only the words are common.
NO_SPACE = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "disk is full")
CTRL_C = re.compile("KeyboardInterrupt|ExecutionInterruptedError|InterruptException|Query interrupted")


def describe_failure(error: BaseException) -> str:
    """Raises KeyboardInterrupt for a Ctrl-C that a library has wrapped, so that the next monitor does not start."""
    if os.environ.get("ODDLOT_TRACEBACK"):
        sys.stderr.write(redact("".join(traceback.format_exception(error))))
    return redact(_describe(error))


def _describe(error: BaseException) -> str:
    from oddlot.detectors.errors import DetectorError

    chain = list(_chain(error))
    if any(CTRL_C.search(f"{type(each).__name__}: {each}") for each in chain):
        raise KeyboardInterrupt from None
    if any(words in str(each) for each in chain for words in NO_SPACE):
        return f"The disk is full, or a limit on it was reached. {INTACT}; free some space and run again."
    if isinstance(error, OddlotError | DetectorError | DamagedFile):
        return str(error)
    if any("disk I/O error" in str(each) for each in chain):
        return f"Dagster's history could not be written; the disk may be full. {INTACT}."
    if isinstance(error, OSError):
        return f"A file could not be read or written: {error}. {INTACT}."
    return f"{type(error).__name__}: {error} (set ODDLOT_TRACEBACK=1 to see where)"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        yield error
        seen.add(id(error))
        error = error.__cause__ or error.__context__
