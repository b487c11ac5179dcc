"""Charts as data. static/charts.js draws them, and no text of the users' ever goes into one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oddlot.detectors.explanations.explanation import show_number

Floats = NDArray[np.float64]
TICKS = 6
# Scores from here on are drawn as infinite.
ENDLESS = 1e200


@dataclass(frozen=True)
class Layer:
    """`style` names an entry of STYLES in charts.js, and `data` holds the columns that its glyph takes."""

    style: str
    data: Mapping[str, Sequence[object]]
    legend: str | None = None


@dataclass(frozen=True)
class Axis:
    kind: str = "linear"  # or log, datetime, hidden
    label: str | None = None
    limits: tuple[float, float] | None = None
    ticks: Sequence[tuple[float, str]] | None = None


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    zooms: bool = False


def coordinates(values: ArrayLike) -> list[float | None]:
    """Rounded to what a screen can show of their range; None where not finite."""
    numbers = np.asarray(values, dtype=float)
    finite = np.isfinite(numbers)
    with np.errstate(all="ignore"):
        if finite.any() and 1e-100 < (width := np.ptp(numbers[finite])) < 1e100:
            numbers = np.round(numbers, 5 - math.floor(math.log10(width)))
    return [value if held else None for value, held in zip(numbers.tolist(), finite.tolist(), strict=True)]


@dataclass(frozen=True)
class ScoreScale:
    """Linear about the usual scores and logarithmic far from them, so that one huge score hides no others."""

    centre: float
    unit: float
    low: float
    high: float
    has_infinity: bool

    @staticmethod
    def covering(scores: Floats, centre: float, threshold: float) -> "ScoreScale":
        centre = centre if abs(centre) < ENDLESS else 0.0
        threshold = threshold if abs(threshold) < ENDLESS else centre
        unit = (abs(threshold - centre) or abs(centre) or 1.0) / 2
        placed = np.arcsinh((np.append(scores[np.abs(scores) < ENDLESS], [centre, centre + 2 * unit]) - centre) / unit)
        return ScoreScale(centre, unit, float(placed.min()), float(placed.max()), bool((scores >= ENDLESS).any()))

    @property
    def _margin(self) -> float:
        return (self.high - self.low) / 12

    @property
    def floor(self) -> float:
        return self.low - self._margin

    @property
    def ceiling(self) -> float:
        """Where infinite scores are drawn."""
        return self.high + self._margin * self.has_infinity

    def place(self, scores: ArrayLike) -> Floats:
        with np.errstate(over="ignore"):
            placed = np.arcsinh((np.asarray(scores, dtype=float) - self.centre) / self.unit)
        return np.asarray(np.clip(placed, self.low, self.ceiling))

    def axis(self, label: str) -> Axis:
        places = np.linspace(self.low, self.high, TICKS)
        # A tick may move a third of the way to the next to become a round number.
        slack = np.cosh(places) * self.unit * min((places[1] - places[0]) * 0.6, 0.9)
        scores = zip((np.sinh(places) * self.unit + self.centre).tolist(), slack.tolist(), strict=True)
        rounded = sorted({_round(score, room) for score, room in scores})
        ticks = [(round(math.asinh((score - self.centre) / self.unit), 4), _tick(score)) for score in rounded]
        if self.has_infinity:
            ticks = [*(tick for tick in ticks if tick[0] < self.high), (round(self.ceiling, 4), "∞")]
        return Axis(label=label, limits=(self.floor - self._margin / 2, self.ceiling + self._margin), ticks=ticks)


def _round(value: float, room: float) -> float:
    power = 10.0 ** math.floor(math.log10(room))
    step = power * max(multiple for multiple in (1, 2, 5) if multiple == 1 or multiple * power <= room)
    return round(value / step) * step


def _tick(score: float) -> str:
    return f"{score:.3g}" if abs(score) >= 1e6 else show_number(score)
