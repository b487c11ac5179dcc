"""Rare orderings and odd counts of categorical events."""

from oddlot.detectors.sequence.detector import Sequence

__all__ = ["Sequence"]
