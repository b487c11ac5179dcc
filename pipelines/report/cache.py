"""Parts of the page that took bulk files to make, kept from one refresh to the next."""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from oddlot.warehouse.digest import digest

# Raise it when the shape of a remembered part changes.
FORMAT = 2


class PartsCache:
    """JSON texts, each under a key that covers all it was made from. What a refresh does not use is forgotten."""

    def __init__(self, path: Path, settings: object) -> None:
        self._path, self._settings = path, digest(FORMAT, settings)
        self._used: dict[str, str] = {}
        self._asked: set[str] = set()

    @cached_property
    def _old(self) -> dict[str, str]:
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self._path.read_bytes()).get(self._settings, {}))
        return {}

    @property
    def is_complete(self) -> bool:
        """Whether every part that was asked for has been made."""
        return self._asked <= self._used.keys()

    def get(self, key: str) -> str | None:
        self._asked.add(key)
        if key in self._old:
            self._used[key] = self._old[key]
        return self._used.get(key)

    def put(self, key: str, part: object) -> str:
        self._used[key] = as_json(part)
        return self._used[key]

    def save(self) -> None:
        if self._used != self._old:
            write_whole(self._path, as_json({self._settings: self._used}))


def as_json(value: object) -> str:
    return json.dumps(value, default=vars, allow_nan=False, separators=(",", ":"))


def write_whole(path: Path, text: str) -> None:
    """Readers see the old file or the new one. Call it under the report's lock."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(".draft")
    try:
        draft.write_bytes(text.encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
