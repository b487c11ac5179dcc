"""What workspace.yaml loads: the monitors of ./oddlot.yaml, or of the file that ODDLOT_CONFIG names."""

import os
from pathlib import Path

import dagster as dg

from oddlot.pipelines.orchestration import build_definitions
from oddlot.pipelines.orchestration.triggers import POLL_SECONDS


@dg.definitions
def defs() -> dg.Definitions:
    config = os.environ.get("ODDLOT_CONFIG")
    # In a fresh checkout, `make demo` has made the only project there is.
    found = [config] if config else [path for path in ("oddlot.yaml", "oddlot-demo/oddlot.yaml") if Path(path).exists()]
    poll_seconds = int(os.environ.get("ODDLOT_POLL_SECONDS", POLL_SECONDS))
    monitors = build_definitions(found[0], poll_seconds=poll_seconds) if found else dg.Definitions()
    return dg.Definitions.merge(monitors, dg.Definitions(executor=dg.in_process_executor))
