"""What one reading of a source starts from, and what it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from oddlot.pipelines.config.sections import SourceChanges
from oddlot.warehouse.sources import SourceFile
from oddlot.warehouse.storage.records import Partition, Source, SourceFragment


@dataclass(frozen=True)
class IngestTask:
    """`files` is the source file itself, or its stored fragments when they are cut anew."""

    name: str
    stamp: str
    files: tuple[SourceFile, ...]
    previous: Source | None = None
    previous_fragments: Mapping[int, SourceFragment] = field(default_factory=dict)
    # The monitor's column names so far: a header that differs from one only in case means the same column.
    spellings: tuple[str, ...] = ()
    changes: SourceChanges = "auto"
    # Other files stand for the periods around this one's.
    in_series: bool = False
    # The content is as it was, and only the settings that read it are new.
    same_content: bool = False
    # The monitor's last two partitions, which show whether a key comes again in each.
    newest_partitions: tuple[Partition, ...] = ()
    # The fingerprints of the fragments that the user took out, which stay out.
    forgotten: frozenset[str] = frozenset()
    # Of a source that is read by range: how far beyond the range to look for older and newer rows.
    margin: timedelta = timedelta()
    # Its query or table name was edited. If the edit may filter rows, `earlier_version` reads it as it was.
    edited: bool = False
    earlier_version: SourceFile | None = None

    @property
    def is_ranged(self) -> bool:
        """Whether the source can be asked for any range of time, as a database can."""
        return any(file.until for file in self.files)


@dataclass(frozen=True)
class Ingested:
    """`fragments` are those that the reading made or changed. `doubt` tells the user of rows that were kept."""

    source: Source
    fragments: list[SourceFragment]
    new_rejects: int = 0
    doubt: str | None = None
