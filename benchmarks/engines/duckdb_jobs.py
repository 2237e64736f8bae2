"""DuckDB: what one machine can do with no tasks, no shuffle and no Python."""

from pathlib import Path

import duckdb

from . import tables


def start():
    return duckdb.connect(config={"preserve_insertion_order": False})


def sql(db, output, source, query):
    for name, path in tables(query, source).items():
        db.read_parquet(path).create_view(name)
    db.sql(query).write_parquet(_part(output))


def exact_dedup(db, output, source):
    db.sql(f"select distinct on (text) * from read_json('{source}/*')").write_parquet(_part(output))


def wordcount(db, output, source):
    lines = db.read_csv(f"{source}/*", columns={"line": "text"}, header=False, auto_detect=False)
    words = lines.select("unnest(string_split(line, ' ')) as word")
    words.aggregate("word, count(*)").write_csv(_part(output), sep="\t", header=False)


def _part(output):
    Path(output).mkdir()
    return f"{output}/part-0"
