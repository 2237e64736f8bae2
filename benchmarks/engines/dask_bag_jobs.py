"""Dask bags, which count wherever the data is, since their shuffle is slow."""

import gc
from concurrent.futures import ProcessPoolExecutor

import dask
import dask.bag as db

from . import CORES


def start():
    """Bags' own scheduler, which passes lists of objects on faster than the distributed one."""
    pool = ProcessPoolExecutor(CORES, initializer=gc.disable)
    gc.disable()
    return dask.config.set(scheduler="processes", pool=pool, chunksize=1)


def wordcount(_, output, source):
    counts = db.read_text(f"{source}/*").map(str.split).flatten().frequencies()
    lines = counts.starmap(lambda word, count: f"{word}\t{count}")
    lines.to_textfiles(f"{output}/part-*", last_endline=True)
