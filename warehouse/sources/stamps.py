"""Short texts that change whenever a file's content may have."""

import os
from typing import Any


def local_stamp(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def s3_stamp(info: Any) -> str:
    return f"{info.size}:{int(info.mtime.timestamp()) if info.mtime else 0}"
