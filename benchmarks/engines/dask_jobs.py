"""Dask's dataframes. Arrow reads the text, several times faster than pandas would.

pandas has no fast decimals, so the TPC-H queries compute in floats.
"""

from datetime import date
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dask.distributed import Client

from . import CORES


def start():
    return Client(threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0)


def tpch_01(_, output, source):
    items = _table(source, "lineitem", ("l_shipdate", "<=", date(1998, 9, 2)))
    items = _in_floats(items, "l_quantity", "l_extendedprice", "l_discount", "l_tax")
    items["price"] = items.l_extendedprice * (1 - items.l_discount)
    items["charge"] = items.price * (1 + items.l_tax)
    totals = items.groupby(["l_returnflag", "l_linestatus"]).agg(
        sum_qty=("l_quantity", "sum"),
        sum_base_price=("l_extendedprice", "sum"),
        sum_disc_price=("price", "sum"),
        sum_charge=("charge", "sum"),
        avg_qty=("l_quantity", "mean"),
        avg_price=("l_extendedprice", "mean"),
        avg_disc=("l_discount", "mean"),
        count_order=("l_quantity", "count"),
    )
    _save_small(totals.compute().sort_index().reset_index(), output)


def tpch_03(_, output, source):
    day = date(1995, 3, 15)
    builders = _table(source, "customer", ("c_mktsegment", "==", "BUILDING"))
    orders = _table(source, "orders", ("o_orderdate", "<", day))
    items = _table(source, "lineitem", ("l_shipdate", ">", day))
    items = _in_floats(items, "l_extendedprice", "l_discount")
    items["revenue"] = items.l_extendedprice * (1 - items.l_discount)
    open_orders = orders.merge(builders, left_on="o_custkey", right_on="c_custkey")
    sales = items.merge(open_orders, left_on="l_orderkey", right_on="o_orderkey")
    totals = sales.groupby(["l_orderkey", "o_orderdate", "o_shippriority"]).revenue.sum()
    _save_small(totals.nlargest(10).compute().reset_index(), output)


def tpch_06(_, output, source):
    year = ("l_shipdate", ">=", date(1994, 1, 1)), ("l_shipdate", "<", date(1995, 1, 1))
    items = _table(source, "lineitem", *year)
    items = _in_floats(items, "l_quantity", "l_extendedprice", "l_discount")
    items = items[items.l_discount.between(0.045, 0.075) & (items.l_quantity < 24)]
    revenue = (items.l_extendedprice * items.l_discount).sum().compute()
    _save_small(pd.DataFrame({"revenue": [revenue]}), output)


def exact_dedup(_, output, source):
    documents = _read(source, lambda file: pd.read_json(file, lines=True, engine="pyarrow"))
    documents.drop_duplicates("text", split_out=2 * CORES).to_parquet(output, write_index=False)


def text_keys(_, output, source):
    accounts = dd.read_parquet(source).groupby("account").amount
    totals = accounts.agg(["sum", "count"], split_out=2 * CORES).reset_index()
    totals = totals.rename(columns={"sum": "total", "count": "payments"})
    totals.assign(mean=totals.total / totals.payments).to_parquet(output, write_index=False)


def wide_sort(_, output, source):
    # After `dd.read_parquet`, Dask can sort each part only by itself, which is wrong.
    files = sorted(Path(source).iterdir())
    sales = dd.from_map(lambda file: pd.read_parquet(file, dtype_backend="pyarrow"), files)
    sales.sort_values(["day", "reference"]).to_parquet(output, write_index=False)


def wordcount(_, output, source):
    def count(lines):
        counts = pc.value_counts(pc.list_flatten(pc.ascii_split_whitespace(pa.array(lines.line))))
        return pa.table(counts.flatten(), names=["word", "count"]).to_pandas()

    lines = _read(source, lambda file: pd.read_csv(file, engine="pyarrow", names=["line"]))
    counts = lines.map_partitions(count, meta={"word": str, "count": int}).groupby("word").sum()
    counts.to_csv(f"{output}/part-*", sep="\t", header=False)


def _table(source, name, *filters):
    path = f"{source}/{name}.parquet"
    return dd.read_parquet(path, filters=[*filters], dtype_backend="pyarrow", blocksize="128MiB")


def _in_floats(frame, *columns):
    return frame.astype(dict.fromkeys(columns, "double[pyarrow]"))


def _read(folder, read):
    files = sorted(Path(folder).iterdir())
    with pa.input_stream(files[0]) as stream:
        start = stream.read(1 << 16).rpartition(b"\n")[0]
    return dd.from_map(read, files, meta=read(pa.BufferReader(start)).iloc[:0])


def _save_small(frame, output):
    Path(output).mkdir()
    frame.to_parquet(f"{output}/part-0", index=False)
