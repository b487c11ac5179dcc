import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyarrow import fs

from oddlot.warehouse.sources import s3_filesystem
from support.projects import Site, day_rows
from support.seaweed import BUCKET, s3_server
from support.strict_s3 import strict_s3

pytestmark = pytest.mark.server


@pytest.fixture
def endpoint():
    with s3_server() as endpoint:
        yield endpoint


def test_rights_to_a_prefix_in_two_other_regions_and_no_copy_are_enough(endpoint, tmp_path):
    fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True).create_dir("second")
    pq.write_table(day_rows(0), f"{BUCKET}/team/landing/0.parquet", filesystem=s3_filesystem(endpoint))
    regions = {BUCKET: "eu-west-1", "second": "ap-south-1"}
    with strict_s3(endpoint, regions, ("team/landing/", "team/oddlot/")) as gateway:
        top = {"s3_endpoint": gateway, "storage": "s3://second/team/oddlot"}
        site = Site(tmp_path, top, source=f"s3://{BUCKET}/team/landing")
        site.build()
        (raw,) = (name for name in _stored(endpoint) if "/raw-" in name)
        s3_filesystem(endpoint).delete_file(raw)
        site.build()
        assert site.value("SELECT count(x) FROM raw") == 200


def _stored(endpoint):
    return [info.path for info in s3_filesystem(endpoint).get_file_info(fs.FileSelector("second/team/oddlot/m"))]


def test_an_object_overwritten_at_once_at_the_same_size_is_read_again(endpoint, tmp_path):
    site = Site(tmp_path, {"s3_endpoint": endpoint}, source=f"s3://{BUCKET}/overwritten/0.csv")
    with site.open():
        pass  # so that the first run is quick
    for value in (1, 2):
        with s3_filesystem(endpoint).open_output_stream(f"{BUCKET}/overwritten/0.csv") as stream:
            pyarrow.csv.write_csv(day_rows(0, n=[value] * 200), stream)
        site.build()
    assert site.column("SELECT DISTINCT n FROM raw") == [2]


@pytest.mark.parametrize("on_s3", [False, True])
def test_a_delta_table_gives_its_current_rows(request, tmp_path, on_s3):
    location, top, options = str(tmp_path / "landing"), {}, None
    if on_s3:
        location, top = f"s3://{BUCKET}/delta", {"s3_endpoint": request.getfixturevalue("endpoint")}
        options = {"AWS_ENDPOINT_URL": top["s3_endpoint"], "AWS_ALLOW_HTTP": "true"}
    site = Site(tmp_path, top, source=location)
    for day in range(3):
        write_deltalake(
            location, day_rows(day, shop=["a", "b"] * 100), mode="append", partition_by="shop", storage_options=options
        )
    site.build()
    table = DeltaTable(location, storage_options=options)
    table.update({"x": "99"}, predicate="id = 5")
    table.delete("id IN (0, 1000007)")
    site.build()
    assert site.rows("SELECT count(*), max(x), count(DISTINCT shop) FROM raw") == [(598, 99, 2)]
    assert site.rows("FROM rejects") == []
    assert site.build().ingested.files == 0
    table.delete("id < 1000000")
    site.build()
    assert site.value("SELECT count(*) FROM raw") == 598
