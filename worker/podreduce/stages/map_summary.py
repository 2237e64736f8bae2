"""What a reducer must know of all of a job's inputs, even of those that sent it no records.

Each map task tags its output with the kinds of key and the columns that it made, and every
reducer sees all of the tags.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.keys.definition import key_kinds
from podreduce.shuffle.scheme import KeyScheme
from podreduce.stages.blame import blaming
from podreduce.stages.functions.batch_types import common_schema, plain_groups
from podreduce.stages.stage import Batches

_MIXED = "mixed"


class _Tag(NamedTuple):
    input: int
    key_kind: str
    schema: str
    """Of all that the map wrote, in hex, if the reducer takes batches."""
    found_fields: list[str]


class InputWatch:
    def __init__(self, input_index: int | None, scheme: KeyScheme) -> None:
        self._input = input_index or 0
        self._scheme = scheme
        self._kinds: set[str] = set()
        self._schema: pa.Schema | None = None

    def watching(self, batches: Batches) -> Batches:
        for batch in batches:
            if len(self._kinds) < 2:
                self._kinds |= key_kinds(self._scheme.group_keys(batch["key"]))
            yield batch

    def note_columns(self, batch: pa.RecordBatch) -> None:
        with blaming("the reducer"):
            if (schema := plain_groups(batch).schema) != self._schema:
                self._schema = common_schema([self._schema or schema, schema])

    def tag(self, found_fields: set[str]) -> str:
        kind = _MIXED if len(self._kinds) > 1 else min(self._kinds, default="")
        schema = self._schema.serialize().to_pybytes().hex() if self._schema else ""
        return json.dumps(_Tag(self._input, kind, schema, sorted(found_fields)))


def found_fields(tags: Iterable[str]) -> set[str]:
    return {name for tag in _parsed(tags) for name in tag.found_fields}


def schema_of_maps(tags: Iterable[str]) -> pa.Schema | None:
    packed = (bytes.fromhex(tag.schema) for tag in _parsed(tags) if tag.schema)
    schemas = [pa.ipc.read_schema(pa.py_buffer(schema)) for schema in packed]
    with blaming("the reducer"):
        return common_schema(schemas) if schemas else None


def check_join(tags: Iterable[str], inputs: Sequence[InputSpec]) -> None:
    """Fails if two inputs' keys can never meet, such as numbers from Parquet and text from CSV."""
    kinds: dict[int, set[str]] = defaultdict(set)
    for tag in _parsed(tags):
        kinds[tag.input] |= {tag.key_kind} - {""}
    uniform = [(index, min(names)) for index, names in kinds.items() if len(names) == 1]
    for (first, one), (second, other) in combinations(uniform, 2):
        if _are_confused(one, other):
            raise JobError(
                Reason.BAD_INPUT,
                f"the keys from {inputs[first].path} are of type {one}, and those from "
                f"{inputs[second].path} are of type {other}, so no two can be equal. Convert one "
                "side in its mapper, or declare the column in its input's `types`. If they are "
                "meant to stay apart, wrap one side's keys in a tuple",
            )


def _parsed(tags: Iterable[str]) -> list[_Tag]:
    return sorted(_Tag(*json.loads(tag)) for tag in tags)


def _are_confused(one: str, other: str) -> bool:
    """Keys of the same shape, with a field that is text on one side and never on the other."""
    ours, theirs = one.strip("()").split(", "), other.strip("()").split(", ")
    if _MIXED in (one, other) or one.count("(") != other.count("(") or len(ours) != len(theirs):
        return False
    fields = zip(ours, theirs, strict=True)
    return any(("str" in a) != ("str" in b) and "none" not in (a, b) for a, b in fields)
