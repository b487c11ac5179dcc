"""Alerts that were labelled normal. They quieten rows that are odd for the same reason, and leave the threshold be."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddlot.detectors.core.batch import ANOMALOUS, NORMAL, UNKNOWN
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.explanations.explanation import Cue, Explanation, cues
from oddlot.detectors.thresholds.epsilon import Policy
from oddlot.detectors.thresholds.trimming import normal_rows
from oddlot.detectors.thresholds.validation_scores import Ranking

_LEEWAY = 1.3  # a value may lie so many times as far from its expectation as the farthest that was dismissed
_RARER, _SURPLUS = 10, 8  # rows 10 times rarer than alerts, if 8 times as many as chance gives, are a kind of their own


@dataclass(frozen=True)
class Dismissals(Stored, tag="dismissals"):
    """For each cue that a dismissed row's reason named, how far from the expected value it reaches."""

    reach: Mapping[Cue, float]

    @staticmethod
    def learn(dismissed: Sequence[Explanation], confirmed: Sequence[Explanation]) -> "Dismissals":
        """Cues that would quieten a confirmed anomaly are dropped."""
        reach: dict[Cue, float] = {}
        for explanation in dismissed:
            for cue, distance in cues(explanation):
                reach[cue] = max(reach.get(cue, 0.0), _LEEWAY * distance)
        disputed = {cue for each in confirmed if Dismissals(reach).cover(each) for cue, _ in cues(each)}
        return Dismissals({cue: reach[cue] for cue in sorted(reach.keys() - disputed, key=repr)})

    def cover(self, explanation: Explanation) -> bool:
        named = list(cues(explanation))
        return bool(named) and all(distance <= self.reach.get(cue, -1) for cue, distance in named)

    def noted(self, explanation: Explanation) -> Explanation:
        if explanation.under_threshold or not self.cover(explanation):
            return explanation
        return replace(explanation, reason=f"like rows labelled normal: {explanation.reason}", under_threshold=True)


def dismissal_level(ranking: Ranking, policy: Policy, usual_limit: float) -> float:
    """The score above which a row that is labelled normal is a dismissed alert, and not part of the normal tail."""
    others = ranking.where(ranking.labels != ANOMALOUS)
    unknown = others.where(others.labels == UNKNOWN)
    if unknown.rows > others.rows / 2:
        return normal_rows(unknown, usual_limit).level(policy.alert_rate)
    # Where most rows are labelled, only those that stand apart from the rest are special.
    blind = replace(others, labels=np.where(others.labels == NORMAL, np.int8(UNKNOWN), others.labels))
    level = float(normal_rows(blind, usual_limit).scores.max(initial=-np.inf))
    rare = policy.alert_rate / _RARER
    if policy.calibrated and others.where(others.scores > -math.log(rare)).rows > _SURPLUS * max(rare * others.rows, 1):
        return min(level, -math.log(rare))
    return level
