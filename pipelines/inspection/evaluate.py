"""How well each replay of history did, against the labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.steps.partition_input import anomalous_keys
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.records import MUTED, Result


@dataclass(frozen=True)
class Figures:
    """Unlabelled rows count as normal. Where no row is labelled anomalous, only the alert volume is known.

    `noisy_share` is the share of partitions in which an incident opens and no row is labelled anomalous.
    """

    settings: str
    partitions: int
    labelled_anomalies: int
    alerts_per_partition: float
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    average_precision: float | None = None
    incidents: int = 0
    noisy_share: float = 0.0


def evaluate(replays: Mapping[str, MonitorView], scope: range | None) -> list[Figures]:
    """All replays are judged on the partitions that all of them scored."""
    results = {title: _scored(view, title, scope) for title, view in replays.items()}
    common = sorted(set.intersection(*map(set, results.values())))
    first = next(iter(replays.values()))
    truth = {ordinal: anomalous_keys(first.store, first.plan.part(ordinal)) for ordinal in common}
    figures = [_figures(replays[title], title, [own[o] for o in common], truth) for title, own in results.items()]
    return [_with_incidents(each, replays[each.settings], truth) for each in figures]


def _with_incidents(figures: Figures, view: MonitorView, truth: Mapping[int, pa.ChunkedArray]) -> Figures:
    found = (each for each in view.state.incidents.values() if not each.is_gone and each.status != MUTED)
    opened = [incident.ordinals[0] for incident in found if incident.ordinals[0] in truth]
    noisy = {ordinal for ordinal in opened if not len(truth[ordinal])}
    return replace(figures, incidents=len(opened), noisy_share=len(noisy) / max(len(truth), 1))


def _scored(view: MonitorView, title: str, scope: range | None) -> dict[int, Result]:
    held = {o: view.state.results[o] for o in view.plan.within(scope) if o in view.state.results}
    if scored := {ordinal: result for ordinal, result in held.items() if result.scores_file}:
        return scored
    causes = [each.problem for each in held.values()] or [each.detail for each in view.state.validations.values()]
    cause = next(filter(None, causes), "the history is shorter than `train` and `validate`, or the range has no rows")
    raise OddlotError(f"{title}: no partition could be scored: {cause}.")


def _figures(view: MonitorView, title: str, results: list[Result], truth: Mapping[int, pa.ChunkedArray]) -> Figures:
    flagged, anomalies = sum(result.flagged for result in results), sum(map(len, truth.values()))
    volume = title, len(results), anomalies, flagged / max(len(results), 1)
    if not anomalies:
        return Figures(*volume)
    caught, odd, normal = 0, [], []
    for result in results:
        for table in view.store.batches(result.scores_file or "", ["row_key", "score", "threshold", "is_anomaly"]):
            keys = table["row_key"]
            is_odd = pc.is_in(keys, truth[result.ordinal].cast(keys.type)).to_numpy()
            caught += int(np.count_nonzero(table["is_anomaly"].fill_null(False).to_numpy() & is_odd))
            # Each model has its own scale, so rows are ranked by their distance from its threshold.
            margins = pc.subtract(table["score"], table["threshold"].cast(pa.float64())).fill_null(-np.inf).to_numpy()
            odd.append(margins[is_odd])
            normal.append(np.sort(margins[~is_odd]))
    precision = caught / flagged if flagged else 0.0
    f1 = 2 * caught / (flagged + anomalies)
    return Figures(*volume, precision, caught / anomalies, f1, average_precision(np.concatenate(odd), normal))


def average_precision(odd: NDArray[np.float64], sorted_normals: list[NDArray[np.float64]]) -> float:
    """The mean precision at each anomaly's score, without sorting all rows together."""
    odd = np.sort(odd)
    hits = len(odd) - odd.searchsorted(odd)
    false_alarms = sum(len(normal) - normal.searchsorted(odd) for normal in sorted_normals)
    return float(np.mean(hits / (hits + false_alarms)))
