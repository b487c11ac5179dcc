"""Lets the first run of an asset backfill build all that the backfill wants of a monitor.

Dagster would start a run for each asset in turn, half a minute apart, as window dependencies give each other
partitions. It starts none for partitions that one of the backfill's runs has already materialised.
"""

from typing import Any

import dagster as dg

from oddlot.pipelines.orchestration.graph import ASSETS, asset_key
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.session import Session
from oddlot.warehouse.storage.ledger import Changes

BACKFILL = "dagster/backfill"


def whole_backfill(context: dg.AssetExecutionContext, view: MonitorView, scope: range | None) -> dict[str, range]:
    """Each asset's wanted partitions; nothing unless this run holds all the backfill's `raw` ones."""
    backfill = context.instance.get_backfill(context.run.tags[BACKFILL]) if BACKFILL in context.run.tags else None
    if backfill is None or backfill.asset_backfill_data is None:
        return {}
    subsets: Any = backfill.asset_backfill_data.target_subset.partitions_subsets_by_asset_key
    wanted = {}
    for asset in ASSETS:
        windows = getattr(subsets.get(asset_key(view.monitor, asset)), "included_time_windows", [])
        if len(windows) > 1:
            return {}
        if windows:
            wanted[asset] = view.monitor.calendar.covering(windows[0].start, windows[0].end)
    return wanted if wanted.get("raw") == scope else {}


def mark_built(context: dg.AssetExecutionContext, session: Session) -> None:
    session.commit(Changes().put(*session.view.state.changed_facts(built_backfill=context.run.tags[BACKFILL])))


def is_built(context: dg.AssetExecutionContext, view: MonitorView) -> bool:
    """True of a run that Dagster started while the first was still logging its partitions."""
    return BACKFILL in context.run.tags and view.state.fact("built_backfill") == context.run.tags[BACKFILL]
