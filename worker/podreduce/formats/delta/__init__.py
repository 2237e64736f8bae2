"""`format: delta`."""
