"""oddlot.yaml as typed settings, and the project that it describes."""
