"""Reading files: CSV, JSON Lines, Parquet and workbooks."""
