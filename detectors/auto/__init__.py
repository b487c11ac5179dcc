"""The default detector: an unsupervised score, and a supervised one beside it where there are labels."""

from oddlot.detectors.auto import first_release  # noqa: F401 - importing it registers its stored classes
from oddlot.detectors.auto.detector import Auto

__all__ = ["Auto"]
