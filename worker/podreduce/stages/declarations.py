"""How a job's code declares its steps. The spec's steps are turned into the same objects."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

from podreduce.model.spec.steps import MAX_REDUCERS, MAX_REPEATS, SHUFFLE_SETTINGS
from podreduce.model.spec.streaming import StreamingSpec
from podreduce.sql.text import split_at_commas
from podreduce.stages.operations import Chain, TableReducer

Role = Literal["mapper", "combiner", "reducer"]

AGGREGATE_FUNCTIONS = (
    *("sum", "count", "min", "max", "mean", "count_distinct", "approx_count_distinct"),
    *("median", "quantile", "stddev", "any_value", "arg_min", "arg_max", "list"),
)
_SECOND_ARGUMENTS = {"quantile": "0.95", "arg_min": "y", "arg_max": "y"}
"""Examples, for the functions that take two."""

_MEASURE = re.compile(
    r"""\s* (?P<function>\w+) (?: \s*\( \s* (?P<argument>.*?) \s* \) )?
    (?: \s+ as \s+ (?P<name>"[^"]+"|\w+) )? \s*""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_COLUMN = re.compile(
    r"""(?: (?P<reading>number|text) \s*\(\s* )? (?P<column> "[^"]*" | \*? | [^\s()"'*/+|<>=:%]+ )
    (?(reading)\s*\))""",
    re.VERBOSE | re.IGNORECASE,
)
_SQL_COLUMN = re.compile(r'"[^"]*"|\*?|(?!\d)\w+')
"""In a table's aggregate, `a-b` and `1` are expressions. In a classic one they are names."""


class Measure(NamedTuple):
    """One result of an aggregate, such as `sum(amount) as total`."""

    name: str
    function: str
    column: str | None
    """None for the mapper's whole value. For `count`, it is every record."""
    reading: str | None
    """`number` or `text`, when the job says how text is to be taken."""
    expression: str | None = None
    """SQL, in place of a column."""
    order: str | None = None
    """The SQL whose least or greatest value picks the row, for `arg_min` and `arg_max`."""
    fraction: float = 0.5
    """For a quantile."""

    @property
    def counts_records(self) -> bool:
        return self.function == "count" and self.column is None and not self.expression


@dataclass(frozen=True)
class Aggregate:
    measures: tuple[Measure, ...]
    by: tuple[str, ...]
    of_table: bool = False
    """It takes rows that have no key, so without `by` it gives one row."""

    @property
    def has_expression(self) -> bool:
        return any(measure.expression or measure.order for measure in self.measures)

    @property
    def gives_pairs(self) -> bool:
        names = [measure.name for measure in self.measures]
        return not (self.by or self.of_table) and names == ["value"]

    @property
    def is_combiner(self) -> bool:
        """Whether its results can stand in for the values that they came from."""
        return self in map(aggregate, ("sum", "min", "max"))


@dataclass(frozen=True)
class Command:
    """A program to run as a mapper, combiner or reducer, as in Hadoop Streaming."""

    line: str
    """The command line, such as `"grep -v DEBUG"`. It is not run through a shell."""
    args: tuple[str, ...] = ()
    """More arguments, passed exactly as they are."""


def aggregate(*measures: str, by: str | Sequence[str] = (), **named: str) -> Aggregate:
    """Returns a built-in reducer that computes sums, counts, medians and other measures.

    `aggregate("sum")` adds up each key's values.
    `aggregate(total="sum(amount)", orders="count(*)", by="country")` works on columns, and
    `aggregate(revenue="sum(price * (1 - discount))", by="country")` on SQL expressions of them.
    """
    columns = (by,) if isinstance(by, str) else tuple(by)
    texts = [*measures, *(f'{text} as "{name}"' for name, text in named.items())]
    parsed = list(map(_parse_measure, split_at_commas(", ".join(texts)) or texts))
    if len(parsed) == 1 and parsed[0].name == parsed[0].function and not (columns or named):
        parsed = [parsed[0]._replace(name="value")]
    return _with_distinct_names(Aggregate(tuple(parsed), columns))


def table_aggregate(by: Sequence[str], measures: Mapping[str, str]) -> Aggregate:
    """A pipeline's aggregate, from each measure's name and text. Raises ValueError."""
    if not (by or measures):
        raise ValueError('an aggregate needs `by` or a measure, such as rows="count(*)"')
    parsed = [_parse_measure(text, name, of_table=True) for name, text in measures.items()]
    return _with_distinct_names(Aggregate(tuple(parsed), tuple(by), of_table=True))


def _with_distinct_names(declared: Aggregate) -> Aggregate:
    keys = declared.by or ([] if declared.of_table else ["key"])
    names = [*keys, *(measure.name for measure in declared.measures)]
    if len(set(names)) < len(names):
        raise ValueError(f"an aggregate's columns need different names, but they are {names}")
    return declared


def _parse_measure(text: str, name: str = "", of_table: bool = False) -> Measure:
    match, shown = _MEASURE.fullmatch(text), repr(text.strip())
    if not match or (function := match["function"].lower()) not in AGGREGATE_FUNCTIONS:
        raise ValueError(
            f"{shown} is not an aggregate such as sum(amount). "
            f"There are {', '.join(AGGREGATE_FUNCTIONS)}. Use select to compute with the result"
        )
    arguments = [each.strip() for each in split_at_commas(match["argument"] or "")]
    if not arguments:
        raise ValueError(f"{shown} is more than one aggregate. Name each, and then use select")
    argument, more = arguments[0], _second_argument(shown, function, arguments[1:])
    name, plain = name or (match["name"] or "").strip('"'), _COLUMN.fullmatch(argument)
    if plain and (not of_table or _SQL_COLUMN.fullmatch(plain["column"])):
        column = None if plain["column"] in ("", "*") else plain["column"].strip('"')
        if of_table and not column and function != "count":
            raise ValueError(f"{shown} needs a column, as in {function}(amount)")
        name = name or (f"{function}_{column}" if column else function)
        return Measure(name, function, column, (plain["reading"] or "").lower() or None, **more)
    if argument.lower().startswith("distinct "):
        raise ValueError(f"{shown} can't have `distinct`. Use count_distinct(column)")
    if not name:
        raise ValueError(
            f"{shown} needs a name, as in sum(price * quantity) as total. A column's "
            'name that has spaces or symbols goes in double quotes: sum("unit price")'
        )
    return Measure(name, function, None, None, argument, **more)


def _second_argument(shown: str, function: str, rest: list[str]) -> dict[str, Any]:
    example = _SECOND_ARGUMENTS.get(function)
    if len(rest) != bool(example):
        raise ValueError(f"{shown} should be like {function}(x{f', {example}' if example else ''})")
    if function != "quantile":
        return {"order": rest[0]} if rest else {}
    if not re.fullmatch(r"0?\.\d+|0|1(\.0*)?", rest[0]):
        raise ValueError(f"{shown} needs a number from 0 to 1, as in quantile(x, 0.95)")
    return {"fraction": float(rest[0])}


Declared = Callable[..., Any] | Aggregate | Command | Chain | TableReducer
"""What can stand as a mapper, combiner or reducer. A callable is a function or a class."""


@dataclass(frozen=True)
class Step:
    """One map, shuffle and reduce. List several as `steps = [podreduce.Step(...), ...]`."""

    mapper: Declared | None = None
    """A function, class or `Command` that turns each record into any number of pairs."""
    reducer: Declared | None = None
    """A function, class, `Command` or `aggregate` that gets each key with its values."""
    _: KW_ONLY
    combiner: Declared | None = None
    """Like a reducer, but runs zero or more times on map output, to shrink the shuffle."""
    reducers: int | None = None
    """The number of reduce tasks. 0 is map-only. By default it depends on the input's size."""
    partitioner: Callable[[Any, int], int] | None = None
    """Takes a key and the number of reducers, and returns a reducer's index."""
    total_order: bool = False
    """Sorts by key across all parts."""
    group_fields: int | None = None
    """Secondary sort: groups tuple keys by this many leading fields, and sorts by the rest."""
    repeat: int = 1
    """The maximum number of runs. Each run reads the previous run's output."""
    while_counter: str | None = None
    """Stops repeating after a run that leaves this counter at zero."""
    must_converge: bool = False
    """Fails the job if that counter is still above zero after the last run."""
    streaming: StreamingSpec | None = None
    """Hadoop Streaming's settings for commands, as in a manifest's `steps[].streaming`."""

    @property
    def has_byte_keys(self) -> bool:
        """Its records are bytes, shuffled as in Hadoop. For a Python reducer they are decoded."""
        if self.reducer is not None:
            return isinstance(self.reducer, Command)
        return bool(self.streaming or Command in (type(self.mapper), type(self.combiner)))

    @property
    def command_options(self) -> StreamingSpec:
        return self.streaming or StreamingSpec()

    @property
    def shuffles(self) -> bool:
        if self.reducers is not None:
            return self.reducers > 0
        return bool(self.reducer or self.total_order)

    def contradiction(self) -> str | None:
        """What is wrong with the step's settings, if anything."""
        for name, least, most in (
            ("reducers", 0, MAX_REDUCERS),
            ("group_fields", 1, 32),
            ("repeat", 1, MAX_REPEATS),
        ):
            number = getattr(self, name)
            if number is not None and not (type(number) is int and least <= number <= most):
                return f"{name} must be a whole number from {least} to {most}, not {number!r}"
        for name in SHUFFLE_SETTINGS:
            if getattr(self, name) and not self.shuffles:
                why = "reducers is 0" if self.reducers == 0 else "it has no reducer"
                return f"it is map-only, because {why}, so its {name} would never be used"
        if self.partitioner and self.total_order:
            return "total order chooses the reducers itself, so it can't have a partitioner"
        if self.while_counter and self.repeat == 1:
            return "it has a while counter, so its repeat maximum must be 2 or more"
        if self.must_converge and not self.while_counter:
            return "it must converge, so it needs a while counter"
        if isinstance(self.reducer, Aggregate) and self.group_fields:
            return "an aggregate doesn't depend on the values' order, so it has no secondary sort"
        return self._command_contradiction()

    def _command_contradiction(self) -> str | None:
        if self.combiner and isinstance(self.combiner, Command) != self.has_byte_keys:
            return "its combiner and reducer must both be commands, or both be Python"
        if self.has_byte_keys and (self.partitioner or self.group_fields):
            return "its keys come from a command, so use streaming.partitionBy and sortBy instead"
        options = self.streaming
        if options is None or (options.partition_by is None and options.sort_by is None):
            return None
        if not self.has_byte_keys:
            return "streaming.partitionBy and sortBy are not for a Python reducer or an aggregate"
        if self.total_order and options.partition_by is not None:
            return "total order chooses the reducers itself, so it can't have partitionBy"
        return None
