"""A user's own point detector. Its model is stored as the class's import path, its options and plain data."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.base import Detector
from oddlot.detectors.core.point import PointDetector
from oddlot.detectors.core.scorer import TEXTBOOK_RATE, Points, Scorer, Training
from oddlot.detectors.errors import DetectorError, SettingError

_DEFINED: dict[str, type["Custom"]] = {}


@dataclass(frozen=True)
class Custom(PointDetector):
    """Subclass this with `summarise` and `measure`. Both see standardised (rows, features) with no gaps."""

    algorithm: ClassVar[int] = 1  # the subclass counts its own versions

    def __init_subclass__(cls) -> None:
        _DEFINED[_path(cls)] = cls

    @abstractmethod
    def summarise(self, rows: Floats) -> Mapping[str, Any]:
        """What to keep of a sample of the training rows: numbers, text, arrays, and lists or dicts of them."""

    @abstractmethod
    def measure(self, state: Mapping[str, Any], rows: Floats) -> Floats:
        """A score for each row, higher for stranger ones, that does not depend on the other rows."""

    @property
    def _versioned_name(self) -> str:
        return _path(type(self))

    def learn(self, training: Training) -> Scorer:
        shared = {field.name for field in fields(Detector)}
        options = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in shared}
        scorer = CustomScorer(_path(type(self)), options, self.summarise(training.sample.z), 0.0)
        # Scoring from the stored form shows at once if the state is not data, and keeps reloaded scores identical.
        scorer = CustomScorer.load(scorer.dump())
        return replace(scorer, highest_usual=float(np.nanquantile(scorer.score(training.sample), 1 - TEXTBOOK_RATE)))


@dataclass(frozen=True)
class CustomScorer(Scorer, tag="custom.scorer"):
    path: str
    options: Mapping[str, Any]
    state: Mapping[str, Any]
    highest_usual: float

    @cached_property
    def _detector(self) -> Custom:
        return custom_class(self.path)(**self.options)

    @property
    def threshold(self) -> float:
        return self.highest_usual

    def score(self, points: Points) -> Floats:
        scores = np.asarray(self._detector.measure(self.state, np.array(points.z, order="C")), dtype=float)
        if scores.shape != (len(points),):
            raise DetectorError(f"{self.path} gave scores of shape {scores.shape} for {len(points)} rows.")
        return scores.clip(-1e300, 1e300)


def custom_class(path: str) -> type[Custom]:
    """The subclass of `Custom` at "package.module:Class". Nothing else is ever built from a path."""
    if path in _DEFINED:
        return _DEFINED[path]
    module, _, name = path.partition(":")
    try:
        found = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise SettingError("kind", f"Cannot import {path!r}: {error}") from error
    if found not in _DEFINED.values():
        raise SettingError("kind", f"{path!r} is not a subclass of oddlot.detectors.custom.Custom.")
    return _DEFINED[_path(found)]


def _path(found: type) -> str:
    return f"{found.__module__}:{found.__qualname__}"
