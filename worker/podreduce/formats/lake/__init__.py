"""What Delta and Iceberg have in common. Nothing here imports either library."""
