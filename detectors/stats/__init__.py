"""Moments, neighbours, whitening and robust estimates."""
