import errno
import os
import sqlite3

import duckdb
import pytest

from oddlot.pipelines.runner.failures import describe_failure

pytestmark = pytest.mark.slow


def wrapping(cause):
    error = RuntimeError("step failed")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.EDQUOT, os.strerror(errno.EDQUOT)),
        duckdb.IOException(f"Could not write file: {os.strerror(errno.EFBIG)}"),
        wrapping(sqlite3.OperationalError("database or disk is full")),
    ],
)
def test_each_library_s_lack_of_space_gets_one_message(error):
    assert describe_failure(error).startswith("The disk is full")


@pytest.mark.parametrize(
    "error",
    [
        wrapping(KeyboardInterrupt()),
        RuntimeError("Query interrupted"),
        duckdb.InvalidInputException("counting failed: KeyboardInterrupt: "),
    ],
)
def test_a_wrapped_ctrl_c_still_ends_the_command(error):
    with pytest.raises(KeyboardInterrupt):
        describe_failure(error)
