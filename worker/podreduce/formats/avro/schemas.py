"""From an Avro schema to Arrow's types, and back."""

import re
from itertools import count
from typing import Any

import pyarrow as pa

from podreduce.records.arrays import is_any_list, is_bytes, is_text
from podreduce.records.types.decimals import DECIMAL_DIGITS, WIDE_DECIMAL_DIGITS

Schema = Any
"""As its JSON gives it: a name, a union's list, or a dict."""

_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
}
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{
        ("long", f"{local}timestamp-{name}"): pa.timestamp(unit, None if local else "UTC")
        for local in ("", "local-")
        for name, unit in (("millis", "ms"), ("micros", "us"), ("nanos", "ns"))
    },
}
_WIDENED_UNIONS: dict[tuple[str, ...], pa.DataType] = {
    ("int", "long"): pa.int64(),
    ("double", "float"): pa.float64(),
}
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Translator:
    """Gives each Avro type's Arrow type, and a schema with the same encoding to decode it by.

    That schema leaves times as numbers and text as bytes, which is far faster. It wraps each member
    of a union in a record, because fastavro wouldn't otherwise tell which member a value is of.
    """

    def __init__(self) -> None:
        self._named: dict[str, tuple[Schema, pa.DataType]] = {}
        self._names = (f"type{number}" for number in count())

    def translate(self, schema: Schema, space: str = "") -> tuple[Schema, pa.DataType]:
        if isinstance(schema, list):
            return self._union(schema, space)
        described = schema if isinstance(schema, dict) else {"type": schema}
        name, logical = described["type"], described.get("logicalType", "")
        if not isinstance(name, str):
            return self.translate(name, space)
        if name in ("record", "error", "enum", "fixed"):
            return self._defined(described, space)
        if name in ("array", "map"):
            key = "items" if name == "array" else "values"
            inner, kind = self.translate(described[key], space)
            nested = pa.list_(kind) if name == "array" else pa.map_(pa.string(), kind)
            return {"type": name, key: inner}, nested
        if name not in _PRIMITIVES:
            return self._named.get(f"{space}.{name}") or self._named[name]
        if name == "bytes":
            return _binary(described)
        return name.replace("string", "bytes"), _LOGICAL.get((name, logical), _PRIMITIVES[name])

    def _defined(self, schema: Schema, space: str) -> tuple[Schema, pa.DataType]:
        own_space, _, name = schema["name"].rpartition(".")
        space = own_space or schema.get("namespace", space) or ""
        full_name, alias = f"{space}.{name}".lstrip("."), next(self._names)
        if schema["type"] == "enum":
            plain, kind = {"type": "enum", "symbols": schema["symbols"]}, pa.string()
        elif schema["type"] == "fixed":
            plain, kind = _binary(schema)
        else:
            self._named[full_name] = alias, _unreadable(f"the recursive type {full_name}")
            fields = {own["name"]: self.translate(own["type"], space) for own in schema["fields"]}
            plain = self._record({name: inner for name, (inner, _) in fields.items()})
            kind = pa.struct({name: kind for name, (_, kind) in fields.items()})
        self._named[full_name] = alias, kind
        return {**plain, "name": alias}, kind

    def _union(self, schemas: list[Schema], space: str) -> tuple[Schema, pa.DataType]:
        """As in Spark, several members make a struct with the fields member0, member1 and so on."""
        translated = [self.translate(schema, space) for schema in schemas]
        members = [kind for plain, kind in translated if plain != "null"]
        widened = _WIDENED_UNIONS.get(tuple(sorted(str(own) for own in schemas if own != "null")))
        if widened or len(members) < 2:
            return [plain for plain, _ in translated], widened or next(iter(members), pa.null())
        names = (f"member{number}" for number in count())
        wrapped = [
            own if own == "null" else self._record({next(names): own}) for own, _ in translated
        ]
        return wrapped, pa.struct({f"member{n}": kind for n, kind in enumerate(members)})

    def _record(self, fields: dict[str, Schema]) -> Schema:
        listed = [{"name": name, "type": schema} for name, schema in fields.items()]
        return {"type": "record", "name": next(self._names), "fields": listed}


def _binary(schema: Schema) -> tuple[Schema, pa.DataType]:
    plain = {key: schema[key] for key in ("type", "size") if key in schema}
    logical, digits, places = (
        schema.get("logicalType"),
        schema.get("precision"),
        schema.get("scale"),
    )
    if logical == "decimal" and 0 <= int(places or 0) <= int(digits or -1) <= WIDE_DECIMAL_DIGITS:
        digits, places = int(digits), int(places or 0)
        kind = (pa.decimal128 if digits <= DECIMAL_DIGITS else pa.decimal256)(digits, places)
        return {**plain, "logicalType": logical, "precision": digits, "scale": places}, kind
    if logical in ("decimal", "big-decimal", "duration"):
        return plain, _unreadable(f"the logical type {logical}" + (f"({digits})" if digits else ""))
    return plain, pa.binary()


def _unreadable(what: str) -> pa.DataType:
    return pa.opaque(pa.null(), what, "avro")


def unreadable_in(kind: pa.DataType) -> str | None:
    if isinstance(kind, pa.OpaqueType):
        return str(kind.type_name)
    inner = (unreadable_in(kind.field(number).type) for number in range(kind.num_fields))
    return next(filter(None, inner), None)


def avro_schema(kind: pa.DataType, name: str) -> Schema:
    """Every field, item and map value may be null. Raises ValueError."""
    if pa.types.is_struct(kind):
        if bad := [own for own in kind.names if not _NAME.fullmatch(own)]:
            raise ValueError(
                f"Avro can't have a field named {bad[0]!r}. Rename it, with only the letters A to "
                "Z, digits and _, and no digit first"
            )
        fields = [
            {"name": f.name, "type": _nullable(f.type, f"{name}_{n}"), "default": None}
            for n, f in enumerate(kind)
        ]
        return {"type": "record", "name": name, "fields": fields}
    if pa.types.is_map(kind):
        return {"type": "map", "values": _nullable(kind.item_type, name)}
    if is_any_list(kind):
        return {"type": "array", "items": _nullable(kind.value_type, name)}
    if pa.types.is_decimal(kind):
        digits = {"precision": kind.precision, "scale": kind.scale}
        return {"type": "bytes", "logicalType": "decimal", **digits}
    for (stored, logical), own in _LOGICAL.items():
        if own == kind:
            return {"type": stored, "logicalType": logical}
    kind = pa.string() if is_text(kind) else pa.binary() if is_bytes(kind) else kind
    return next(stored for stored, own in _PRIMITIVES.items() if own == kind)


def _nullable(kind: pa.DataType, name: str) -> Schema:
    return ["null", avro_schema(kind, name)]
