"""Usage: python -m engines ENGINE JOB OUTPUTS ARGUMENT...

Runs the job once for each of the comma-separated output folders, and prints when each run ended.
"""

import sys
import time
from importlib import import_module

if __name__ == "__main__":
    name, job, outputs, *inputs = sys.argv[1:]
    engine = import_module(f".{name}", __package__)
    session = engine.start()
    for output in outputs.split(","):
        getattr(engine, job)(session, output, *inputs)
        print(f"\nfinished at {time.monotonic()}", flush=True)
