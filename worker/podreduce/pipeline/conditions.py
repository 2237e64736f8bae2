"""What has to be known of a filter before it is moved towards the scan."""

import pyarrow as pa

from podreduce.records.arrays import is_text
from podreduce.sql.expressions import columns_in, nodes_in, parse_tree, sql_of

_COMPARING = ("COLUMN_REF", "COMPARISON", "CONJUNCTION", "BETWEEN")
_OPERATORS = ("OPERATOR_NOT", "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")
_LISTS = ("COMPARE_IN", "COMPARE_NOT_IN")
_TEXT_TESTS = ("~~", "!~~", "~~*", "!~~*", "contains", "starts_with", "ends_with")


def conjuncts(condition: str) -> list[str]:
    """The parts of `a and b and c`."""
    tree = parse_tree(condition)
    root = tree["statements"][0]["node"]["select_list"][0]
    if root["type"] != "CONJUNCTION_AND":
        return [condition]
    return [sql_of(tree, child) for child in root["children"]]


def all_of(conditions: list[str]) -> str:
    if len(conditions) == 1:
        return conditions[0]
    return " and ".join(f"({own}\n)" if "--" in own else f"({own})" for own in conditions)


def cannot_fail(condition: str, schema: pa.Schema) -> bool:
    """Whether it is safe to run on rows that a join or an earlier filter would have dropped.

    It is, if it only compares columns and casts none of their text to another type.
    """
    types = {field.name: field.type for field in schema}
    used = [types.get(name, pa.null()) for name in columns_in(condition)]
    if not used or pa.null() in used:
        return False
    root = parse_tree(condition)["statements"][0]["node"]["select_list"][0]
    nodes = [node for node in nodes_in(root) if "class" in node]
    if any(map(is_text, used)):
        literals = {node["literal"]["kind"] for node in nodes if node["class"] == "CONSTANT"}
        has_one_type = all(map(is_text, used)) and literals <= {"STRING"}
        others = [node for node in nodes if node["class"] != "CONSTANT"]
        return has_one_type and len(nodes) > 1 and all(map(_only_compares, others))
    return all(_only_compares(node) or not _has_columns(node) for node in nodes)


def _only_compares(node: dict[str, object]) -> bool:
    is_operator = node["type"] in (*_OPERATORS, *_LISTS)
    return is_operator or node["class"] in _COMPARING or node.get("function_name") in _TEXT_TESTS


def _has_columns(node: object) -> bool:
    return any(own.get("class") == "COLUMN_REF" for own in nodes_in(node))
