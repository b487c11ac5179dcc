"""Users' files and databases as streams of typed Arrow rows, with every unreadable row accounted for."""

from oddlot.warehouse.sources.listing import list_source
from oddlot.warehouse.sources.model import Chunk, Database, FileNotReady, ReadOptions, Reject, SourceFile
from oddlot.warehouse.sources.reading import read_source
from oddlot.warehouse.sources.s3 import s3_filesystem

__all__ = [
    "Chunk",
    "Database",
    "FileNotReady",
    "ReadOptions",
    "Reject",
    "SourceFile",
    "list_source",
    "read_source",
    "s3_filesystem",
]
