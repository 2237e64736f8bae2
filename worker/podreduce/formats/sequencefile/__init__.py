"""Hadoop's SequenceFile."""
