"""Numbered migrations of the ledger. The format version is the number of the last one applied."""

import shutil
from pathlib import Path

import duckdb

from oddlot.warehouse.engine import connect
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.drafts import replacing

SCRIPTS = sorted(Path(__file__).parent.glob("[0-9]*.sql"))


def migrate(path: Path, scripts: list[Path] = SCRIPTS) -> None:
    """Bring the ledger at `path` to the current format, on a copy that replaces it only when complete."""
    version = _version(path) if path.exists() else 0
    if version > len(scripts):
        raise OddlotError(
            f"{path.parent} has storage format {version}, which is newer than this oddlot reads ({len(scripts)}). "
            "Upgrade oddlot; nothing was changed."
        )
    if version == len(scripts):
        return
    if version:
        _back_up(path, version)
    steps = ";\n".join(script.read_text() + "\n" for script in scripts[version:])
    with replacing(path, copy=bool(version)) as draft, connect(draft, default_block_size="16384") as ledger:
        ledger.execute(f"BEGIN; {steps}; CREATE OR REPLACE TABLE format AS SELECT {len(scripts)} AS version; COMMIT")
        ledger.execute("CHECKPOINT")


def _version(path: Path) -> int:
    try:
        with connect(path, read_only=True) as ledger:
            return int(ledger.execute("SELECT version FROM format").fetchall()[0][0])
    except duckdb.Error as error:
        raise OddlotError(
            f"The ledger cannot be opened: {error}. If another program has it open, close that (clients should read "
            f"warehouse.duckdb); if it is damaged, restore {path.name} from a backup. Nothing was changed."
        ) from None


def _back_up(path: Path, version: int) -> None:
    # A killed run's log is folded in first, as the copies would lack it.
    with connect(path) as ledger:
        ledger.execute("CHECKPOINT")
    with replacing(path.with_suffix(f".format-{version}.backup"), copy=False) as draft:
        shutil.copyfile(path, draft)
