"""Random pipelines give DuckDB's rows, and the same types however they are tuned.

PODREDUCE_TEST_SEEDS=0:2000 runs a longer series.
"""

import os
import random
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from podreduce import Dataset, testing
from podreduce.model.quantity import GIB, KIB, MIB

SEEDS = range(*map(int, os.environ.get("PODREDUCE_TEST_SEEDS", "0:24").split(":")))
# Fractions are sums of powers of two, so that the order of a sum can't change it.
VALUES = {
    "int": ([pa.int16(), pa.int32(), pa.int64()], [-3, 0, 1, 1, 1, 2, 7, 40]),
    "float": ([pa.float32(), pa.float64()], [-1.5, 0.0, 1.0, 2.0, 7.25]),
    "decimal": (
        [pa.decimal128(9, 2), pa.decimal128(38, 2)],
        list(map(Decimal, ["1.00", "-0.25", "7.00", "40.50"])),
    ),
    "text": ([pa.string(), pa.large_string()], ["", "a", "A", "é", "b" * 40]),
    "date": ([pa.date32()], [date(1969, 12, 31), date(2026, 3, 1), date(2026, 3, 2)]),
}
NUMBERS = ("int", "float", "decimal")
CONDITIONS = {
    **dict.fromkeys(NUMBERS, ("{} > 0", "{} in (1, 7) or {} is null", "{} * 2 <> 2")),
    "text": ("{} like 'a%' or {} > 'b'", "length({}) < 5", "{} is not null"),
    "date": ("{} >= date '2026-01-01'", "{} is distinct from date '2026-03-01'"),
}
EXPRESSIONS = {
    "int": {"{} * 3 - 1": "int", "{} / 4": "float", "coalesce({}, 5) % 3": "int"},
    "float": {"{} * 2": "float", "floor({})::int": "int"},
    "decimal": {"{} * (1 - 0.5)": "decimal", "case when {} > 1 then {} * 3 else {} end": "decimal"},
    "text": {"upper({}) || 'x'": "text", "length({})": "int"},
    "date": {"year({})": "int", "strftime({}, '%m')": "text"},
}


@dataclass
class Both:
    ours: Dataset
    sql: str
    """The name of DuckDB's table with the same rows."""
    kinds: dict[str, str]
    """A rounded float is of the kind `inexact`, and no later operation reads it."""


class Builder:
    def __init__(self, seed, dataset):
        self.chance, self.dataset, self.names = random.Random(seed), dataset, 0
        self.duckdb = duckdb.connect(config={"threads": 1})

    def name(self):
        self.names += 1
        return f"c{self.names}"

    def both(self, ours, query, kinds):
        self.duckdb.execute(f"create table {(name := self.name())} as {query}")
        return Both(ours, name, kinds)

    def count(self, rows):
        return self.duckdb.sql(f"select count(*) from {rows.sql}").fetchall()[0][0]

    def columns(self, rows, most=2, kinds=VALUES):
        names = [name for name, kind in rows.kinds.items() if kind in kinds]
        return self.chance.sample(names, min(len(names), self.chance.randint(1, most)))

    def source(self, kinds=None):
        chance = self.chance
        kinds = kinds or {self.name(): kind for kind in VALUES}
        is_json = chance.random() < 0.3 and not {"decimal", "date"} & {*kinds.values()}
        count = chance.choice([30, 120] if is_json else [0, 1, 30, 120, 120])
        table = pa.table(
            {
                name: pa.array(
                    chance.choices([*VALUES[kind][1], None], k=count),
                    chance.choice(VALUES[kind][0]),
                )
                for name, kind in kinds.items()
            }
        )
        self.duckdb.register("given", table)
        # JSON leaves nulls out, and writes 1.0 as 1.
        objects = [
            {n: int(v) if v in (0, 1, 2) else v for n, v in row.items() if v is not None}
            for row in table.to_pylist()
        ]
        ours = self.dataset(objects).select(*kinds) if is_json else self.dataset(table)
        return self.both(ours, "from given", kinds)

    def pipeline(self, length):
        plain = {self.name(): kind for kind in ("int", "float", "text")}
        rows = self.source(self.chance.choice([None, plain]))
        operations = [self.where, self.select, self.aggregate, self.join, self.join, self.union]
        operations += [self.distinct, self.top, self.shuffle, self.python, self.reduce]
        for operation in self.chance.choices(operations, k=length):
            if self.columns(rows) and self.count(rows) < 2000:
                rows = operation(rows)
        return rows

    def where(self, rows):
        name = self.columns(rows)[0]
        sql = self.chance.choice(CONDITIONS[rows.kinds[name]]).replace("{}", name)
        return self.both(rows.ours.where(sql), f"from {rows.sql} where {sql}", rows.kinds)

    def select(self, rows):
        kept, computed, kinds = self.columns(rows, 4), {}, {}
        for name in self.columns(rows):
            sql, kind = self.chance.choice([*EXPRESSIONS[rows.kinds[name]].items()])
            computed[new := self.name()], kinds[new] = sql.replace("{}", name), kind
        terms = ", ".join([*kept, *(f"{sql} as {name}" for name, sql in computed.items())])
        kinds = {name: rows.kinds[name] for name in kept} | kinds
        return self.both(
            rows.ours.select(*kept, **computed), f"select {terms} from {rows.sql}", kinds
        )

    def aggregate(self, rows):
        by, choices = (
            self.columns(rows)[self.chance.random() < 0.3 :],
            [("count(*)",) * 2 + ("int",)],
        )
        for name in self.columns(rows, 3):
            kind = rows.kinds[name]
            own = [("min({})", "min({})", kind), ("count({})", "count({})", "int")]
            own += [
                ("arg_max({}, {})", "max({})", kind),
                ("count_distinct({})", "count(distinct {})", "int"),
            ]
            own += [("approx_count_distinct({})", "count(distinct {})", "int")]
            if kind in NUMBERS:
                own += [("sum({})", "sum({})", kind), ("sum({} * 2)", "sum({} * 2)", kind)]
                own += [("mean({})", "avg({})", "inexact"), ("stddev({})", "stddev({})", "inexact")]
                own += [("median({})", "median({}::double)", "float")]
                own += [("quantile({}, 0.9)", "quantile_cont({}::double, 0.9)", "inexact")]
            choices += [tuple(text.replace("{}", name) for text in each) for each in own]
        chosen = {self.name(): each for each in self.chance.choices(choices, k=3)}
        ours = rows.ours.aggregate(by, **{name: each[0] for name, each in chosen.items()})
        terms = ", ".join([*by, *(f"{each[1]} as {name}" for name, each in chosen.items())])
        kinds = {name: rows.kinds[name] for name in by} | {n: each[2] for n, each in chosen.items()}
        return self.both(
            ours, f"select {terms} from {rows.sql} group by {', '.join(by) or '()'}", kinds
        )

    def join(self, left):
        chance, on, kinds = self.chance, {}, {self.name(): "text"}
        for name in self.columns(left):
            on[name] = chance.choice([name, self.name()])
            kinds[on[name]] = (
                chance.choice(NUMBERS) if left.kinds[name] in NUMBERS else left.kinds[name]
            )
        right = self.source(kinds)
        right = chance.choice([self.where, self.distinct, lambda rows: rows])(right)
        how = chance.choice(["inner", "left", "right", "full", "semi", "anti"])
        terms, kinds = {name: f"l.{name}" for name in left.kinds}, dict(left.kinds)
        for name, kind in right.kinds.items() if how not in ("semi", "anti") else ():
            if name not in terms or how == "right":
                terms[name], kinds[name] = f"r.{name}", kind
            elif how == "full":
                terms[name], kinds[name] = (
                    f"coalesce(l.{name}, r.{name})",
                    widest(kinds[name], kind),
                )
        select = ", ".join(f"{sql} as {name}" for name, sql in terms.items())
        equal = " and ".join(f"l.{ours} = r.{theirs}" for ours, theirs in on.items())
        query = f"select {select} from {left.sql} l {how} join {right.sql} r on {equal}"
        return self.both(left.ours.join(right.ours, on, how), query, kinds)

    def union(self, rows):
        kinds = {self.name(): "int"} | {name: rows.kinds[name] for name in self.columns(rows, 3)}
        other = self.source(kinds)
        query = f"from {rows.sql} union all by name from {other.sql}"
        return self.both(rows.ours.union(other.ours), query, rows.kinds | kinds)

    def exact(self, rows):
        kinds = {name: kind for name, kind in rows.kinds.items() if kind in VALUES}
        ours = rows.ours if kinds == rows.kinds else rows.ours.select(*kinds)
        return self.both(ours, f"select {', '.join(kinds)} from {rows.sql}", kinds)

    def distinct(self, rows):
        rows = self.exact(rows)
        return self.both(rows.ours.distinct(), f"select distinct * from {rows.sql}", rows.kinds)

    def order(self, rows):
        """It leaves no ties but equal rows."""
        names = self.chance.sample([*rows.kinds], len(rows.kinds))
        return ", ".join(
            name + self.chance.choice(["", " desc", " DESC nulls first"]) for name in names
        )

    def top(self, rows):
        rows = self.exact(rows)
        order, by, n = self.order(rows), self.columns(rows)[1:], self.chance.choice([1, 3, 50])
        window = f"{'partition by ' + by[0] if by else ''} order by {order}"
        query = f"from {rows.sql} qualify row_number() over ({window}) <= {n}"
        return self.both(rows.ours.top(n, order, by), query, rows.kinds)

    def shuffle(self, rows):
        return Both(rows.ours.shuffle(), rows.sql, rows.kinds)

    def has_all_types(self, rows):
        """Python's results have only the columns and the types that their values show."""
        counts = self.duckdb.sql(f"select count(columns(*)) from {rows.sql}").fetchall()[0]
        return all(counts)

    def python(self, rows):
        name = self.columns(rows)[0]
        if self.chance.random() < 0.5:
            ours = rows.ours.filter(lambda row: row[name] is not None)
            return self.both(ours, f"from {rows.sql} where {name} is not null", rows.kinds)
        ours = rows.ours.map(lambda row: {n: v for n, v in row.items() if v is not None})
        return (
            Both(ours.select(*rows.kinds), rows.sql, rows.kinds)
            if self.has_all_types(rows)
            else rows
        )

    def reduce(self, rows):
        rows = self.exact(rows)
        order, by, rank = self.order(rows), self.columns(rows), self.name()
        ours = rows.ours.reduce(
            lambda _, own: ({**row, rank: number} for number, row in enumerate(own, 1)), by, order
        )
        window = f"row_number() over (partition by {', '.join(by)} order by {order})"
        ranked = self.both(
            ours, f"select *, {window} as {rank} from {rows.sql}", rows.kinds | {rank: "int"}
        )
        return ranked if self.has_all_types(rows) else rows


def widest(*kinds):
    return next(kind for kind in ("float", "decimal", kinds[0]) if kind in kinds)


def comparable(table, is_sorted):
    def plain(value):
        is_number = isinstance(value, int | float | Decimal)
        return repr(
            float(f"{value:.9g}") + 0.0
            if is_number and abs(value) > 1e-9
            else 0
            if is_number
            else value
        )

    rows = [tuple(map(plain, row.values())) for row in table.to_pylist()]
    return table.column_names, rows if is_sorted else sorted(rows)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_pipeline_gives_what_duckdb_does(seed, dataset, tune, without_queries):
    builder = Builder(seed, dataset)
    chance = builder.chance
    rows, order = builder.pipeline(chance.randint(2, 5)), None
    if chance.random() < 0.4 and builder.columns(rows):
        rows = builder.exact(rows)
        order = builder.order(rows)
    ours = rows.ours.sort(order) if order else rows.ours
    wanted = builder.duckdb.sql(f"from {rows.sql} {f'order by {order}' if order else ''}")

    whole = testing.collect(ours, slot_memory=GIB)
    tune(reducers=chance.choice([1, 3]), memory=chance.choice([24 * KIB, 96 * KIB, MIB]))
    if seed % 3:
        without_queries(by_plan=seed % 3 == 1)
    tuned = testing.collect(ours, split_size=chance.choice([1200, 4000]))

    wanted = comparable(wanted.to_arrow_table(), order)
    assert comparable(whole, order) == wanted
    assert comparable(tuned, order) == wanted
    assert tuned.schema == whole.schema
