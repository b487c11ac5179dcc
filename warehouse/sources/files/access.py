"""Opening a listed file as bytes or text, wherever it lives and however it is compressed."""

import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.model import MAX_LINE, SETTLING_SECONDS, FileNotReady, SourceFile
from oddlot.warehouse.sources.s3 import SCHEME, s3_filesystem
from oddlot.warehouse.sources.stamps import local_stamp, s3_stamp

BLOCK = 8_000_000
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def open_bytes(file: SourceFile) -> pa.NativeFile:
    if file.location.startswith(SCHEME):
        return s3_filesystem(file.s3_endpoint).open_input_file(file.location.removeprefix(SCHEME))
    return pa.OSFile(file.location)


def current_stamp(file: SourceFile) -> str:
    if file.location.startswith(SCHEME):
        return s3_stamp(s3_filesystem(file.s3_endpoint).get_file_info(file.location.removeprefix(SCHEME)))
    return local_stamp(Path(file.location).stat())


def just_modified(file: SourceFile) -> bool:
    """Objects on S3 appear whole, so only local files can be caught midway."""
    if file.location.startswith(SCHEME):
        return False
    return abs(time.time() - Path(file.location).stat().st_mtime) < SETTLING_SECONDS


@contextmanager
def _decompressed(file: SourceFile) -> Iterator[io.BufferedReader]:
    with open_bytes(file) as raw:
        magic = raw.read_at(4, 0)
        raw.seek(0)
        codec = next((codec for start, codec in COMPRESSIONS.items() if magic.startswith(start)), None)
        try:
            yield io.BufferedReader(pa.input_stream(raw, compression=codec))
        except OSError as error:
            if "Truncated" in str(error):
                raise FileNotReady("its compressed data is cut short; it may still be being written.") from error
            raise


def detect_encoding(file: SourceFile) -> str:
    from charset_normalizer import from_bytes

    with _decompressed(file) as stream:
        sample = stream.read(BLOCK)
        if rest_of_line := stream.readline(MAX_LINE):
            sample += rest_of_line
            if len(rest_of_line) % 2:
                sample += b"\0"  # ends on a whole UTF-16 character
    match = from_bytes(sample, cp_isolation=ENCODINGS, preemptive_behaviour=False, threshold=1.0).best()
    if match is None:
        raise OddlotError("it is not text in UTF-8, UTF-16 or Windows-1252. If it is text, set read.encoding.")
    return match.encoding


def text_blocks(file: SourceFile, encoding: str) -> Iterator[str]:
    """The file's text in blocks of whole lines, whatever ended them now ending in a line feed."""
    try:
        with _decompressed(file) as stream, io.TextIOWrapper(stream, encoding) as text:
            while block := text.read(BLOCK):
                block = (block + text.readline(MAX_LINE + 1)).removeprefix("\ufeff")
                _check_lines(block)
                yield block
    except UnicodeError as error:
        raise OddlotError(f"it is not {encoding} text throughout. Set read.encoding, such as cp1252.") from error
    except LookupError as error:
        raise OddlotError(f"read.encoding {encoding!r} is not a known encoding.") from error


def _check_lines(block: str) -> None:
    start = 0
    while len(block) - start > MAX_LINE:
        start = block.rfind("\n", start, start + MAX_LINE + 1) + 1
        if not start:
            raise OddlotError(f"it has a line of more than {MAX_LINE:,} characters, which is the limit.")
