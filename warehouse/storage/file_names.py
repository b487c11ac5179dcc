"""The names of stored files. Writing and garbage collection both follow the kinds that are listed here."""

import re

# These have their partition's ordinal after the kind, as in raw-19723.
PARTITION_KINDS = ("raw", "scores", "anomalies")
OTHER_KINDS = ("sample", "rejects", "metrics", "model", "summary")
UNFINISHED = "unfinished-"
CHECKSUM_DIGITS = 24

_PREFIX = "|".join([*(rf"{kind}--?\d+" for kind in PARTITION_KINDS), *OTHER_KINDS])
# A checksum of the content, perhaps after a `digest` of what it follows from. Format 1 had that digest alone for rows.
_IDENTITY = rf"[0-9a-f]{{16}}|([0-9a-f]{{16}}-)?[0-9a-f]{{{CHECKSUM_DIGITS}}}"
_CHECKSUM = re.compile(rf"-([0-9a-f]{{{CHECKSUM_DIGITS}}})\.\w+$")
WRITTEN_BY_ODDLOT = re.compile(rf"({_PREFIX})-({_IDENTITY})\.(parquet|json)|{UNFINISHED}[0-9a-f]{{32}}")


def checksum_in(name: str) -> str | None:
    found = _CHECKSUM.search(name)
    return found[1] if found else None


def file_name(prefix: str, identity: str, ending: str) -> str:
    """Refuses a name that garbage collection would take for a stranger's, and so never delete."""
    name = f"{prefix}-{identity}.{ending}"
    if not WRITTEN_BY_ODDLOT.fullmatch(name):
        raise ValueError(f"{name} is of no kind that {__name__} lists")
    return name
