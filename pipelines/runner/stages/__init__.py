"""One module for each stage of a run. A stage commits its records and returns what it did."""
