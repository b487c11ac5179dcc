"""The current rows of a Delta table. Its folder also holds the files that updates and deletes have superseded."""

from collections.abc import Iterator
from importlib.util import find_spec

import pyarrow as pa

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.model import Chunk, SourceFile, check_width, numbered
from oddlot.warehouse.sources.s3 import SCHEME, bucket_region, s3_endpoint

PLAIN_TYPES = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}


def read_delta(file: SourceFile) -> Iterator[Chunk]:
    if not find_spec("deltalake"):
        raise OddlotError("it is a Delta table. To read it, install the extra: pip install 'oddlot[delta]'")
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(file.location, storage_options=_storage_options(file))
        # Unlike the table's Arrow dataset, a scan applies deletion vectors and renamed columns.
        batches = pa.RecordBatchReader.from_stream(table.scan())
        check_width(len(batches.schema))
        schema = pa.schema((field.name, PLAIN_TYPES.get(field.type, field.type)) for field in batches.schema)
        first = 1
        for batch in filter(len, batches):
            yield numbered(pa.Table.from_batches([batch]).cast(schema), first)
            first += len(batch)
    except DeltaError as error:
        raise OddlotError(f"it is a Delta table that cannot be read: {error}") from error


def _storage_options(file: SourceFile) -> dict[str, str]:
    """The library takes its credentials from the AWS variables itself."""
    if not file.location.startswith(SCHEME):
        return {}
    endpoint = s3_endpoint(file.s3_endpoint)
    options = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ALLOW_HTTP": "true" if endpoint and endpoint.startswith("http:") else None,
        "AWS_REGION": bucket_region(file.s3_endpoint, file.location),
    }
    return {name: value for name, value in options.items() if value}
