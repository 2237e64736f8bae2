"""The job's own Python functions and classes, called for each record or for each batch."""
