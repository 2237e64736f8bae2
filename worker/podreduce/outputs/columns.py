"""Lays records out as the output's named columns.

A dict gives a column for each field. A tuple gives `key_0`, `key_1` and so on, and anything else
gives `key` or `value`. None beside a dict or a tuple gives no column.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import pyarrow as pa

from podreduce.formats.writer import LineWriter, TableWriter
from podreduce.model.spec.output import OutputSpec
from podreduce.records.dicts import Row, column_of, convert_field
from podreduce.records.shape import KEY, VALUE, is_pairs
from podreduce.records.types.conversion import convert
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.lossless import is_pickled, is_tuple, to_python
from podreduce.records.types.widening import field_order, fields_of, widest


class _Side(NamedTuple):
    """The fields of a key or a value: those of one record, or the columns of a batch."""

    fields: Row
    has_names: bool = False
    is_spread: bool = False

    @property
    def is_fixed(self) -> bool:
        """Whether it is a scalar or a tuple, whose fields are known by position alone."""
        return bool(self.fields) and not self.has_names


class ColumnLayout:
    """Applies `output.columns` and `output.types`. Methods raise ValueError."""

    def __init__(
        self,
        spec: OutputSpec,
        writer: LineWriter | TableWriter,
        input_types: Mapping[str, pa.DataType] = {},
    ) -> None:
        self._names = spec.columns
        self._types = arrow_types(spec.types)
        self._wanted = dict.fromkeys(spec.types, "output.types")
        self._wanted |= dict.fromkeys(spec.partition_by, "partitionBy")
        self._folders = set(spec.partition_by)
        self._pads = isinstance(writer, TableWriter) and not spec.columns
        self._spreads_dicts = writer.names_fields or bool(spec.columns)
        self.input_types = dict(input_types)
        """A generated name, such as `key`, is removed from here, since it is not the input's."""

    def table(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """A record that lacks another's field has null there."""
        if not is_pairs(batch):
            columns = self._of_rows(batch)
        elif are_alike(batch):
            columns = self._named(*map(self._side_of_column, (KEY, VALUE), batch.columns))
        else:
            columns = _columns_of(self._records(batch))
        if self._pads and is_pairs(batch) and columns.keys() <= self._folders:
            columns.setdefault(VALUE, None)  # Other records may have fields for the files.
        for name, column in columns.items():
            column = pa.nulls(len(batch)) if column is None else column
            if name in self._types and (self._names or not is_placeholder(name, column)):
                column = convert(column, self._types[name], name)
            columns[name] = column
        return pa.record_batch(columns)

    def rows(self, pairs: pa.RecordBatch) -> list[Row]:
        """Each record with its own fields and no others."""
        rows = self._records(pairs)
        for name, kind in self._types.items():
            convert_field([row for row in rows if name in row], name, kind)
        return rows

    def _records(self, pairs: pa.RecordBatch) -> list[Row]:
        keys, values = (
            map(self._side, repeat(name), to_python(pairs[name])) for name in (KEY, VALUE)
        )
        return list(map(self._named, keys, values))

    def _side(self, name: str, value: Any) -> _Side:
        if isinstance(value, tuple):
            return _Side({f"{name}_{n}": item for n, item in enumerate(value)}, is_spread=True)
        if not (isinstance(value, dict) and self._spreads_dicts):
            return _Side({} if value is None else {name: value})
        fields = dict(zip(map(str, value), value.values(), strict=True))
        if len(fields) < len(value):
            raise ValueError(f"two of the keys {list(value)!r:.200} have the same column name")
        return _Side(fields, has_names=True, is_spread=True)

    def _side_of_column(self, name: str, column: pa.Array) -> _Side:
        if is_tuple(column.type):
            return self._side(name, tuple(column.flatten()))
        if pa.types.is_struct(column.type) and self._spreads_dicts:
            return self._side(name, fields_of(column))
        return self._side(name, None if pa.types.is_null(column.type) else column)

    def _named(self, key: _Side, value: _Side) -> Row:
        if self._names:
            fields = _declared(self._names, key, value, key.is_fixed and value.is_fixed)
        else:
            for side in (key, value) if self.input_types else ():
                for name in side.fields if side.is_fixed else ():
                    self.input_types.pop(name, None)
            fields = _merged(key.fields, value.fields)
            if not (key.is_spread or value.is_spread):
                fields = {KEY: None, VALUE: None, **fields}
        if self._wanted and (self._names or (key.is_fixed and value.is_fixed)):
            self._check_has_wanted(fields)
        return fields

    def _of_rows(self, batch: pa.RecordBatch) -> Row:
        own = batch.schema.names
        columns = dict(zip(own, batch.columns, strict=True))
        if len(columns) < len(own):
            raise ValueError(f"two of the columns {own} have the same name")
        if self._names:
            side = _Side(columns, has_names=columns.keys() <= set(self._names))
            if not side.has_names:
                _refuse_misplaced(self._names, own)
            columns = _declared(self._names, side, _Side({}), not side.has_names)
        self._check_has_wanted(columns, "output.types")
        return columns

    def _check_has_wanted(self, names: Collection[str], only_from: str = "") -> None:
        for name, option in self._wanted.items():
            if name not in names and only_from in ("", option):
                raise ValueError(f"`{option}` names {name!r}, but the columns are {list(names)}")


def are_alike(pairs: pa.RecordBatch) -> bool:
    """Whether the columns' types show that all of the records have the same fields."""
    kinds = pairs.schema.types
    if any(is_pickled(kind) or pa.types.is_map(kind) for kind in kinds):
        return False
    has_gaps = any(side.null_count and side.type != pa.null() for side in pairs.columns)
    return not (has_gaps and any(map(pa.types.is_struct, kinds)))


def is_placeholder(name: str, column: pa.Array) -> bool:
    """An all-None `key` or `value` is left untyped, since `merged_schema` may still drop it."""
    return name in (KEY, VALUE) and bool(pa.types.is_null(column.type))


def merged_schema(schemas: Collection[pa.Schema]) -> pa.Schema:
    """Drops a column `key` or `value` that is always None, if some records lack it."""
    spare = [
        name
        for name in (KEY, VALUE)
        if {s.field(name).type if name in s.names else None for s in schemas} == {None, pa.null()}
    ]
    return widest(pa.schema(f for f in schema if f.name not in spare) for schema in schemas)


def _columns_of(rows: list[Row]) -> Row:
    spare = {
        name
        for name in (KEY, VALUE)
        if all(row.get(name) is None for row in rows) and not all(name in row for row in rows)
    }
    orders: Iterable[Iterable[str]] = set(map(tuple, rows))
    names = field_order([name for name in order if name not in spare] for order in orders)
    return {name: column_of(rows, name) for name in names}


def _refuse_misplaced(declared: Sequence[str], own: Sequence[str]) -> None:
    """Renaming by position must not give a column another column's name."""
    for given, name in zip(declared, own, strict=False):
        if given != name and given in own and len(declared) == len(own):
            raise ValueError(
                f"`output.columns` would rename {name!r} to {given!r}, which is another of the "
                f"columns {own}. List them in that order, or keep their own names"
            )


def _merged(left: Row, right: Row) -> Row:
    merged = left | right
    if len(merged) < len(left) + len(right):
        raise ValueError(
            f"both the key and the value have a column {min(left.keys() & right.keys())!r}: name "
            "the columns in `output.columns`, or yield None as the key"
        )
    return merged


def _declared(names: Sequence[str], key: _Side, value: _Side, fills_all: bool) -> Row:
    """A dict's fields go by name. Otherwise the key takes the first names, the value the last."""
    counts = [0 if side.has_names else len(side.fields) for side in (key, value)]
    if sum(counts) > len(names) or (fills_all and sum(counts) < len(names)):
        raise ValueError(
            f"`output.columns` has {len(names)} names, but a record has the {sum(counts)} fields "
            f"{[*key.fields, *value.fields]}"
        )
    left, right = (
        side.fields if side.has_names else dict(zip(own, side.fields.values(), strict=True))
        for side, own in ((key, names[: counts[0]]), (value, names[len(names) - counts[1] :]))
    )
    fields = _merged(left, right)
    if extra := fields.keys() - set(names):
        raise ValueError(f"a record has the field {min(extra)!r}, which `output.columns` lacks")
    return {name: fields.get(name) for name in names}
