from datetime import UTC, date, datetime
from decimal import Decimal
from math import inf

import pytest

from podreduce.model.errors import JobError
from tests.formats.helpers import batch_of, records, values, write

TYPES = {
    "n": "int",
    "tags": "list<string>",
    "scores": "map<string,list<float>>",
    "who": "struct<name:string,born:date>",
}
TABLE = {"format": "hivetext", "names": ["s", *TYPES], "types": TYPES}
LINES = (
    "é\x011\x01a\x02\\N\x02\x01k\x031.5\x04-Infinity\x02l\x03\\N\x01Ann\x022000-01-02\n"
    "\\N\x01\\N\x01\\N\x01\\N\x01\\N\n"
    "\x012\x01\x01\x01\\N\x02\\N\n"
)
ROWS = [
    {
        "s": "é",
        "n": 1,
        "tags": ["a", None, ""],
        "scores": {"k": [1.5, -inf], "l": None},
        "who": {"name": "Ann", "born": date(2000, 1, 2)},
    },
    dict.fromkeys(TABLE["names"]),
    {"s": "", "n": 2, "tags": [], "scores": {}, "who": {"name": None, "born": None}},
]
PAIR = {"format": "hivetext", "names": ["a", "b"]}


def written(path, rows, **options):
    batch = batch_of([(None, row) for row in rows])
    (file,) = write(path, [batch], format="hivetext", columns=list(rows[0]), **options).values()
    return file


def test_nested_values_and_nulls_in_both_directions(save, tmp_path):
    path = save(LINES)
    assert values(path, **TABLE) == values(path, split_size=7, **TABLE) == ROWS
    assert written(tmp_path / "out", ROWS, types=TYPES).read_text() == LINES


def test_scalars_are_spelt_as_hive_spells_them(tmp_path):
    row = {"b": True, "raw": b"\xff\x01", "t": datetime(2026, 1, 2, 3, 4, 5), "d": Decimal("1.50")}
    file = written(tmp_path / "out", [row], hivetext={"fieldDelimiter": "|"})
    assert file.read_text() == "true|/wE=|2026-01-02 03:04:05|1.50\n"
    types = {"b": "bool", "raw": "binary", "t": "timestamp", "d": "decimal(5,2)"}
    options = {"names": list(row), "types": types, "hivetext": {"fieldDelimiter": "|"}}
    assert values(file, format="hivetext", **options) == [row]


@pytest.mark.parametrize("text", ["a\x01b", "two\nlines\r", "\\N", "x\x02y"])
def test_text_that_would_read_back_differently_needs_an_escape(tmp_path, text):
    rows, types = [{"a": text, "b": [text, "\\", "n"]}], {"b": "list<string>"}
    with pytest.raises(JobError, match=r"in column '[ab]'.*hivetext\.escape"):
        written(tmp_path / "plain", rows)
    file = written(tmp_path / "escaped", rows, hivetext={"escape": "\\"})
    assert values(file, **PAIR, types=types, hivetext={"escape": "\\"}) == rows


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ([""], "empty list"),
        ([None], "as null"),
        ({"k": 1}, "declared"),
        (datetime(2026, 1, 2, tzinfo=UTC), "zone"),
    ],
)
def test_other_values_that_hive_cannot_tell_apart_are_refused(tmp_path, value, problem):
    with pytest.raises(JobError, match=f"in column 'a'.*{problem}"):
        written(tmp_path / "out", [{"a": value}])


def test_short_rows_blank_lines_and_a_closing_delimiter(save):
    path = save("\ufeff1\x012\r\n\r\n3\x014\x015\x01\n  \n")
    assert records(path, format="hivetext", names=["a", "b", "c"], columns=["c", "a"]) == [
        (0, {"c": None, "a": "1"}),
        (10, {"c": "5", "a": "3"}),
    ]
    assert values(save("x\n\n"), format="hivetext", names=["a"]) == [{"a": "x"}, {"a": ""}]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b"1,2", "hivetext.fieldDelimiter"),
        (b"1\x012\x013", "has 3 fields, and 2 are declared"),
        (b"one\x012", "column 'a' can't be converted to int64"),
        (b"0XFF\x012", "is not decimal"),
        (b"1\x01\xff", "not valid UTF-8"),
    ],
)
def test_a_row_that_would_lose_data_is_a_bad_record(save, line, problem):
    path, rejected = save(b"0\x01x\n" + line + b"\n0\x01y\n"), []
    assert len(values(path, **PAIR, types={"a": "int"}, reject=rejected.append)) == 2
    assert [(bad.position, problem in bad.error) for bad in rejected] == [(4, True)]
