"""Config, steps, Dagster assets, validation, the command line and the report."""
