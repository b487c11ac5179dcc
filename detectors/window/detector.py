"""Sliding windows as points: each row is scored together with the rows just before it.

A window holds the last `size` values of every numeric feature, along time within one entity and segment. Rows
without numbers give the count of each category in the window instead. Any point detector scores the result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from oddlot.detectors.core.base import Detector, Preparation
from oddlot.detectors.core.batch import Batch, Memory
from oddlot.detectors.core.point import PointDetector
from oddlot.detectors.core.timeline import entity_columns
from oddlot.detectors.errors import SettingError
from oddlot.detectors.kinds import build_detector


@dataclass(frozen=True)
class Window(Detector):
    """`detector` is a point detector, its kind, or a mapping of `kind` and options.

    >>> scores = Window(size=3).fit([1, 2, 3] * 9).score([1, 2, 3, 1, 3])
    >>> (scores > 0).tolist()
    [False, False, False, False, True]
    """

    size: int = 12
    detector: Detector | str | Mapping[str, Any] = "knn"
    entity: str | Sequence[str] = ()

    def check(self) -> None:
        super().check()
        if self.size < 2:
            raise SettingError("size", f"size must be at least 2, not {self.size}.")
        object.__setattr__(self, "entity", entity_columns(self.entity))
        inner = _point_detector(self.detector)
        shared = {field.name: getattr(self, field.name) for field in fields(Detector)}
        given = {field.name: shared[field.name] for field in fields(Detector) if shared[field.name] != field.default}
        object.__setattr__(self, "detector", replace(inner, **given))

    @property
    def _inner(self) -> PointDetector:
        assert isinstance(self.detector, PointDetector)
        return self.detector

    @property
    def version(self) -> str:
        return f"{super().version} {self._inner.version}"

    @property
    def memory(self) -> Memory:
        inner = self._inner
        groups = tuple(dict.fromkeys((*self.entity, *inner.segment)))
        return Memory(max(self.size - 1, inner.memory.rows), inner.memory.duration, groups)

    @property
    def required_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self._inner.required_columns, *self.entity)))

    def prepare(self, sample: Batch) -> Preparation:
        return self._inner.prepare_windows(sample, self.size, self.entity)


def _point_detector(setting: object) -> Detector:
    if isinstance(setting, str):
        setting = {"kind": setting}
    if isinstance(setting, Mapping):
        options = {"trim": False, **setting}
        setting = build_detector(str(options.pop("kind", "knn")), options, transform="none")
    if not isinstance(setting, PointDetector):
        raise SettingError("detector", "A window's detector must be a point detector, such as knn or mahalanobis.")
    return setting
