"""DuckDB inside a slot, and the SQL expressions that jobs may use."""
