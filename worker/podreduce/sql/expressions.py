"""SQL expressions over one row, such as `price * (1 - discount)`."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from podreduce.model.errors import JobError, Reason
from podreduce.sql.engine import Engine, are_distinct_in_sql

_NOT_OF_ONE_ROW = ("SUBQUERY", "WINDOW", "STAR", "LAMBDA", "PARAMETER", "POSITIONAL_REFERENCE")
_NOT_REPEATABLE = """
    select distinct function_name as name from duckdb_functions()
    where function_type = 'aggregate' or stability = 'VOLATILE' or regexp_matches(
        function_name, '^(get_)?current_|^(now|today|age|ago|transaction_timestamp|unnest)$')
"""


@cache
def columns_in(expression: str) -> tuple[str, ...]:
    """Refuses an expression that could give a task's second attempt other values than its first."""
    engine, parsed = Engine(), parse_tree(expression)
    refused = {*engine.query(_NOT_REPEATABLE)["name"].to_pylist(), *_NOT_OF_ONE_ROW}
    nodes = list(nodes_in(parsed))
    for node in nodes:
        if found := refused & {node.get("class"), node.get("function_name")}:
            raise _invalid(
                f"the expression {expression!r} can't use {found.pop().lower()}: its value has to "
                "follow from the columns of one row"
            )
    columns = (node["column_names"][0] for node in nodes if node.get("class") == "COLUMN_REF")
    if not are_distinct_in_sql(names := tuple(dict.fromkeys(columns))):
        raise _invalid(f"the expression {expression!r} has names that differ only in case")
    return names


def parse_tree(expression: str) -> Any:
    """DuckDB's tree for a statement that selects the expression."""
    engine = Engine()
    statement = f"select ({expression}\n)".replace("'", "''")
    parsed = json.loads(engine.query(f"select json_serialize_sql('{statement}')")[0][0].as_py())
    if parsed["error"]:
        raise _invalid(f"{expression!r} is not a SQL expression: {parsed['error_message']}")
    return parsed


def nodes_in(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes_in(child)


def _invalid(message: str) -> JobError:
    return JobError(Reason.INVALID_JOB, message)
