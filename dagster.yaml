# Read by `dagster dev` when it is started in this folder.
telemetry:
  enabled: false
