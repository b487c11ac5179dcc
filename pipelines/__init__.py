"""Config, steps, the runner, Dagster assets, the command line and the report."""

import logging

logging.getLogger("oddlot").addHandler(logging.NullHandler())
