"""S3 access, with the credentials and region of the usual AWS variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from oddlot.warehouse.errors import OddlotError

if TYPE_CHECKING:
    from pyarrow.fs import S3FileSystem

SCHEME = "s3://"


def s3_filesystem(endpoint: str | None) -> "S3FileSystem":
    variable = os.environ.get
    return _filesystem(
        endpoint or variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL"),
        variable("AWS_REGION") or variable("AWS_DEFAULT_REGION"),
        variable("AWS_ACCESS_KEY_ID"),
        variable("AWS_SECRET_ACCESS_KEY"),
        variable("AWS_SESSION_TOKEN"),
    )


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
