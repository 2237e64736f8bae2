"""Decimals are written exactly or refused, whether or not their column was typed."""

from decimal import Decimal

import pyarrow as pa
import pytest

from podreduce.model.errors import JobError
from podreduce.records.types.conversion import convert
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.lossless import from_python, pickled
from tests.formats.helpers import batch_of, values, write


@pytest.mark.parametrize("encode", [from_python, pickled])
@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (Decimal("0.0749"), "float", 0.0749),
        (Decimal("8150.94797"), "float", 8150.94797),
        (Decimal("7.00"), "int", 7),
        (7.0, "int", 7),
        (Decimal(1), "bool", True),
        (Decimal("0E-99"), "decimal(5,2)", Decimal(0)),
        ("1.5e2", "decimal(5,2)", Decimal(150)),
    ],
)
def test_a_declared_type_gives_the_nearest_value(encode, value, kind, expected):
    converted = convert(encode([value, None]), arrow_types({"a": kind})["a"], "a")
    assert converted.to_pylist() == [expected, None]


@pytest.mark.parametrize("encode", [from_python, pickled, lambda own: pa.array(map(str, own))])
@pytest.mark.parametrize("text", ["1E-41", "1E-999999999", str(2**128 + 5), str(4 * 10**36)])
def test_a_number_that_a_declared_decimal_cannot_hold_is_refused(encode, text):
    with pytest.raises(ValueError, match="column 'a' can't be converted to decimal"):
        convert(encode([Decimal(text)]), pa.decimal128(38, 2), "a")


@pytest.mark.parametrize(
    "numbers",
    [
        [3, Decimal(1) / 3],
        [Decimal(10**20), Decimal(1) / 3],
        [Decimal("0.25"), Decimal(10**40)],
        [Decimal("1E+3"), 1],
    ],
)
def test_decimals_widen_alike_in_one_task_and_in_two(tmp_path, numbers):
    records = [("k", number) for number in numbers]
    write(tmp_path / "one", [batch_of(records)], format="parquet")
    write(tmp_path / "two", *([batch_of([record])] for record in records), format="parquet")
    one, two = (values(tmp_path / name, format="parquet") for name in ("one", "two"))
    assert repr(one) == repr(two)
    assert [row["value"] for row in one] == numbers


@pytest.mark.parametrize(
    "numbers",
    [[Decimal(10**60), Decimal(1) / 3], [Decimal("Infinity")], [Decimal("1E-999999999")]],
)
def test_decimals_that_parquet_cannot_hold_are_refused(out, numbers):
    with pytest.raises(JobError, match="column 'value'"):
        write(out, *([batch_of([("k", number)])] for number in numbers), format="parquet")


@pytest.mark.parametrize("cell", ["1e-41", "1e-999999999", str(4 * 10**36), "x"])
def test_a_csv_cell_that_its_decimal_cannot_hold_is_refused(save, cell):
    with pytest.raises(JobError, match="offset 8: column 'a'"):
        values(save(f"a\n 1.50\n{cell}\n"), format="csv", types={"a": "decimal(38,2)"})
