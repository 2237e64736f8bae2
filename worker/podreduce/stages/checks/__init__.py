"""Finds the mistakes in a job that can be seen before it runs."""
