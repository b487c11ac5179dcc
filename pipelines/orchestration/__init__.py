"""Everything that knows of Dagster. Its names load on first use, so that a run with nothing to do never imports it."""

from importlib import import_module
from typing import Any

MODULES = {"OddlotComponent": "component", "build_definitions": "monitors"}


def __getattr__(name: str) -> Any:
    if name not in MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{MODULES[name]}"), name)
