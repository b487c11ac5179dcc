"""The mathematics of anomaly detection: no files, SQL or Dagster."""
