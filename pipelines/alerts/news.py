"""Which partitions are news: those whose rows changed since alerts were last settled, or that are newly complete."""

from datetime import datetime

from oddlot.pipelines.planning.assessments import assessed
from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Announced

# Of the history that a monitor starts with, only this many of the newest partitions are news.
RECENT_PARTITIONS = 7


def first_recent(view: MonitorView) -> int:
    return view.plan.within(None)[-1] - RECENT_PARTITIONS + 1


def settle_partitions(view: MonitorView, changes: Changes) -> set[int]:
    """Record the rows that each assessed partition now has. Returns the partitions in which they are news."""
    calendar, plan = view.monitor.calendar, view.plan
    before = {each.ordinal: each.data_version for each in view.project.ledger.fetch(view.monitor.name, Announced)}
    now = {o: plan.metrics.data_version(o) for o in assessed(plan)}
    changed = {ordinal for ordinal in now if now[ordinal] != before.get(ordinal)}
    changes.put(*(Announced(ordinal, now[ordinal]) for ordinal in changed))
    # A time, and not an ordinal, so that it still holds when `partition` changes.
    if settled_until := view.state.fact("alerts_settled_until"):
        first = calendar.ordinal(datetime.fromisoformat(settled_until))
    else:
        first = first_recent(view)
        first = min(first, max(before, default=first) + 1)
    unsettled = max(first, plan.within(None)[0])
    while unsettled in now:
        unsettled += 1
    changes.put(*view.state.changed_facts(alerts_settled_until=calendar.start(unsettled).isoformat()))
    return {ordinal for ordinal in changed if ordinal in before or ordinal >= first}
