"""The examples in docstrings give what they show.

pytest's own --doctest-modules would import each file a second time, without the `oddlot.` prefix.
"""

import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = [
    ".".join(["oddlot", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__")
    for package in ("detectors", "pipelines", "warehouse")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", MODULES)
def test_examples_give_what_they_show(module):
    outcome = doctest.testmod(importlib.import_module(module))
    assert outcome.attempted and not outcome.failed
