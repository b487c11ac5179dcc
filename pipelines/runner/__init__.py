"""Runs a monitor: hands stale work to the steps, on threads or Dask, and commits what they return."""
