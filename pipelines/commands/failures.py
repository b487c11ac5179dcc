"""Turns a failure into the message that users see."""

import errno
import os
import traceback

from oddlot.warehouse.errors import OddlotError


def describe_failure(error: BaseException) -> str:
    from oddlot.detectors.errors import DetectorError

    if os.environ.get("ODDLOT_TRACEBACK"):
        traceback.print_exception(error)
    if isinstance(error, OddlotError | DetectorError):
        return str(error)
    if os.strerror(errno.ENOSPC) in str(error) or "disk is full" in str(error):
        return "The disk is full. The last published results are intact; free some space and run again."
    if isinstance(error, OSError):
        return f"A file could not be read or written: {error}. The last published results are intact."
    return f"{type(error).__name__}: {error} (set ODDLOT_TRACEBACK=1 to see where)"
