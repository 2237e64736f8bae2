"""Polars' lazy frames, on its streaming engine."""

import polars as pl

from . import tables


def start():
    return None


def sql(_, output, source, query):
    frames = {name: pl.scan_parquet(path) for name, path in tables(query, source).items()}
    _save(pl.SQLContext(frames).execute(query), output)


def exact_dedup(_, output, source):
    _save(pl.scan_ndjson(f"{source}/*").unique("text"), output)


def wordcount(_, output, source):
    words = pl.scan_lines(f"{source}/*").select(word=pl.first().str.split(" ")).explode("word")
    counts = words.group_by("word").len()
    counts.sink_csv(f"{output}/part-0", separator="\t", include_header=False, mkdir=True)


def _save(frame, output):
    frame.sink_parquet(f"{output}/part-0", compression="snappy", mkdir=True)
