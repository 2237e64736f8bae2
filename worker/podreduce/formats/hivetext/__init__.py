"""Hive's delimited text, as its LazySimpleSerDe reads and writes it."""
