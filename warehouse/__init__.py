"""Sources, storage, migrations and all SQL."""
