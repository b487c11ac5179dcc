"""Where to put the threshold: at the best F1 where labels allow it, and else at the alert rate."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from oddlot.detectors.core.arrays import Floats, ratio
from oddlot.detectors.core.batch import ANOMALOUS, NORMAL, UNKNOWN
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.errors import DetectorError, SettingError
from oddlot.detectors.thresholds.tail import Tail, beyond_chance, broad_tail, calibrated_tail, cautious_tail
from oddlot.detectors.thresholds.trimming import normal_rows, without_isolated_top_rows, without_top_rows
from oddlot.detectors.thresholds.validation_scores import Ranking

Method = Literal["f1", "alert_rate", "tail", "fixed"]

MIN_ANOMALIES = 5  # with fewer, one label more or less moves the best F1 a long way
MAX_FLAGGED_PER_ANOMALY = 5  # beyond this, precision is under 20% and the labels would cause a flood
MIN_ROWS_OVER_QUANTILE = 10  # with fewer, the rate of an empirical quantile errs by more than a third
MAX_LIFT_BY_TOP_ROWS = 3  # the factor by which the few highest scores may raise a threshold above the median
_MAX_EXTRAPOLATED_RATE = 0.1  # higher alert rates lie in the bulk, which a tail model does not describe
_ROWS_TO_SHOW_A_TAIL = 400  # fewer say less of the far tail than the training rows behind a calibrated score
_USUAL_NATS = 9.0  # a rare category scores so high in clumps, and those are not incidents
_CURVE_POINTS = 39  # and the chosen cut makes 40: enough to draw


@dataclass(frozen=True)
class Policy:
    """`score` fixes the threshold. `guarded` distrusts labels that are few, or that cover past alerts only.

    `calibrated` says that scores are in nats, so that a few validation rows need only correct them. An alert rate
    never puts the threshold under `lowest`.
    """

    alert_rate: float = 0.001
    use_labels: bool = True
    guarded: bool = False
    score: float | None = None
    calibrated: bool = False
    lowest: float = -math.inf

    def __post_init__(self) -> None:
        if not 0 < self.alert_rate < 1:
            raise SettingError("alert_rate", f"alert_rate must lie between 0 and 1, not {self.alert_rate}.")


@dataclass(frozen=True)
class CurvePoint(Stored, tag="curve_point"):
    threshold: float
    flagged_share: float
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class Tuning(Stored, tag="tuning"):
    """How the threshold was chosen (f1, alert_rate, tail or fixed), and how it did on the validation rows."""

    method: Method
    note: str
    threshold: float
    precision: float | None
    recall: float | None
    f1: float | None
    rows: int
    anomalies: int
    chance_rate: float
    curve: tuple[CurvePoint, ...]


def choose_threshold(ranking: Ranking, policy: Policy, usual_limit: float = -math.inf) -> tuple[Tuning, Tail]:
    """The threshold that `policy` gives on these validation scores, and the tail of the normal ones.

    `usual_limit` is a score that training rows reach: nothing under it is trimmed.
    """
    if policy.calibrated:
        usual_limit = max(usual_limit, _USUAL_NATS)
    normal = normal_rows(ranking, usual_limit)
    if not len(normal.scores):
        raise DetectorError("There are no normal validation rows that can be scored.")
    cuts = _Cuts(ranking)
    method, note, threshold = _decide(cuts, normal, policy, usual_limit)
    if _too_few(normal, policy.alert_rate):
        normal = without_isolated_top_rows(normal, usual_limit)
    tail = (
        calibrated_tail(normal) if policy.calibrated and normal.rows < _ROWS_TO_SHOW_A_TAIL else cautious_tail(normal)
    )
    curve = cuts.curve(threshold)
    at = next(point for point in curve if point.threshold == threshold)
    over = float(normal.weights[normal.scores > threshold].sum())
    rate = over / normal.rows
    if over < MIN_ROWS_OVER_QUANTILE and threshold > tail.start:
        rate = max(rate, float(tail.chance(np.array(threshold))))
    rows, anomalies = round(ranking.rows), round(cuts.anomalies)
    return Tuning(method, note, threshold, at.precision, at.recall, at.f1, rows, anomalies, rate, curve), tail


class _Cuts:
    """Cut i flags the i highest entries of a ranking."""

    def __init__(self, ranking: Ranking) -> None:
        self.scores = ranking.scores
        self.flagged = np.concatenate([[0], np.cumsum(ranking.weights)])
        self.caught = np.concatenate([[0], np.cumsum(ranking.weights * (ranking.labels == ANOMALOUS))])
        self.anomalies = float(self.caught[-1])
        self.f1: Floats = ratio(2 * self.caught, self.flagged + self.anomalies)

    def best(self) -> int:
        """The cut of highest F1 that does not part equal scores; 0 if there is none."""
        return int(np.argmax(np.concatenate([[0], self.f1[1:-1] * (self.scores[:-1] > self.scores[1:])])))

    def curve(self, chosen: float) -> tuple[CurvePoint, ...]:
        entries = np.geomspace(1, max(len(self.scores) // 2, 1), _CURVE_POINTS).astype(int) - 1
        thresholds = np.unique(np.append(self.scores[entries], chosen))
        cut = np.searchsorted(-self.scores, -thresholds)
        shares = (self.flagged[cut] / self.flagged[-1]).tolist()
        metrics = [[None] * len(cut)] * 3
        if self.anomalies:
            precision = ratio(self.caught[cut], self.flagged[cut])
            metrics = [precision.tolist(), (self.caught[cut] / self.anomalies).tolist(), self.f1[cut].tolist()]
        return tuple(map(CurvePoint, thresholds.tolist(), shares, *metrics))


def _decide(cuts: _Cuts, normal: Ranking, policy: Policy, usual_limit: float) -> tuple[Method, str, float]:
    if policy.score is not None:
        return "fixed", "the threshold is set in the settings", float(policy.score)
    best = cuts.best()
    if why := _why_not_f1(cuts, best, policy):
        method, threshold = _hold_rate(normal, policy, usual_limit)
        threshold = max(threshold, policy.lowest)
        how = ", by a tail model as the rows are few" if method == "tail" else ""
        return method, f"{why}, so the alert rate of {policy.alert_rate:g} is held{how}", threshold
    threshold = _in_gap(float(cuts.scores[best]), float(cuts.scores[best - 1]), normal)
    note = f"the best F1 on {cuts.anomalies:.0f} labelled anomalies"
    if policy.guarded and (ceiling := _ceiling(normal, threshold, policy, usual_limit)) < threshold:
        return "f1", f"{note}, lowered because no row in between is labelled normal", ceiling
    return "f1", note, threshold


def _why_not_f1(cuts: _Cuts, best: int, policy: Policy) -> str | None:
    if not policy.use_labels:
        return "an alert rate is set"
    if not cuts.anomalies:
        return "no validation row is labelled anomalous"
    if not cuts.f1[best]:
        return "no cut separates the labelled anomalies"
    if policy.guarded and cuts.anomalies < MIN_ANOMALIES:
        return f"fewer than {MIN_ANOMALIES} validation rows are labelled anomalous"
    if policy.guarded and cuts.flagged[best] > MAX_FLAGGED_PER_ANOMALY * cuts.anomalies:
        return f"the best F1 would flag {cuts.flagged[best]:.0f} rows for {cuts.anomalies:.0f} labelled anomalies"
    return None


def _in_gap(low: float, high: float, normal: Ranking) -> float:
    """Midway, but near the normal side of a wide gap: milder anomalies than the labelled ones will come."""
    reach = low - normal.level(0.5)
    threshold = low + min(high - low, reach if reach > 0 else math.inf) / 2
    return threshold if threshold < high else low


def _ceiling(normal: Ranking, threshold: float, policy: Policy, usual_limit: float) -> float:
    """Confirming only the worst alerts must not silence the rest: only rows labelled normal can do that."""
    if normal.weights[normal.labels == UNKNOWN].sum() < normal.rows / 2:
        return math.inf
    dismissed = normal.scores[(normal.labels == NORMAL) & (normal.scores <= threshold)]
    floor = _in_gap(float(dismissed[0]), threshold, normal) if len(dismissed) else -math.inf
    return max(floor, _hold_rate(normal, replace(policy, alert_rate=policy.alert_rate / 10), usual_limit)[1])


def _too_few(normal: Ranking, rate: float) -> bool:
    return (
        rate < _MAX_EXTRAPOLATED_RATE
        and int(np.count_nonzero(normal.scores >= normal.level(rate))) <= MIN_ROWS_OVER_QUANTILE
    )


def _extrapolated(normal: Ranking, rate: float, usual_limit: float) -> float:
    """A tail model follows its highest rows, and one gap cannot prove them outliers: so their pull is bounded too."""
    level = broad_tail(without_isolated_top_rows(normal, usual_limit)).level(rate)
    rest = broad_tail(without_top_rows(normal, usual_limit)).level(rate)
    middle = min(normal.level(0.5), rest)
    return min(level, middle + MAX_LIFT_BY_TOP_ROWS * (rest - middle))


def _hold_rate(normal: Ranking, policy: Policy, usual_limit: float) -> tuple[Method, float]:
    rate = policy.alert_rate
    within = (normal.scores <= beyond_chance(normal.rows)) | (normal.labels == NORMAL)
    if policy.calibrated and within.mean() > 1 / 2:
        normal = normal.where(within)  # the rest are an incident, however smoothly their scores run on
    if _too_few(normal, rate):
        if policy.calibrated:
            return "tail", calibrated_tail(without_isolated_top_rows(normal, usual_limit)).level(rate)
        return "tail", _extrapolated(normal, rate, usual_limit)
    low = normal.level(rate)
    higher = normal.scores[normal.scores > low]
    return "alert_rate", _in_gap(low, float(higher[-1]), normal) if len(higher) else low + 1e-9 * abs(low)
