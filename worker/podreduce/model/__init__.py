"""What the JobTracker and its workers agree on: the spec, orders and reports."""

PROTOCOL = 2
"""Raise it with any change to what operator and workers say to each other, or store in staging.

It stays in this module, where an operator of any version looks for it in a worker's image.
"""
