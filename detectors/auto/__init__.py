"""The default detector: an unsupervised score, and a supervised one beside it where there are labels."""

from oddlot.detectors.auto.model import Auto

__all__ = ["Auto"]
