"""`format: iceberg`."""
