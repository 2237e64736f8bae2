"""Daft, on its native runner."""

import gzip
import uuid
from pathlib import Path

import daft
from daft import DataType, col

from . import SALE_COLUMNS, is_varied_prose, map_sale, reduce_sales, tables


def start():
    return None


def sql(_, output, source, query):
    frames = {name: daft.read_parquet(path) for name, path in tables(query, source).items()}
    written = daft.sql(query, **frames).write_parquet(output)
    # Its files have random names, and only this list gives their order.
    for number, path in enumerate(written.to_pydict()["path"]):
        Path(path).rename(f"{output}/part-{number}")


def exact_dedup(_, output, source):
    daft.read_json(f"{source}/*").distinct("text").write_parquet(output)


def wordcount(_, output, source):
    lines = daft.read_csv(f"{source}/*", has_headers=False)
    words = lines.select(lines[0].split(" ").alias("word")).explode("word")
    counts = words.groupby("word").agg(col("word").count().alias("count"))
    counts.write_csv(output, delimiter="\t", header=False)


def python_filter(_, output, source):
    """Daft can't write gzip JSON, so the function that filters a batch also writes it."""

    @daft.func.batch(return_dtype=DataType.bool())
    def save(rows):
        import orjson

        kept = (row for row in rows.to_arrow().to_pylist() if is_varied_prose(row["text"]))
        lines = b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in kept)
        Path(f"{output}/{uuid.uuid4()}.jsonl.gz").write_bytes(gzip.compress(lines, 1))
        return [True] * len(rows)

    Path(output).mkdir()
    documents = daft.read_json(f"{source}/*")
    documents.select(save(daft.functions.to_struct(*documents.columns))).collect()


def python_reducer(_, output, source):
    number, text, real = DataType.int64(), DataType.string(), DataType.float64()
    key = {"customer": number, "channel": text}
    bought = DataType.struct({"city": text, "quantity": number, "price": real})
    totals = DataType.struct(key | {"items": number, "dearest": real, "cities": number})

    @daft.func.batch(
        return_dtype=DataType.struct(key | {"bought": bought}), unnest=True, use_process=True
    )
    def mapper(sales):
        pairs = map(map_sale, sales.to_arrow().to_pylist())
        return [{"customer": key[0], "channel": key[1], "bought": value} for key, value in pairs]

    @daft.func.batch(return_dtype=totals, unnest=True, use_process=True)
    def reducer(*columns):
        groups = zip(*(column.to_arrow().to_pylist() for column in columns), strict=True)
        return [reduce_sales((customer, channel), sales) for customer, channel, sales in groups]

    pairs = daft.read_parquet(source).select(
        mapper(daft.functions.to_struct(*map(col, SALE_COLUMNS)))
    )
    groups = pairs.groupby(*key).agg(col("bought").list_agg())
    groups.select(reducer(*groups.columns)).write_parquet(output)
