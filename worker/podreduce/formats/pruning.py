"""Decides from statistics whether any row of a folder, file, row group or stripe can match.

The filter is rewritten as a query over the statistics, with one row for each part. DuckDB runs it,
so literals, casts and time zones mean just what they mean when the filter is applied to the rows.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa

from podreduce.records.arrays import is_text
from podreduce.sql.engine import QueryError, quoted, shared_engine
from podreduce.sql.expressions import columns_in, nodes_in, parse_tree, sql_of

Node = dict[str, Any]

_OPERATORS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": "<>",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
}
_NEGATED = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_ORDERED_ALIKE = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_timestamp,
    is_text,
)
"""Widening within one of these keeps the values' order."""


class Bounds(NamedTuple):
    """What is known of one column in one part. The bounds need not be values that occur."""

    low: Any = None
    """A Python value or an Arrow scalar. None is unknown."""
    high: Any = None
    has_nulls: bool = True
    has_values: bool = True
    has_nans: bool = True
    """Writers leave NaN out of their bounds, but in SQL it is the largest float."""
    is_exact: bool = False


Statistics = list[tuple[range, Mapping[str, Bounds]]]
"""For each row group or stripe of a file: the bytes whose piece owns it, and its bounds."""


def exactly(value: Any) -> Bounds:
    """Every row has this value, as in a partition. Then any expression over it can be decided."""
    is_null = value is None or (isinstance(value, pa.Scalar) and not value.is_valid)
    return Bounds(value, value, is_null, not is_null, is_exact=True)


def may_match(where: str, schema: pa.Schema, parts: Sequence[Mapping[str, Bounds]]) -> list[bool]:
    """False for each part in which no row can match. A column that is not described is unknown."""
    used = {name.lower() for name in columns_in(where)}
    fields = [f for f in schema if f.name.lower() in used and not f.type.num_fields]
    if not (parts and fields):
        return [True] * len(parts)
    columns: dict[str, pa.Array] = {}
    for field in fields:
        columns |= _described(field, [part.get(field.name, Bounds()) for part in parts])
    try:
        query = f"select {_test(where, pa.schema(fields))} from parts"
        answers: list[bool] = shared_engine().query(query, parts=pa.table(columns))[0].to_pylist()
    except QueryError:  # If the filter is at fault, applying it to the rows will say so.
        return [True] * len(parts)
    return answers


def _described(field: pa.Field, parts: list[Bounds]) -> dict[str, pa.Array]:
    """The column's own name holds the lower bound, so that an exact part can run the filter."""
    lows = pa.array([_bound(part.low, field.type) for part in parts], field.type)
    highs = pa.array([_bound(part.high, field.type) for part in parts], field.type)
    is_known = lows.is_valid().to_pylist()
    flags = {
        "nulls": [part.has_nulls for part in parts],
        "values": [part.has_values for part in parts],
        "nans": [part.has_nans for part in parts],
        "exact": [p.is_exact and (k or p.has_nulls) for p, k in zip(parts, is_known, strict=True)],
    }
    facts = {"high": highs} | {fact: pa.array(own, pa.bool_()) for fact, own in flags.items()}
    return {field.name: lows} | {_fact(field.name, fact): own for fact, own in facts.items()}


def _fact(column: str, fact: str) -> str:
    """A name that no column of the input has."""
    return f"{column}\x1f{fact}"


def _bound(value: Any, kind: pa.DataType) -> pa.Scalar | None:
    with suppress(pa.ArrowException, ValueError, TypeError, OverflowError):
        bound = value if isinstance(value, pa.Scalar) else pa.scalar(value, kind)
        if pa.types.is_floating(bound.type) and bound.as_py() != bound.as_py():
            return None
        if bound.type == kind:
            return bound
        if any(is_of(bound.type) and is_of(kind) for is_of in _ORDERED_ALIKE):
            return bound.cast(kind)
    return None


@cache
def _test(where: str, schema: pa.Schema) -> str:
    rewriter = _Rewriter(where, schema)
    return rewriter.may_be(True, rewriter.tree["statements"][0]["node"]["select_list"][0])


class _Rewriter:
    """Its methods give SQL that is never null, and is false only if no row can match."""

    def __init__(self, where: str, schema: pa.Schema) -> None:
        self.tree = parse_tree(where)
        self._used = {name.lower() for name in columns_in(where)}
        self._fields = {field.name.lower(): field for field in schema}

    def may_be(self, wanted: bool, node: Node) -> str:
        if node["type"] == "OPERATOR_NOT":
            return self.may_be(not wanted, node["children"][0])
        if node["class"] == "CONJUNCTION":
            tests = [self.may_be(wanted, child) for child in node["children"]]
            return _joined(tests, needs_all=(node["type"] == "CONJUNCTION_AND") == wanted)
        names = self._columns(node)
        if not names or not names <= self._fields.keys():
            return "true"
        is_exact = _joined([quoted(_fact(name, "exact")) for name in names], needs_all=True)
        exact = f"coalesce({self._sql(node)}::boolean = {wanted}, false)"
        return f"case when {is_exact} then {exact} else {self._by_bounds(wanted, node)} end"

    def _by_bounds(self, wanted: bool, node: Node) -> str:
        kind = node["type"]
        if kind in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"):
            flag = "nulls" if (kind == "OPERATOR_IS_NULL") == wanted else "values"
            field = self._field(node["children"][0])
            return quoted(_fact(field.name, flag)) if field else "true"
        if kind == "COMPARE_BETWEEN":
            column, terms = node["input"], [(">=", node["lower"]), ("<=", node["upper"])]
        elif kind == "COMPARE_IN":
            column, terms = node["children"][0], [("=", item) for item in node["children"][1:]]
        elif kind in _OPERATORS and self._field(node["left"]):
            column, terms = node["left"], [(_OPERATORS[kind], node["right"])]
        elif kind in _OPERATORS:
            mirrored = _OPERATORS[kind].translate(str.maketrans("<>", "><")).replace("><", "<>")
            column, terms = node["right"], [(mirrored, node["left"])]
        else:
            return "true"
        field = self._field(column)
        if not field or not all(self._keeps_order(field.type, value) for _, value in terms):
            return "true"
        if (
            kind == "COMPARE_IN"
        ):  # In one list with the column, the items get the type that IN uses.
            items = f"[{quoted(field.name)}, {sql_of(self.tree, *node['children'][1:])}][2:]"
            test = _compared(field, "=" if wanted else "<>", item := quoted(_fact("", "item")))
            return f"list_bool_{'or' if wanted else 'and'}([{test} for {item} in {items}])"
        pairs = [(op if wanted else _NEGATED[op], self._sql(value)) for op, value in terms]
        tests = [_compared(field, operator, value) for operator, value in pairs]
        # Operands of several types would all be cast to one, which these tests don't do.
        types = ", ".join(f"regexp_replace(typeof({v}), '.*(INT|DEC).*', '')" for _, v in pairs)
        test = _joined(tests, needs_all=(kind == "COMPARE_BETWEEN") == wanted)
        return f"(len(list_distinct([{types}])) > 1 or {test})" if pairs[1:] else test

    def _field(self, node: Node) -> pa.Field | None:
        is_column = node["class"] == "COLUMN_REF" and len(node["column_names"]) == 1
        return self._fields.get(node["column_names"][0].lower()) if is_column else None

    def _sql(self, node: Node) -> str:
        return f"({sql_of(self.tree, node)})"

    def _columns(self, node: Node) -> set[str]:
        references = (own for own in nodes_in(node) if own.get("class") == "COLUMN_REF")
        return {reference["column_names"][0].lower() for reference in references} & self._used

    def _keeps_order(self, kind: pa.DataType, value: Node) -> bool:
        """Compared with anything but plain text, a text column is cast or collated."""
        if is_text(kind):
            return bool(value["class"] == "CONSTANT" and value["literal"]["kind"] == "STRING")
        return not self._columns(value)


def _compared(field: pa.Field, operator: str, value: str) -> str:
    low, high = quoted(field.name), quoted(_fact(field.name, "high"))
    test = {
        "=": f"{low} <= {value} and {high} >= {value}",
        "<>": f"{low} <> {value} or {high} <> {value}",
    }.get(operator, f"{low if '<' in operator else high} {operator} {value}")
    if pa.types.is_floating(field.type):
        test = (
            f"({test}) or {quoted(_fact(field.name, 'nans'))} and 'nan'::double {operator} {value}"
        )
    return f"({quoted(_fact(field.name, 'values'))} and coalesce({test}, true))"


def _joined(tests: list[str], needs_all: bool) -> str:
    return f"({(' and ' if needs_all else ' or ').join(tests)})"
