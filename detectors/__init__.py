"""The mathematics of anomaly detection: no files, SQL or Dagster.

Every class in the table of kinds can be imported from here, and is loaded on first use.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    if name[:1].isupper():
        from oddlot.detectors.core.registry import KINDS, import_kind

        for kind, class_name in KINDS.items():
            if class_name == name:
                return getattr(import_kind(kind), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
