"""Parses and checks SQL expressions over one row, such as `price * (1 - discount)`."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from podreduce.model.errors import JobError, Reason
from podreduce.sql.engine import are_distinct_in_sql, literal, shared_engine
from podreduce.sql.text import split_at_commas

_NOT_OF_ONE_ROW = ("SUBQUERY", "WINDOW", "STAR", "PARAMETER", "POSITIONAL_REFERENCE")
NOT_REPEATABLE = re.compile(
    r"random|setseed|(gen_random_)?uuid(v\d)?|(next|curr|set)val|stats|vector_type|write_log|unnest"
    r"|sleep_ms|age|txid_current|get_current_time|current_(?!date$|localtimestamp$)\w+"
)
"""Listed here because DuckDB takes 30 ms to list its own. A test compares the two."""
_CLOCK_WORDS = ("current_date", "current_timestamp", "localtimestamp")
"""The parser takes them for columns."""
_ORDER_TERM = re.compile(
    r"\s* (.*?) (?:\s+ (asc|desc))? (?:\s+ nulls \s+ (first|last))? \s*",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


class OrderTerm(NamedTuple):
    expression: str
    direction: str
    """Such as `desc nulls last`."""


@cache
def columns_in(expression: str) -> tuple[str, ...]:
    """Refuses an expression that could give a task's second attempt other values than its first."""
    tree = parse_tree(expression)
    for node in nodes_in(tree):
        function = node.get("function_name", "")
        if node.get("class") in _NOT_OF_ONE_ROW or NOT_REPEATABLE.fullmatch(function):
            raise _invalid(
                f"the expression {expression!r} can't use {function or node['class'].lower()}: "
                "its value must depend only on the columns of one row"
            )
        if function and (node["catalog"] or node["schema"] == "system"):
            raise _invalid(f"the expression {expression!r} can't name a function's catalog")
    names = tuple(dict.fromkeys(n for n in _names_in(tree) if n.lower() not in _CLOCK_WORDS))
    if not are_distinct_in_sql(names):
        raise _invalid(f"the expression {expression!r} has names that differ only in case")
    return names


def bare_column(expression: str) -> str | None:
    """The name of the column, if that is all there is to the expression."""
    names, top = columns_in(expression), parse_tree(expression)["statements"][0]["node"]
    return names[0] if names and top["select_list"][0].get("column_names") == [*names] else None


@cache
def parse_tree(expression: str) -> Any:
    """DuckDB's tree for a statement that selects the expression."""
    # Text such as `a) or (b` can close one kind of bracket, but not both.
    statements = (
        literal(f"select {shape}") for shape in (f"({expression}\n)", f"[{expression}\n]")
    )
    calls = ", ".join(f"json_serialize_sql({statement})" for statement in statements)
    trees = [json.loads(tree[0].as_py()) for tree in shared_engine().query(f"select {calls}")]
    for tree in trees:
        if tree["error"]:
            raise _invalid(
                f"{expression!r} is not a SQL expression: {tree['error_message']}. A column's "
                "name goes in double quotes if it has spaces or is a keyword, such as end"
            )
    return trees[0]


def sql_of(tree: Any, *nodes: Any) -> str:
    """The text of expressions in the tree, with commas between them."""
    (statement,) = tree["statements"]
    own = {**statement, "node": {**statement["node"], "select_list": nodes}}
    text = literal(json.dumps({**tree, "statements": [own]}))
    select = shared_engine().query(f"select json_deserialize_sql({text})")[0][0].as_py()
    return str(select).removeprefix("SELECT ")


def order_terms(order_by: str) -> list[OrderTerm]:
    """Of text such as `revenue desc, day`. Nulls come last unless it says otherwise."""
    terms = []
    for text in split_at_commas(order_by) or [order_by]:
        match = _ORDER_TERM.fullmatch(text)
        assert match
        if not columns_in(match[1]):
            raise _invalid(f"can't order by {match[1]!r}, because it uses no column")
        terms.append(OrderTerm(match[1], f"{match[2] or 'asc'} nulls {match[3] or 'last'}"))
    return terms


def nodes_in(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in _children(tree):
        yield from nodes_in(child)


def _names_in(tree: Any) -> list[str]:
    """Not those of a lambda's parameters."""
    if isinstance(tree, dict) and tree.get("class") == "COLUMN_REF":
        return list(tree["column_names"][:1])
    if isinstance(tree, dict) and tree.get("syntax_type") == "LAMBDA_KEYWORD":
        return [name for name in _names_in(tree["expr"]) if name not in _names_in(tree["lhs"])]
    return [name for child in _children(tree) for name in _names_in(child)]


def _children(tree: Any) -> list[Any]:
    parts = tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    return [part for part in parts if part and isinstance(part, (dict, list))]


def _invalid(message: str) -> JobError:
    return JobError(Reason.INVALID_JOB, message)
