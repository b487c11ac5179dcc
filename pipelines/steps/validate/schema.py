"""The check that blocks a partition: every feature is there, and can be read as the kind that it was."""

from collections import Counter
from collections.abc import Mapping, Sequence

from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.records import Check, Partition


def check_schema(partition: Partition, earlier: Sequence[Mapping[str, str]], required: Sequence[str]) -> list[Check]:
    """`earlier` has the kinds of the features in each earlier partition. A column counts if most of them have it."""
    votes: dict[str, Counter[str]] = {}
    for kinds in earlier:
        for name, kind in kinds.items():
            votes.setdefault(name, Counter())[kind] += 1
    usual = {name: own.most_common(1)[0][0] for name, own in sorted(votes.items()) if 2 * own.total() > len(earlier)}
    found, checks = col.kinds_in(partition.columns), []
    for name in dict.fromkeys([*required, *usual]):
        problem = _problem(name, found.get(name), usual.get(name))
        success = problem is None
        checks.append(
            Check(
                partition.ordinal, partition.partition_key, "schema", name, success, True, float(success), 1, 1, problem
            )
        )
    return checks


def _problem(name: str, found: str | None, usual: str | None) -> str | None:
    if found is None:
        return f"column {name!r} is missing; restore it, or change the settings that use it, such as `features`"
    if usual and not col.is_usable_as(found, usual):
        return f"column {name!r} holds {found} values where it used to hold {usual} values"
    return None
