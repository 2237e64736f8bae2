import json
import random
from datetime import date
from decimal import Decimal
from functools import partial

import pytest

from podreduce.model.errors import JobError
from tests.formats import helpers

rows = partial(helpers.values, format="jsonl")
chunks = partial(helpers.chunks, format="jsonl")

AWKWARD = [
    "123456789012345678901234567890",
    "-0",
    "-0.0",
    "1E400",
    "2.2250738585072011e-308",
    "0.1000000000000000055511151231257827",
    "NaN",
    "-Infinity",
    '"2026-01-01T10:00:00Z"',
    r'"\ud83d\ude00\u0000"',
    '"\u2028"',
    '{"a": 1, "b": 2, "a": 3}',
    "[" * 199 + "1" + "]" * 199,
]


@pytest.mark.parametrize("value", AWKWARD, ids=range(len(AWKWARD)))
def test_rows_are_what_json_loads_gives(save, value):
    line = f'{{"v": {value}}}'
    assert repr(rows(save(line))) == repr([json.loads(line)])


def test_floats_keep_every_digit(save):
    chance = random.Random(0)
    lines = [f'{{"v": {chance.getrandbits(70)}e{chance.randint(-340, 300)}}}' for _ in range(3000)]
    assert rows(save("\n".join(lines))) == list(map(json.loads, lines))


def test_each_row_is_read_once(save):
    path = save('\ufeff{"a": 1}\r\n\n  \n{"b": "\\n"}\n{}')
    for size in range(1, 33):
        found = helpers.records(path, format="jsonl", split_size=size)
        assert found == [(0, {"a": 1}), (17, {"b": "\n"}), (29, {})]


def test_batches_have_plain_columns(save):
    (chunk,) = chunks(save('{"n": 1, "t": ["x"]}\n{"n": 2.5, "u": {"a": 1}}\n'))
    expected = {"n": [1, 2.5], "t": [["x"], None], "u": [None, {"a": 1}]}
    assert chunk.batch().to_pydict() == expected


@pytest.mark.parametrize("other", ['"x"', "true", "9007199254740993"])
def test_a_batch_never_bends_a_value(save, other):
    path = save(f'{{"n": 1.5}}\n{{"n": {other}}}\n')
    with pytest.raises(JobError, match=r"column 'n' .*`types`"):
        next(chunks(path)).batch()
    assert next(chunks(path, types={"n": "string"})).batch()["n"][0].as_py() == "1.5"


def test_types_columns_and_folders(save, tmp_path):
    save('{"d": "2026-01-02", "p": 0.1, "x": 1}\n{"p": 2}\n', "n=5/part")
    types = {"d": "date", "p": "decimal(4,2)", "n": "int"}
    assert rows(tmp_path, types=types, columns=["n", "d", "p"]) == [
        {"n": 5, "d": date(2026, 1, 2), "p": Decimal("0.10")},
        {"n": 5, "d": None, "p": Decimal(2)},
    ]
    with pytest.raises(JobError, match="column 'p' can't be converted to int64"):
        rows(tmp_path, types={"p": "int"})


@pytest.mark.parametrize("line", ['{"a": 1},', '[{"a": 1}]', "{", '{"a": 1} {"a": 2}'])
def test_bad_lines(save, line):
    path, bad = save(f"{{}}\n{line}\n{{}}\n"), []
    with pytest.raises(JobError, match=r"offset 3: the line is not .*format: wholefile"):
        rows(path)
    assert rows(path, reject=bad.append) == [{}, {}]
    assert [record.data.decode() for record in bad] == [line]


def test_a_number_that_is_declared_decimal_keeps_every_digit(save):
    path = save('{"p": 1.123456789012345678, "f": 0.1, "l": [{"p": 1e-18, "f": 0.1}]}')
    types = {"p": "decimal(38,18)", "l": "list<struct<p:decimal(20,18),f:float>>"}
    inner = {"p": Decimal("1e-18"), "f": 0.1}
    assert rows(path, types=types) == [
        {"p": Decimal("1.123456789012345678"), "f": 0.1, "l": [inner]}
    ]


@pytest.mark.parametrize("depth", [200, 900, 100_000])
def test_a_line_that_is_nested_too_deep_is_a_bad_record(save, depth):
    path, bad = save('{}\n{"a": ' + "[" * depth + "1" + "]" * depth + "}"), []
    assert rows(path, reject=bad.append) == [{}]
    assert [(record.position, record.error[-13:]) for record in bad] == [(3, "than 200 deep")]


def test_half_a_surrogate_pair_is_a_bad_record_unless_the_output_can_hold_it(save):
    path = save('{}\n{"n": 1, "t": ["\\ud83d"]}\n')
    with pytest.raises(JobError, match=r"offset 3: a string holds '\\ud83d'"):
        rows(path)
    assert rows(path, columns=["n"]) == [{"n": None}, {"n": 1}]
    assert rows(path, reading={"keeps_surrogates": True})[1]["t"] == ["\ud83d"]


def test_rows_with_fields_of_their_own_come_in_small_batches(save):
    read = list(chunks(save("".join(f'{{"field{n}": 1}}\n' for n in range(5000)))))
    assert sum(map(len, read)) == 5000
    assert max(map(len, read)) < 500


def test_a_number_that_is_declared_int_or_string_keeps_every_digit(save):
    path = save('{"n": 9007199254740993.0, "t": 12345678901234567890.10}\n{"n": 1e3, "t": 1}')
    assert rows(path, types={"n": "int", "t": "string"}) == [
        {"n": 2**53 + 1, "t": "12345678901234567890.10"},
        {"n": 1000, "t": "1"},
    ]
    path = save('{"l": [9007199254740993.0]}')
    assert rows(path, types={"l": "list<int>"}) == [{"l": [2**53 + 1]}]
