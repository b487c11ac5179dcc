"""A real file system that can be filled."""

import shutil
import subprocess
from contextlib import contextmanager


class CannotMount(Exception):
    pass


@contextmanager
def small_disk(folder, megabytes=32):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder], capture_output=True
    ).returncode:
        raise CannotMount("a tmpfs cannot be mounted here")
    try:
        yield
    finally:
        subprocess.run(["umount", folder], check=True)


@contextmanager
def nearly_full(folder, free_bytes):
    (filler := folder / "filler").write_bytes(bytes(shutil.disk_usage(folder).free - free_bytes))
    try:
        yield
    finally:
        filler.unlink()
