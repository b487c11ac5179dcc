"""Rows scored together with their past: sliding windows and trailing baselines."""

from oddlot.detectors.window.detector import Window

__all__ = ["Window"]
