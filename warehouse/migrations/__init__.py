"""Numbered migrations of the ledger. The format version is the number of the last one applied."""

import shutil
from pathlib import Path

from oddlot.warehouse.engine import connect
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.store import flush_to_disk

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
    draft = path.with_suffix(".migrating")
    for leftover in path.parent.glob(draft.name + "*"):
        leftover.unlink()
    if version:
        flush_to_disk(shutil.copyfile(path, path.with_suffix(f".format-{version}.backup")))
        shutil.copyfile(path, draft)
    with connect(draft, default_block_size="16384") as ledger:
        steps = "".join(script.read_text() for script in scripts[version:])
        ledger.execute(f"BEGIN; {steps}; CREATE OR REPLACE TABLE format AS SELECT {len(scripts)} AS version; COMMIT")
        ledger.execute("CHECKPOINT")
    draft.replace(path)


def _version(path: Path) -> int:
    # Opened for writing so that a killed run's log is folded in before any copy is taken.
    with connect(path) as ledger:
        return int(ledger.execute("SELECT version FROM format").fetchall()[0][0])
