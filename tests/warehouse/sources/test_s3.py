import gzip
import socket

import pyarrow as pa
import pytest
from pyarrow import parquet

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import ReadOptions, list_source, read_source, s3_filesystem
from support.seaweed import VARIABLES, s3_server

pytestmark = pytest.mark.server


@pytest.fixture(scope="module")
def endpoint():
    with s3_server() as endpoint:
        store = s3_filesystem(endpoint)
        parquet.write_table(pa.table({"x": [1]}), "bucket/in/a.parquet", filesystem=store)
        for name, content in {"in/shop=a/b.csv.gz": gzip.compress(b"x\n2\n"), "in/_SUCCESS": b""}.items():
            with store.open_output_stream(f"bucket/{name}", compression=None) as stream:
                stream.write(content)
        yield endpoint


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        ("in/", [{"x": 1}, {"x": 2, "shop": "a"}]),
        ("in/*.parquet", [{"x": 1}]),
        ("in/a.parquet", [{"x": 1}]),
        ("**/*.gz", [{"x": 2, "shop": "a"}]),
        ("absent", []),
    ],
)
def test_objects_are_listed_and_read_like_files(endpoint, tmp_path, source, rows):
    files = list_source(f"s3://bucket/{source}", tmp_path, ReadOptions(), s3_endpoint=endpoint)
    chunks = [chunk for file in files for chunk in read_source(file, ReadOptions())]
    assert [row for chunk in chunks for row in chunk.rows.to_pylist()] == rows


def test_an_unreachable_store_is_an_error_and_not_an_empty_source(tmp_path, monkeypatch):
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(OddlotError, match="Cannot list s3://bucket/in"):
            list_source(
                "s3://bucket/in", tmp_path, ReadOptions(), s3_endpoint=f"http://127.0.0.1:{deaf.getsockname()[1]}"
            )
