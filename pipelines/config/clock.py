"""The time by which partitions are complete or late."""

import os
from datetime import UTC, datetime

from oddlot.warehouse.errors import OddlotError


def now() -> datetime:
    """The present, unless ODDLOT_NOW fixes another moment. A moment without a zone is in UTC."""
    fixed = os.environ.get("ODDLOT_NOW")
    if not fixed:
        return datetime.now(UTC)
    try:
        moment = datetime.fromisoformat(fixed)
    except ValueError:
        raise OddlotError(f"ODDLOT_NOW is {fixed!r}; write it like 2024-01-31T09:00Z, or unset it.") from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
