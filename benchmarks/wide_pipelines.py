"""Pipelines that nothing was tuned for: every operation, column type, format and source."""

from collections.abc import Iterator, Sequence

from benchmarks.wide_cases import ALL, ONE, USERS, Case
from benchmarks.wide_data import EVENTS, EVENTS_AS, NESTED, TYPED, TYPES, USER_TABLE

PRELUDE = """
from functools import reduce

import podreduce
import pyarrow.parquet
from podreduce import read

class Files(podreduce.Source):
    def read(self, file):
        return pyarrow.parquet.ParquetFile(self.open(file)).iter_batches()

class Dicts(Files):
    def read(self, file):
        return (row for batch in super().read(file) for row in batch.to_pylist())

class Nowhere(podreduce.Sink):
    def write(self, name, batches):
        return sum(map(len, batches))

    def commit(self, commit_id, parts):
        pass

async def later(row):
    return row

def first(key, rows):
    yield next(iter(rows))
"""
USER = "events.aggregate(by='user', result="
JOINED = "from events join (select distinct n from events) using (n)"
FOLDS = ("count(*)", "min(page)", "mean(amount)", "stddev(amount)", "any_value(page)")
OTHER_MEASURES = (
    *("arg_max(page, time)", "count_distinct(page)", "approx_count_distinct(page)"),
    *("median(amount)", "quantile(amount, 0.95)", "list(page)"),
)
# Each is the pipeline, its neighbour, and a query that gives as many rows as it does.
OPERATIONS = {
    "select": ("events.select('*', twice='amount * 2')", "", ALL),
    "where": ("events.where('n % 3 > 0')", "select", f"{ALL} where n % 3 > 0"),
    "regexp": ("events.select('*', p=\"regexp_extract(page, '\\\\d+')\")", "select", ALL),
    "union": ("events.union(events.select('user', 'n'))", "select", f"{ALL} union all {ALL}"),
    "long-chain": (
        "reduce(lambda d, _: d.select('*', n='n + 1'), range(30), events)",
        "select",
        ALL,
    ),
    "long-list": (f"events.where('n not in {(*range(-1000, 0),)}')", "where", ALL),
    "map-batches": ("events.map_batches(lambda batch: batch)", "select", ALL),
    "map-sized-batches": ("events.map_batches(lambda batch: batch, 1000)", "map-batches", ALL),
    "map": ("events.map(lambda row: row)", "", ALL),
    "filter": ("events.filter(lambda row: row['n'] % 3)", "map", f"{ALL} where n % 3 > 0"),
    "flat-map": ("events.flat_map(lambda row: [row])", "map", ALL),
    "map-async": ("events.map(later, concurrency=16)", "map", ALL),
    "map-ragged": ("events.map(lambda row: {f\"c{row['n'] % 5}\": 1, **row})", "map", ALL),
    "map-then-sql": ("events.map(lambda row: row).where('n >= 0')", "map", ALL),
    "reduce": ("events.reduce(first, 'user')", "map", USERS),
    "reduce-ordered": ("events.reduce(first, 'user', 'time desc')", "reduce", USERS),
    "aggregate": (f"{USER}'sum(amount)')", "", USERS),
    **{m.partition("(")[0]: (f"{USER}{m!r})", "aggregate", USERS) for m in FOLDS},
    "aggregate-all": ("events.aggregate(total='sum(amount)')", "aggregate", ONE),
    "aggregate-unique": ("events.aggregate(by='id', total='sum(amount)')", "aggregate", ALL),
    "sort": ("events.sort('time')", "", ALL),
    **{m.partition("(")[0]: (f"{USER}{m!r})", "sort", USERS) for m in OTHER_MEASURES},
    "median-all": ("events.aggregate(middle='median(amount)')", "median", ONE),
    "ten-steps": (
        "reduce(lambda d, n: d.top(9, 'id').named(str(n)), range(10), events)",
        "sort",
        f"{ALL} limit 9",
    ),
    "sort-by-three": ("events.sort('page desc, user, amount desc')", "sort", ALL),
    "sort-sorted": ("events.sort('id')", "sort", ALL),
    "sort-few-keys": ("events.sort('n % 2')", "sort", ALL),
    "shuffle": ("events.shuffle()", "sort", ALL),
    "distinct": ("events.distinct()", "sort", ALL),
    "distinct-by": ("events.distinct('user')", "distinct", USERS),
    "top": ("events.top(10, 'amount desc')", "sort", f"{ALL} limit 10"),
    "top-many": ("events.top(50_000, 'amount desc')", "sort", f"{ALL} limit 50000"),
    "top-by": ("events.top(1, 'amount desc', by='user')", "sort", USERS),
    "join": ("events.join(users, 'n')", "", JOINED),
    **{
        f"join-{how}": (f"events.join(users, 'n', {how!r})", "join", result)
        for how, result in {"left": ALL, "semi": ALL, "anti": f"{ALL} limit 0"}.items()
    },
    "join-right": ("users.join(events, 'n', 'right')", "join", ALL),
    "join-self": ("events.join(events, 'id', suffix='_too')", "sort", ALL),
    "join-full": ("events.join(events, 'id', 'full', suffix='_too')", "join-self", ALL),
    "join-hot-key": ("events.select('id', 'page', n='n // 9999999').join(users, 'n')", "join", ALL),
}
REASONS = {
    "op-map-async": "Each row is an asyncio task",
    "op-long-chain": "Thirty operations",
    "op-ten-steps": "Ten steps",
    **dict.fromkeys(("read-wide", "read-wide-sort"), "Each column has a fixed cost in each batch"),
    "read-avro": "fastavro makes a dict of each record",
    "write-avro": "fastavro takes a dict for each record",
    "read-jsonl": "Each line is parsed to a dict, so that no type is guessed",
}


def cases() -> Iterator[Case]:
    for name, (rows, neighbour, result) in OPERATIONS.items():
        yield _case(f"op-{name}", rows, neighbour and f"op-{neighbour}", result)
    yield from _formats()
    yield from _types()


def code_of(case: Case, inputs: Sequence[object], output: object) -> str:
    path, *others = map(str, inputs)
    names = f"path = {path!r}\nothers = {others!r}\noutput = {str(output)!r}\n"
    return f"{PRELUDE}\n{names}{case.spec['pipeline']}"


def _case(
    name: str,
    rows: str,
    neighbour: str,
    result=ALL,
    dataset=EVENTS,
    read="",
    write="parquet",
    **fields,
) -> Case:
    """`read` and `write` are the arguments that follow the path. `write` may be only a format."""
    write = write if "=" in write else f"format={write!r}"
    lines = [
        f"events = read(path, {read})",
        "users = read(others[0])" if "users" in rows else "",
        f"rows = {rows}",
        f"job = podreduce.Job(rows.write(output, {write}), **{fields})",
    ]
    datasets = (dataset, USER_TABLE) if "users" in rows else (dataset,)
    spec = {"pipeline": "\n".join(lines), "fields": fields}
    return Case(name, datasets, spec, neighbour, result, REASONS.get(name, ""))


def _formats() -> Iterator[Case]:
    names = ["id", "user", "n", "time", "page", "amount"]
    typed = "types={'id': 'int', 'n': 'int', 'time': 'int', 'amount': 'float'}"
    readers = {
        "parquet": ("", ""),
        "csv": (typed, "parquet"),
        "jsonl": ("", "csv"),
        "hivetext": (f"'hivetext', names={names}, {typed}", "csv"),
        "avro": ("", "jsonl"),
        **dict.fromkeys(("orc", "delta", "iceberg", "partitioned"), ("", "parquet")),
        **dict.fromkeys(("small-groups", "small-parquet", "evolved"), ("", "parquet")),
        "small-csv": (typed, "csv"),
        "multiline-csv": (typed, "csv"),
        "latin-csv": (f"encoding='cp1252', {typed}", "csv"),
        "ragged-jsonl": ("", "jsonl"),
    }
    for form, (read, near) in readers.items():
        yield _case(f"read-{form}", "events", near and f"read-{near}", ALL, EVENTS_AS[form], read)
    dirty, clean = EVENTS_AS["dirty-csv"], f"{ALL} where id % 1000 > 0"
    yield _case("read-dirty-csv", "events", "read-csv", clean, dirty, typed, maxBadRecords=10**6)
    hundredth = f"{ALL} where id % 100 = 0"
    for name, rows in {"": "events", "-sort": "events.sort('time0')"}.items():
        yield _case(f"read-wide{name}", rows, "op-sort", hundredth, EVENTS_AS["wide"])
    yield _case("read-source", "events", "read-parquet", read="reader=Files")
    yield _case("read-source-dicts", "events", "op-map", read="reader=Dicts")

    yield _case("write-parquet", "events", "")
    writers = {
        **{form: (form, "parquet") for form in ("orc", "delta", "iceberg", "csv")},
        **{form: (form, "csv") for form in ("text", "jsonl")},
        "avro": ("avro", "jsonl"),
        "hivetext": (f"format='hivetext', columns={names}", "csv"),
        "sized": ("format='parquet', file_size='1Mi'", "parquet"),
        "sink": ("sink=Nowhere", "parquet"),
    }
    for form, (write, near) in writers.items():
        yield _case(f"write-{form}", "events", f"write-{near}", write=write)
    by_part = "format='parquet', partition_by='part'"
    yield _case("write-partitioned", "events.select('*', part='n % 100')", "op-sort", write=by_part)


def _types() -> Iterator[Case]:
    """Each type as a key, through Python and into JSON. A column has one value for each user."""
    uses = {
        "group": ("events.aggregate(by='{}', rows='count(*)')", USERS, "parquet"),
        "sort": ("events.select('id', '{0}').sort('\"{0}\" desc')", ALL, "parquet"),
        "python": ("events.select('id', '{}').map(lambda row: row)", ALL, "parquet"),
        "json": ("events.select('id', '{}')", ALL, "jsonl"),
    }
    for use, (rows, result, write) in uses.items():
        for kind in TYPES if use in ("python", "json") else [t for t in TYPES if t not in NESTED]:
            neighbour = "" if kind == "text" else f"type-{use}-text"
            name = f"type-{use}-{kind}"
            yield _case(name, rows.format(kind), neighbour, result, TYPED, write=write)
