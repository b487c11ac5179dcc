"""Sliding windows, scored by any point detector."""

from oddlot.detectors.window.detector import Window

__all__ = ["Window"]
