"""Reading tables and queries from databases."""
