"""Increasing transforms that make a skewed feature more nearly Gaussian."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.errors import SettingError, suggestion

_FAMILIES = {"log": 0.0, "sqrt": 0.5, "power": 0.25}
_NUMBER = r"\d+\.?\d*(?:e[-+]?\d+)?"
_FORMULA = re.compile(rf"(log|sqrt)?\(?x([-+]{_NUMBER})?\)?(?:\^({_NUMBER}))?")
_LEVELS = np.linspace(0.02, 0.98, 25)
_MIN_ROWS = 30  # about one for each of those quantiles
_MIN_SKEW = 1.15  # the upper half must be this much wider than the lower for a transform to be tried
_MAX_MISFIT_RATIO = 0.6  # a transform must remove 40% of the misfit, so that refits seldom change their choice
_NEAR_EQUAL = 5e-4  # in misfit, which is 1 less the correlation with Gaussian quantiles
_NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(level) for level in _LEVELS])


@dataclass(frozen=True)
class Transform(Stored, tag="transform"):
    """(x + shift) ** power, where power 0 means the logarithm. Below its domain the curve is mirrored."""

    power: float = 1.0
    shift: float = 0.0

    def __bool__(self) -> bool:
        return self.power != 1

    @property
    def name(self) -> str:
        inner = f"x {'-' if self.shift < 0 else '+'} {abs(self.shift):.15g}" if self.shift else "x"
        return {1.0: "none", 0.0: f"log({inner})", 0.5: f"sqrt({inner})"}.get(self.power, f"({inner})^{self.power:g}")

    @property
    def _knee(self) -> float:
        return abs(self.shift) / 1024 or 1e-30

    def apply(self, values: Floats) -> Floats:
        if not self:
            return values
        moved = values + self.shift
        with np.errstate(all="ignore"):
            if self.power:
                return np.copysign(np.abs(moved) ** self.power, moved)
            result = np.log(moved)
            below = moved < self._knee
            result[below] = 2 * math.log(self._knee) - np.log(2 * self._knee - moved[below])
        return result

    def invert(self, values: Floats) -> Floats:
        if not self:
            return values
        with np.errstate(over="ignore"):
            if self.power:
                return np.copysign(np.abs(values) ** (1 / self.power), values) - self.shift
            knee = math.log(self._knee)
            return np.where(values < knee, 2 * self._knee - np.exp(2 * knee - values), np.exp(values)) - self.shift


def apply_transform(name: str, values: ArrayLike) -> Floats:
    """Apply a transform by the name that a model's parameters show, such as "log(x + 1)"."""
    return parse_transform(name).apply(np.asarray(values, dtype=float))


def parse_transform(name: str) -> Transform:
    if name == "none":
        return Transform()
    match = _FORMULA.fullmatch(str(name).replace(" ", ""))
    if not match or bool(match[1]) == bool(match[3]) or float(match[3] or 1) == 0:
        hint = suggestion(name, ["none", "auto", *_FAMILIES])
        raise SettingError("transform", f"{name!r} is not a transform, nor a formula like log(x + 1) or x^0.3. {hint}")
    return Transform(_FAMILIES[match[1]] if match[1] else float(match[3]), float(match[2] or 0))


def check_transforms(setting: str | Mapping[str, str]) -> None:
    for name in setting.values() if isinstance(setting, Mapping) else [setting]:
        if name != "auto" and name not in _FAMILIES:
            parse_transform(name)


def choose_transforms(setting: str | Mapping[str, str], names: Sequence[str], values: Floats) -> tuple[Transform, ...]:
    """One transform for each column of `values`. Features that a mapping does not name get none."""
    if setting == "none":
        return (Transform(),) * len(names)
    if isinstance(setting, str):
        return tuple(_choose(setting, column) for column in values.T)
    for name in setting:
        if name not in names:
            raise SettingError("transform", f"{name!r} is not a numeric feature. {suggestion(name, names)}")
    return tuple(_choose(setting.get(name, "none"), column) for name, column in zip(names, values.T, strict=True))


def _choose(name: str, column: Floats) -> Transform:
    if name != "auto" and name not in _FAMILIES:
        return parse_transform(name)
    ordered = np.sort(column[np.isfinite(column)])
    if name == "auto":
        return _most_gaussian(ordered)
    least = ordered[0] if len(ordered) else 1.0
    return Transform(
        _FAMILIES[name], _next_power_of_ten(-2 * least) if least < 0 else float(least == 0 and name == "log")
    )


def _next_power_of_ten(value: float) -> float:
    """The next power of ten: refits on similar rows then agree, and can share summaries."""
    return float(10.0 ** math.ceil(math.log10(value)))


def _most_gaussian(ordered: Floats) -> Transform:
    """Judge by quantiles, which outliers do not move, and transform only for a clear gain."""
    if len(ordered) < _MIN_ROWS:
        return Transform()
    quantiles = ordered[(_LEVELS * len(ordered)).astype(int)]
    low, middle, high = quantiles[[4, 12, 20]]
    if len(np.unique(quantiles)) < 5 or high - middle <= _MIN_SKEW * (middle - low):
        return Transform()
    base = _next_power_of_ten(-2 * quantiles[0]) if quantiles[0] < 0 else 0.0
    shifts = [base] if base else [_next_power_of_ten(high) / 10**step for step in range(6)]
    candidates = [Transform(0.5, base), *(Transform(0.0, shift) for shift in shifts)]
    # Among near equals the earliest wins: its larger shift keeps a zero from looking extreme.
    misfits = np.array([_misfit(candidate.apply(quantiles)) for candidate in candidates])
    best = int(np.argmax(misfits <= misfits.min() + _NEAR_EQUAL))
    return (
        candidates[best] if misfits[best] < _MAX_MISFIT_RATIO * _misfit(quantiles) - 1 / len(ordered) else Transform()
    )


def _misfit(quantiles: Floats) -> float:
    scaled = quantiles / np.abs(quantiles).max()
    return float(1 - np.corrcoef(scaled, _NORMAL_QUANTILES)[0, 1])
