"""Turns one term of an `order_by` into columns whose order as a key is the term's order."""

import pyarrow as pa
import pyarrow.compute as pc

from podreduce.records.arrays import from_numpy, is_bytes, is_text, to_numpy
from podreduce.records.keys.sorting import float_words
from podreduce.records.types.joining import same_values_as
from podreduce.sql.evaluation import QUICK_DIGITS, evaluate, sort_key, type_of
from podreduce.sql.expressions import OrderTerm, bare_column


class SortField:
    """Numbers and times become integers, which sort fastest, and are inverted to descend."""

    def __init__(self, term: OrderTerm, schema: pa.Schema) -> None:
        self._term, words = term, term.direction.lower().split()
        self._descends, self._nulls_last = "desc" in words, "last" in words
        self._kind = kind = type_of(term.expression, schema)
        self._casts: list[pa.DataType] = []
        """The values are cast to the first type, and then viewed as the second."""
        is_time = pa.types.is_temporal(kind) and not pa.types.is_interval(kind)
        if pa.types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= QUICK_DIGITS:
            self._casts = [pa.decimal64(kind.precision, kind.scale), pa.int64()]
        elif pa.types.is_signed_integer(kind) or is_time:
            self._casts = [kind, pa.type_for_alias(f"int{kind.bit_width}")]
        elif (is_text(kind) or is_bytes(kind)) and not self._descends:
            self._casts = [kind, kind]
        self.holds = bare_column(term.expression) if self._casts else None
        """The column that `restored` gives back, which then needs no other place in the shuffle."""

    def columns(self, rows: pa.Table) -> list[pa.Array]:
        """A flag and the values. Nulls sort first in a key, so to put them last they get a flag."""
        if not (self._casts or pa.types.is_floating(self._kind)):
            return [pa.nulls(len(rows)), sort_key([self._term], rows)]
        values = evaluate(self._term.expression, rows)
        if self._casts:
            values = same_values_as(values, self._casts[0]).view(self._casts[1])
        else:
            floats = same_values_as(values, pa.float64())
            words = (float_words(to_numpy(floats)) - 2**63).view("i8")
            values = pc.if_else(floats.is_valid(), from_numpy(words), None)
        flags = (
            pc.if_else(values.is_null(), True, None) if self._nulls_last else pa.nulls(len(rows))
        )
        return [flags, pc.bit_wise_not(values) if self._descends else values]

    def restored(self, values: pa.Array) -> pa.Array:
        values = pc.bit_wise_not(values) if self._descends else values
        return values.view(self._casts[0]).cast(self._kind)
