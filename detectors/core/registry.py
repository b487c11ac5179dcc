"""The table of detector kinds. Their modules are imported on first use."""

from importlib import import_module
from types import ModuleType

# Each kind is the class of this name in the module named for the kind.
KINDS = {
    "auto": "Auto",
    "gaussian": "Gaussian",
    "mahalanobis": "Mahalanobis",
    "iqr": "IQR",
    "grubbs": "Grubbs",
    "chi_squared": "ChiSquared",
    "knn": "KNN",
    "lof": "LOF",
    "window": "Window",
    "sequence": "Sequence",
}


def import_kind(kind: str) -> ModuleType:
    return import_module(f"oddlot.detectors.{kind}")
