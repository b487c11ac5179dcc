"""Opening a listed file as bytes or text, wherever it lives and however it is compressed."""

import codecs
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.model import MAX_LINE, SETTLING_SECONDS, FileNotReady, SourceFile
from oddlot.warehouse.sources.s3 import SCHEME, s3_filesystem
from oddlot.warehouse.sources.stamps import local_stamp, s3_stamp

BLOCK = 8_000_000
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"} | {b"BZh%d" % n: "bz2" for n in range(1, 10)}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# The second that S3 dates an object by, and a margin for this machine's clock.
S3_SETTLING_SECONDS = 2.5
STRAY_BYTES = "oddlot.stray_bytes"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    return error.object[error.start : error.end].decode("cp1252", "backslashreplace"), error.end


codecs.register_error(STRAY_BYTES, _as_windows_1252)


def open_bytes(file: SourceFile) -> pa.NativeFile:
    if file.location.startswith(SCHEME):
        return s3_filesystem(file.s3_endpoint, file.location).open_input_file(file.location.removeprefix(SCHEME))
    return pa.OSFile(file.location)


def _object_info(file: SourceFile) -> Any:
    return s3_filesystem(file.s3_endpoint, file.location).get_file_info(file.location.removeprefix(SCHEME))


def current_stamp(file: SourceFile) -> str:
    return s3_stamp(_object_info(file)) if file.location.startswith(SCHEME) else local_stamp(Path(file.location).stat())


def settled_stamp(file: SourceFile) -> str:
    """S3 dates objects to the second. It waits that second out, so that any later write gives another stamp."""
    if not file.location.startswith(SCHEME):
        return current_stamp(file)
    if (info := _object_info(file)).mtime:
        age = time.time() - info.mtime.timestamp()
        time.sleep(min(max(S3_SETTLING_SECONDS - age, 0), S3_SETTLING_SECONDS))
    return s3_stamp(info)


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
    if (match is None or match.encoding == "cp1252") and _is_mostly_utf_8(sample):
        return "utf_8"
    if match is None:
        raise OddlotError("it is not text in UTF-8, UTF-16 or Windows-1252. If it is text, set read.encoding.")
    return match.encoding


def _is_mostly_utf_8(sample: bytes) -> bool:
    """Windows-1252 text hardly ever forms a valid UTF-8 sequence, so a few stray bytes must not outvote many."""
    text = sample.decode(errors="replace")
    strays = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - strays >= strays


def text_blocks(file: SourceFile, encoding: str, *, strict: bool) -> Iterator[str]:
    """The file's text in blocks of whole lines, whatever ended them now ending in a line feed.

    Unless it is `strict`, a stray byte in UTF-8 is taken for Windows-1252.
    """
    try:
        with (
            _decompressed(file) as stream,
            io.TextIOWrapper(stream, encoding, "strict" if strict else STRAY_BYTES) as text,
        ):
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
