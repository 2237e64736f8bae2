"""Lays records out for JSON Lines and text, where each has its own fields and no others.

A table would pad a record with nulls, by however many fields the others in its batch have.
"""

from itertools import repeat

import pyarrow as pa

from podreduce.formats.jsonl.writer import json_of_rows, json_of_table
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.columns import as_row, tabulate
from podreduce.records.batches import is_pairs
from podreduce.records.columns import from_python, is_pickled, to_python, tuple_column
from podreduce.records.types.declared import arrow_types, plain_column

LINE = "\0line"


def as_lines(spec: OutputSpec, batch: pa.RecordBatch, is_table: bool) -> pa.RecordBatch:
    """The column `LINE`, of JSON or of text's fields, beside the columns that name the folder."""
    if is_pairs(batch) and not (is_table or spec.columns) and _may_differ_in_shape(batch):
        return _row_by_row(spec, batch)
    table = tabulate(spec, batch, is_table)
    folders = {name: table[name] for name in spec.partition_by if name in table.schema.names}
    rest = table.drop_columns(list(folders)) if folders else table
    if spec.format == "jsonl":
        return pa.record_batch({**folders, LINE: json_of_table(rest)})
    return pa.record_batch({**folders, LINE: tuple_column(rest.columns)}) if rest.columns else table


def _may_differ_in_shape(batch: pa.RecordBatch) -> bool:
    kinds = batch.schema.types
    has_gaps = any(side.null_count and side.type != pa.null() for side in batch.columns)
    return any(map(is_pickled, kinds)) or (has_gaps and any(map(pa.types.is_struct, kinds)))


def _row_by_row(spec: OutputSpec, batch: pa.RecordBatch) -> pa.RecordBatch:
    is_json = spec.format == "jsonl"
    rows = list(map(as_row, to_python(batch["key"]), to_python(batch["value"]), repeat(is_json)))
    for name, kind in arrow_types(spec.types).items():
        holders = [row for row in rows if name in row]
        typed = plain_column([row[name] for row in holders], kind, name)
        for row, value in zip(holders, to_python(typed), strict=True):
            row[name] = value
    folders = {
        name: from_python([row.pop(name, None) for row in rows])
        for name in spec.partition_by
        if any(name in row for row in rows)
    }
    lines = json_of_rows(rows) if is_json else from_python([tuple(row.values()) for row in rows])
    return pa.record_batch({**folders, LINE: lines})
