"""Settings that suit one short, allocation-heavy command, and that a library must not impose on its host."""

import ctypes
import gc
import os
import platform
import sys
from contextlib import suppress
from typing import NoReturn

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    # Importing Dagster makes a million lasting objects, which the default would scan again and again.
    gc.set_threshold(200_000, 50, 50)
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        # Reuse NumPy's temporary arrays, where glibc would hand each back and fault it in again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 16 << 20)
        mallopt(M_TRIM_THRESHOLD, 64 << 20)


def exit_at_once(code: int) -> NoReturn:
    """Everything is closed by now, and tearing down the imported modules would take half a second."""
    with suppress(BrokenPipeError):
        sys.stderr.flush()
        sys.stdout.flush()
    os._exit(code)
