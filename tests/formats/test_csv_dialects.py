import random
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

import pytest

from podreduce.formats.csv import rows as csv_rows
from podreduce.model.errors import JobError
from tests.formats import helpers

rows = partial(helpers.values, format="csv")


def spark(cell, quote='"'):
    if not re.search(f"[{quote},\r\n]", cell):
        return cell
    return quote + cell.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def hive(cell):
    return re.sub(r"[\\,]", r"\\\g<0>", cell).replace("\n", "\\n")


DIALECTS = {
    "spark": (spark, {"escape": "\\"}),
    "apostrophes": (partial(spark, quote="'"), {"escape": "\\", "quote": "'"}),
    "doubled": (lambda cell: "'" + cell.replace("'", "''") + "'", {"quote": "'", "escape": "'"}),
    "hive": (hive, {"escape": "\\", "quote": "", "nullValues": ["\\N"]}),
}


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_cell_comes_back_at_any_split_size(save, monkeypatch, dialect, seed):
    monkeypatch.setattr(csv_rows, "PROBE_BYTES", 16)
    (spell, options), chance = DIALECTS[dialect], random.Random(seed)
    names = ["a\\", 'b,"c"']
    table = [["".join(chance.choices("\"',\n\\\\Nn", k=k)) for k in (2, 3)] for _ in range(12)]
    path = save("".join(",".join(map(spell, row)) + "\n" for row in [names, *table]))
    for size in (3, 17, None):
        found = rows(path, csv=options, split_size=size, chunk_bytes=chance.randrange(1, 99))
        assert found == [dict(zip(names, row, strict=True)) for row in table]


def test_hive_s_text(save):
    options = {"header": False, "nullValues": ["\\N"], "quote": "", "escape": "\\"}
    found = rows(save('1\x01"a\x01\\N\n2\x01\\N\x013\n'), csv=options, types={"c2": "int"})
    assert found == [{"c0": "1", "c1": '"a', "c2": None}, {"c0": "2", "c1": None, "c2": 3}]
    with pytest.raises(JobError, match="Escaped line breaks can't be read"):
        rows(save("1\x01a\n2\x01b\\\nc\n"), csv=options)


def test_a_binary_column_follows_the_dialect_too(save):
    options = {"nullValues": ["\\N"], "quote": "", "escape": "\\"}
    found = rows(save(b"n, v\n1, \\N\n2, \xff\\t\\\\\n"), csv=options, types={"v": "binary"})
    assert [row["v"] for row in found] == [None, b"\xff\t\\"]


def test_a_null_value_that_looks_like_a_number_is_found_after_a_space(save):
    path = save("n, v\n1, -1\n")
    assert rows(path, csv={"nullValues": ["-1"]}, types={"v": "int"}) == [{"n": "1", "v": None}]


def test_the_error_names_the_option_that_reads_the_file(save):
    with pytest.raises(JobError, match=r"`csv\.escape`.*`csv\.quote`"):
        rows(save('id,note\n1,"said \\"hi\\""\n'))
    path = save('id\ttitle\n1\t"Go" home\n2\t"open\n')
    with pytest.raises(JobError, match=r"`csv\.quote`"):
        rows(path)
    assert [row["title"] for row in rows(path, csv={"quote": ""})] == ['"Go" home', '"open']


@pytest.mark.parametrize("delimiter", "\t|\x01")
def test_stray_quotes_never_merge_rows_in_silence(save, delimiter):
    path = save('id,t\n1,"It began\n2,went on\n3,and ended."\n4,x\n'.replace(",", delimiter))
    for size in (4, None):
        with pytest.raises(JobError, match=r"offset 5: these 3 lines .*`csv\.quote`"):
            rows(path, split_size=size)
    assert [len(rows(path, csv={"quote": quote})) for quote in ("", '"')] == [4, 2]
    assert len(rows(save('id,t\n1,"two\nlines"\n'.replace(",", delimiter)))) == 1


@pytest.mark.parametrize(
    ("kind", "cells", "value"),
    [
        ("bool", ["true", "t", "T", "TRUE", "yes", "Y", "on", "1", " t "], True),
        ("bool", ["False", "f", "no", "0"], False),
        ("int", ["12", "12.0", "12.000", "+12", " 12", "012"], 12),
        ("int", ["-9007199254740993", "-9007199254740993.0"], -(2**53) - 1),
        ("decimal(4,2)", ["1.5", " 1.50", "+1.500", "15e-1"], Decimal("1.50")),
        ("date", ["2026-01-02", "2026/01/02", "2026-01-02 00:00:00"], date(2026, 1, 2)),
        (
            "timestamp",
            [
                "2026-01-02T03:04:05.123",
                "2026-01-02 03:04:05.1230000",
                "2026-01-02 03:04:05.1230009",
            ],
            datetime(2026, 1, 2, 3, 4, 5, 123000),
        ),
        (
            "timestamptz",
            [
                "2026-01-02 03:00:00Z",
                "2026-01-02 03:00:00 UTC",
                "2026-01-02 04:00:00.0000000 +01:00",
            ],
            datetime(2026, 1, 2, 3, tzinfo=UTC),
        ),
        ("list<int>", ['"[1, 2]"'], [1, 2]),
    ],
)
def test_each_spelling_that_has_one_meaning_is_read(save, kind, cells, value):
    path = save("n,v\n" + "".join(f"0,{cell}\n" for cell in [*cells, ""]))
    for size in (1, 2**20):
        found = rows(path, types={"v": kind}, chunk_bytes=size)
        assert repr([row["v"] for row in found]) == repr([value] * len(cells) + [None])


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        ("int", "1.5"),
        ("int8", "0xFF"),
        ("float", "1,250.50"),
        ("bool", "2"),
        ("date", "01/02/2026"),
        ("date", "2026-01-02 10:00:00"),
        ("timestamp", "2026-01-02 10:00:00 UTC"),
        ("timestamptz", "2026-01-02 10:00:00"),
    ],
)
def test_a_cell_that_would_need_a_guess_is_named(save, kind, cell):
    with pytest.raises(JobError, match="input, offset 4: column 'v'") as failure:
        rows(save(f'n,v\n0,"{cell}"\n'), types={"v": kind})
    assert "nullValues" not in str(failure.value)
    assert ("`timestamptz`" in str(failure.value)) == kind.startswith("timestamp")
