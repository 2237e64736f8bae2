"""Classic jobs that nothing was tuned for. Each differs from a plain one in a single respect."""

from collections.abc import Iterator
from textwrap import dedent
from typing import Any, NamedTuple

from benchmarks.data import Dataset
from benchmarks.wide_data import CLICKS_AS
from benchmarks.workloads import Spec

CODECS = ("gzip", "bzip2", "zstd", "lz4", "xz")
MAP_ONLY = [{"reducers": 0}]
ALL, ONE, USERS = "from events", "select 1", "select distinct n from events"
LINES = "select distinct n, time, page from events"
REASONS = {
    **dict.fromkeys(("in-bzip2", "out-bzip2", "in-xz", "out-xz"), "The codec"),
    "in-jsonl-batch": "Each line is parsed to a dict, so that no type is guessed",
    "in-sequencefile-batch": "Records are cut in Python",
    "1000-reducers": "Each task has a fixed cost, and writes a file",
    "mrjob": "Its own JSON protocols, in a child process",
}

# Expressions over one click. `n` is the user's number, so each kind of key makes the same groups.
KEYS = {
    "str": "user",
    "int": "n",
    "huge-int": "n << 70",
    "float": "n / 4",
    "bytes": "user.encode()",
    "accented": "'é' + user",
    "tuple": "(user, n)",
    "nested-tuple": "(n % 7, (user, n))",
    "list": "[n % 7, n]",
    "date": "date.fromordinal(n + 1)",
    "datetime": "datetime.fromtimestamp(n)",
    "decimal": "Decimal(n)",
    "mixed": "n if n % 2 else user",
    "some-none": "n if n % 100 else None",
    "long-prefix": "'https://example.com/' + 'a/' * 40 + user",
    "hot": "user if n % 10 == 0 else 'hot'",
    "distinct": "line",
}
KEY_RESULTS = {
    "some-none": "select distinct if(n % 100 > 0, n, null) from events",
    "hot": "select distinct if(n % 10 = 0, n, null) from events",
    "distinct": LINES,
}
VALUES = {
    "none": "None",
    "float": "n / 3",
    "str": "page",
    "bytes": "page.encode()",
    "tuple": "(n, page)",
    "list": "[n, n, n]",
    "dict": "{'n': n, 'page': page}",
    "set": "{n}",
    "datetime": "datetime.fromtimestamp(n)",
    "decimal": "Decimal(n)",
    "object": "Click(n, page)",
    "mixed": "n if n % 2 else page",
}
# Keys for an aggregate, over a batch of clicks. Only close integers are grouped by direct address.
SUMS = {
    "str": "clicks['user']",
    "close-int": "n",
    "far-int": "pc.multiply(n, 1_000_003)",
    "pair": "pc.make_struct(clicks['user'], pc.bit_wise_and(n, 7))",
}
FROM_PARQUET: dict[str, Any] = {"form": "parquet", "inputs": [{"format": "parquet"}]}
COUNT_IN_PYTHON = """
    def mapper(position, record):
        yield "records", 1

    def reducer(_, ones):
        yield "records", sum(ones)

    combiner = reducer
"""
COUNT_IN_BATCHES = """
    import podreduce

    @podreduce.batch
    def mapper(batch):
        return {"key": ["records"], "value": [len(batch)]}

    reducer = podreduce.aggregate("sum")
"""
SPLIT_IN_PYTHON = """
    def mapper(offset, line):
        user, time, page = line.split("\\t")
        yield user, (int(time), page)
"""
REGROUP = """
    def regroup(key, count):
        yield key, count + 1
"""


class Case(NamedTuple):
    name: str
    datasets: tuple[Dataset, ...]
    spec: Spec
    neighbour: str
    """The nearest plain case, which comes before it. A plain case may have none."""
    result: str
    """A query on `events` that gives as many rows as the job writes."""
    reason: str = ""
    """Why it is much slower than its neighbour."""

    @property
    def is_pipeline(self) -> bool:
        return "pipeline" in self.spec


def cases() -> Iterator[Case]:
    yield from _reading()
    yield from _writing()
    for kind, key in KEYS.items():
        result = KEY_RESULTS.get(kind, USERS)
        yield _case(f"key-{kind}", "" if kind == "str" else "key-str", result, _group(key=key))
    for kind, value in VALUES.items():
        yield _case(f"value-{kind}", "key-str", USERS, _group(value=value))
    for kind, key in SUMS.items():
        near = "" if kind == "str" else "sum-by-str"
        yield _case(f"sum-by-{kind}", near, USERS, _sum_by(key), **FROM_PARQUET)
    yield from _shapes()


def _case(name: str, near: str, result: str, code: str = "", form: str = "text", **spec) -> Case:
    spec |= {"code": dedent(code)} if code else {}
    return Case(name, (CLICKS_AS[form],), spec, near, result, REASONS.get(name, ""))


def _group(key: str = "user", value: str = "n") -> str:
    return f"""
    from dataclasses import dataclass
    from datetime import date, datetime
    from decimal import Decimal

    @dataclass
    class Click:
        n: int
        page: str

    def mapper(offset, line):
        user, time, page = line.split("\\t")
        n = int(user[4:])
        yield {key}, {value}

    def reducer(key, values):
        yield str(key), sum(1 for _ in values)
    """


def _sum_by(key: str) -> str:
    return f"""
    import pyarrow.compute as pc
    import podreduce

    @podreduce.batch
    def mapper(clicks):
        n = pc.binary_slice(clicks["user"].cast("binary"), 4, 99).cast("int64")
        return {{"key": {key}, "value": clicks["time"]}}

    reducer = podreduce.aggregate("sum")
    """


def _reading() -> Iterator[Case]:
    tables = {
        "text": {},
        "csv": {"format": "csv"},
        "quoted-csv": {"format": "csv"},
        "jsonl": {"format": "jsonl"},
        "parquet": {"format": "parquet"},
        "sequencefile": {"format": "sequencefile"},
    }
    for form, source in tables.items():
        for style, code in {"record": COUNT_IN_PYTHON, "batch": COUNT_IN_BATCHES}.items():
            near = "" if form == "text" else f"in-text-{style}"
            yield _case(f"in-{form}-{style}", near, ONE, code, form, inputs=[source])
    for form in (*CODECS, "small-files", "utf-16"):
        source = {"encoding": form} if form == "utf-16" else {}
        yield _case(f"in-{form}", "in-text-batch", ONE, COUNT_IN_BATCHES, form, inputs=[source])
    yield _case("in-small-files-record", "in-text-record", ONE, COUNT_IN_PYTHON, "small-files")
    whole = [{"format": "wholefile"}]
    yield _case("in-wholefile", "in-small-files", ONE, COUNT_IN_PYTHON, "small-files", inputs=whole)


def _writing() -> Iterator[Case]:
    copying = {"steps": MAP_ONLY, **FROM_PARQUET}
    for form in ("text", "csv", "jsonl", "parquet"):
        named = {"columns": ["user", "time", "page"]} if form != "text" else {}
        near = [f"out-text-{style}" if named else "" for style in ("record", "batch")]
        output = {"format": form}
        yield _case(f"out-{form}-record", near[0], ALL, SPLIT_IN_PYTHON, output=output | named)
        yield _case(f"out-{form}-batch", near[1], ALL, output=output, **copying)
    for codec in CODECS:
        yield _case(f"out-{codec}", "out-text-batch", ALL, output={"compression": codec}, **copying)


def _shapes() -> Iterator[Case]:
    by_time, long = _group(key="(user, int(time))"), _group(KEYS["long-prefix"])
    yield _case("secondary-sort", "key-tuple", USERS, by_time, steps=[{"groupFields": 1}])
    yield _case("sort-long-prefix", "key-long-prefix", USERS, long, steps=[{"totalOrder": True}])
    yield _case("1000-reducers", "key-str", USERS, _group(), steps=[{"reducers": 1000}])
    first = {"mapper": {"function": "mapper"}, "reducer": {"function": "reducer"}}
    later = {"mapper": {"function": "regroup"}, "reducer": {"aggregate": "sum"}}
    code = _group(key="line") + REGROUP
    yield _case("three-steps", "key-distinct", LINES, code, steps=[first, later, later])
    cat = {"command": "cat"}
    yield _case("commands-cat", "key-str", ALL, steps=[{"mapper": cat, "reducer": cat}])
    counting = {"mapper": {"command": "cut -f1"}, "reducer": {"command": "uniq -c"}}
    yield _case("commands-count", "commands-cat", USERS, steps=[counting])
    yield _case("mrjob", "key-str", USERS)
