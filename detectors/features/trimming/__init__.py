"""Keeping unlabelled outliers out of training. Those among validation scores are in `thresholds.trimming`."""
