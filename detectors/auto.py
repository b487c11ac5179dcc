"""The default detector."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oddlot.detectors.mahalanobis import Mahalanobis


@dataclass(frozen=True)
class Auto(Mahalanobis):
    transform: str | Mapping[str, str] = field(default="auto", kw_only=True)
    alpha: float = 0.001
