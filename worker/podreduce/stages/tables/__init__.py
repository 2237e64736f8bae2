"""Stages that are declared, and run on typed columns: aggregates and their expressions."""
