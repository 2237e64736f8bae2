"""The pipeline API: `read`, `Dataset` and `Job`, and their compilation to a graph of steps."""
