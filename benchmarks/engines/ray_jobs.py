"""Ray Data, on Arrow batches. The TPC-H queries compute in floats."""

from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import ray
from ray.data.aggregate import Count, Mean, Sum
from ray.data.expressions import col

from . import CORES

WHOLE_BLOCKS = {"batch_format": "pyarrow", "batch_size": None}


def start():
    ray.init(address="local", num_cpus=CORES, include_dashboard=False, log_to_driver=False)
    ray.data.DataContext.get_current().enable_progress_bars = False


def tpch_01(_, output, source):
    keys = ["l_returnflag", "l_linestatus"]
    columns = [*keys, "l_quantity", "l_extendedprice", "l_discount", "l_tax"]
    items = _table(source, "lineitem", col("l_shipdate") <= date(1998, 9, 2), columns)
    items = items.with_column("price", col("l_extendedprice") * (1 - col("l_discount")))
    items = items.with_column("charge", col("price") * (1 + col("l_tax")))
    totals = items.groupby(keys, num_partitions=CORES).aggregate(
        Sum("l_quantity", alias_name="sum_qty"),
        Sum("l_extendedprice", alias_name="sum_base_price"),
        Sum("price", alias_name="sum_disc_price"),
        Sum("charge", alias_name="sum_charge"),
        Mean("l_quantity", alias_name="avg_qty"),
        Mean("l_extendedprice", alias_name="avg_price"),
        Mean("l_discount", alias_name="avg_disc"),
        Count(alias_name="count_order"),
    )
    totals.sort(keys).write_parquet(output)


def tpch_03(_, output, source):
    day, facts = date(1995, 3, 15), ["o_orderdate", "o_shippriority"]
    builders = _table(source, "customer", col("c_mktsegment") == "BUILDING", ["c_custkey"])
    orders = _table(source, "orders", col("o_orderdate") < day, ["o_orderkey", "o_custkey", *facts])
    columns = ["l_orderkey", "l_extendedprice", "l_discount"]
    items = _table(source, "lineitem", col("l_shipdate") > day, columns)
    items = items.with_column("price", col("l_extendedprice") * (1 - col("l_discount")))
    open_orders = orders.join(builders, "inner", CORES, ("o_custkey",), ("c_custkey",))
    sales = items.join(open_orders, "inner", CORES, ("l_orderkey",), ("o_orderkey",))
    totals = sales.groupby(["l_orderkey", *facts], num_partitions=CORES)
    totals = totals.aggregate(Sum("price", alias_name="revenue"))
    totals.sort("revenue", descending=True).limit(10).write_parquet(output)


def tpch_06(_, output, source):
    year = (col("l_shipdate") >= date(1994, 1, 1)) & (col("l_shipdate") < date(1995, 1, 1))
    items = _table(source, "lineitem", year, ["l_quantity", "l_extendedprice", "l_discount"])
    discounted = (col("l_discount") > 0.045) & (col("l_discount") < 0.075)
    items = items.filter(expr=discounted & (col("l_quantity") < 24))
    revenue = items.with_column("lost", col("l_extendedprice") * col("l_discount")).sum("lost")
    Path(output).mkdir()
    pq.write_table(pa.table({"revenue": [revenue]}), f"{output}/part-0")


def exact_dedup(_, output, source):
    def first_of_each(documents):
        places = pc.index_in(pc.unique(documents["text"]), documents["text"])
        return documents.take(places)

    documents = ray.data.read_json(source).repartition(2 * CORES, keys=["text"])
    documents.map_batches(first_of_each, **WHOLE_BLOCKS).write_parquet(output)


def text_keys(_, output, source):
    accounts = ray.data.read_parquet(source).groupby("account", num_partitions=CORES)
    total, mean = Sum("amount", alias_name="total"), Mean("amount", alias_name="mean")
    accounts.aggregate(total, mean, Count(alias_name="payments")).write_parquet(output)


def wide_sort(_, output, source):
    ray.data.DataContext.get_current().execution_options.preserve_order = True
    ray.data.read_parquet(source).sort(["day", "reference"]).write_parquet(output)


def wordcount(_, output, source):
    def count(batch):
        counts = pc.value_counts(pc.list_flatten(pc.ascii_split_whitespace(batch["line"])))
        return pa.table(counts.flatten(), names=["word", "count"])

    # As CSV, because `read_text` makes a Python object of each line.
    reading = pyarrow.csv.ReadOptions(column_names=["line"], block_size=32 << 20)
    lines = ray.data.read_csv(source, file_extensions=None, read_options=reading)
    words = lines.map_batches(count, **WHOLE_BLOCKS).groupby("word", num_partitions=CORES)
    writing = {"include_header": False, "delimiter": "\t", "quoting_style": "none"}
    words.sum("count").write_csv(
        output, arrow_csv_args_fn=lambda: {"write_options": pyarrow.csv.WriteOptions(**writing)}
    )


def _table(source, name, condition, columns):
    def in_floats(rows):
        kinds = (pa.float64() if pa.types.is_decimal(kind) else kind for kind in rows.schema.types)
        return rows.cast(pa.schema(zip(rows.schema.names, kinds, strict=True)))

    rows = ray.data.read_parquet(f"{source}/{name}.parquet").filter(expr=condition)
    return rows.select_columns(columns).map_batches(in_floats, **WHOLE_BLOCKS)
