"""S3 access, with the credentials and region of the usual AWS variables."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from oddlot.warehouse.errors import OddlotError

if TYPE_CHECKING:
    from pyarrow.fs import S3FileSystem

SCHEME = "s3://"
# Arrow's words for the region that the server's refusal names.
OTHER_REGION = re.compile(r"bucket is located in '([\w-]+)'")
_regions: dict[tuple[str | None, str | None, str], str | None] = {}


def s3_endpoint(configured: str | None) -> str | None:
    return configured or os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def s3_filesystem(endpoint: str | None, path: str | None = None) -> "S3FileSystem":
    """With a path, in the region of its bucket."""
    return _in_region(endpoint, bucket_region(endpoint, path) if path else _usual_region())


def bucket_region(endpoint: str | None, path: str) -> str | None:
    """S3 names it even to those who may not look at the bucket. Arrow does not follow that by itself."""
    bucket, region = path.removeprefix(SCHEME).partition("/")[0], _usual_region()
    if (key := (s3_endpoint(endpoint), region, bucket)) not in _regions:
        try:
            _in_region(endpoint, region).get_file_info(bucket)
        except OSError as error:
            if found := OTHER_REGION.search(str(error)):
                region = found[1]
            elif "ACCESS_DENIED" not in str(error):
                raise
        _regions[key] = region
    return _regions[key]


def _usual_region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def _in_region(endpoint: str | None, region: str | None) -> "S3FileSystem":
    credentials = map(os.environ.get, ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"))
    return _filesystem(s3_endpoint(endpoint), region, *credentials)


@cache
def _filesystem(
    endpoint: str | None, region: str | None, key: str | None, secret: str | None, token: str | None
) -> "S3FileSystem":
    from pyarrow import fs

    credentials = {}
    if key and secret:
        # Even with keys in hand, the AWS library would ask the instance-metadata service for defaults.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        credentials = {"access_key": key, "secret_key": secret, "session_token": token}
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=region,
        connect_timeout=3,
        request_timeout=20,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=3),
        **credentials,
    )


@contextmanager
def s3_errors(address: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise OddlotError(f"Cannot list {address}: {error}. Check the endpoint and the AWS variables.") from error
