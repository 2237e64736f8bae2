import csv
import gzip
import io
import json
import random
from datetime import date
from decimal import Decimal
from functools import partial

import pytest

from podreduce.formats.csv import rows as csv_rows
from podreduce.model import slow_paths
from podreduce.model.errors import JobError
from podreduce.model.totals import Stat
from podreduce.storage import Storage
from tests.formats import helpers

records = partial(helpers.records, format="csv")
rows = partial(helpers.values, format="csv")

CLEAN = [{"id": "1", "name": "Zoë"}, {"id": "2", "name": "b"}]


def test_a_quoted_line_break_at_every_split_size(save):
    path = save('id,t\n1,"x\n2,y\n"\n3,z\n')
    for size in range(1, 23):
        found = records(path, split_size=size)
        assert found == [(5, {"id": "1", "t": "x\n2,y\n"}), (16, {"id": "3", "t": "z"})]


def random_cell(chance):
    if chance.random() < 0.3:
        return chance.choice(["a", '5"', 'a""b', 'x"y"'])
    text = "".join(chance.choices(["\n", "\r\n", "\r", ",", '""', "a"], k=chance.randrange(5)))
    return f'"{text}"'


@pytest.mark.parametrize("seed", range(40))
def test_each_row_is_read_once_as_python_reads_it(save, monkeypatch, seed):
    monkeypatch.setattr(csv_rows, "PROBE_BYTES", 8)
    chance = random.Random(seed)
    lines = ["a,b", *(f"{random_cell(chance)},{random_cell(chance)}" for _ in range(8))]
    text = "".join(line + chance.choice(["\n", "\r\n", "\r", "\n\n"]) for line in lines)
    path = save(text.rstrip() if seed % 2 else text)
    whole = records(path)
    assert [row for _, row in whole] == list(csv.DictReader(io.StringIO(text, newline="")))
    for size in (1, 5, 17):
        assert records(path, split_size=size, chunk_bytes=chance.randrange(1, 60)) == whole


def test_a_long_cell_that_looks_like_rows(save):
    cell = "1,x\n" * 20_000
    path = save(f'id,t\n1,"{cell}"\n2,z\n')
    assert rows(path, split_size=7000) == [{"id": "1", "t": cell}, {"id": "2", "t": "z"}]


@pytest.mark.parametrize("row", ["12345,abc\n", '12345,"a\nb"\n'])
def test_small_splits_do_not_each_read_the_whole_file(save, row):
    path, storage = save("id,t\n" + row * 200_000), Storage()
    read = helpers.chunks(path, format="csv", split_size=100_000, storage=storage)
    assert sum(map(len, read)) == 200_000
    assert storage.traffic.stats[Stat.INPUT_BYTES] < 3 * path.stat().st_size


def test_a_wrong_promise_of_single_lines_fails(save):
    path = save('id,t\n1,"x\n2,y"\n3,z\n')
    for size in range(1, 22):
        with pytest.raises(JobError, match=r"csv\.multiline"):
            rows(path, split_size=size, csv={"multiline": False})
    assert len(rows(save('id,t\n1,"x,"\n3,z\n'), split_size=2, csv={"multiline": False})) == 2


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('\ufeff"id",name\n1,Zoë\n2,b\n', {}),
        ("id,name\r\n1,Zoë\r\n2,b", {}),
        ("id,name,,\n1,Zoë,,\n2,b,,\n", {}),
        ("id, name\n1, Zoë\n2, b\n", {}),
        ("id;name\n1;Zoë\n2;b\n", {}),
        ("id\tname\n1\tZoë\n2\tb\n", {}),
        ("sep=;\nid;name\n1;Zoë\n2;b\n", {}),
        ("\n,\nid, name\n\n1,Zoë\n,\n  \n2,b\n,\n\n", {}),
        ('Staff, "all"\n\nid,name\n1,Zoë\n2,b\n', {"skipRows": 1}),
        ("\ufeff1,Zoë\n2,b\n", {"header": False, "names": ["id", "name"]}),
        ("a:a\n1:Zoë\n2:b\n", {"delimiter": ":", "names": ["id", "name"]}),
    ],
)
def test_files_as_people_save_them(save, text, options):
    for size in (1, 6, None):
        assert rows(save(text), csv=options, split_size=size) == CLEAN
    assert rows(save(gzip.compress(text.encode()), "in.csv.gz"), csv=options) == CLEAN
    assert rows(save(text.encode("utf-16-le")), csv=options, encoding="utf-16-le") == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Staff\nid,name\n1,a\n", r"offset 6: the row has 2 cells.*csv\.skipRows"),
        ("Staff\n\nid\tname\n1\ta\n", r"first row has no delimiter.*csv\.skipRows"),
        ("Staff,\nid,name\n1,a\n", r"column 2 has no name.*csv\.skipRows"),
        ('id, name\n1, "a"\n', "a space before its opening quote"),
        ("id,id\n1,2\n", r"'id' appears twice.*csv\.names"),
        ("id;price, net\n1;2,5\n", r"both ',' and ';': set `csv\.delimiter`"),
        ("id,name\n1,a\n2\n", "offset 12: the row has 1 cells"),
        ('id,name\n1,"a\n2,b\n', "offset 8: a quote in this row is never closed"),
        ('id,name\n1,"a "b" c"\n', "offset 14: text follows the quote"),
        (b"id,name\n1,Zo\xeb\n", "offset 8: byte 0xeb .*`encoding`"),
        (b"id,n\xe4me\n1,a\n", "offset 0: byte 0xe4 .*`encoding`"),
    ],
)
def test_what_is_wrong_is_named(save, text, message):
    with pytest.raises(JobError, match=message):
        rows(save(text))


def test_a_row_over_the_limit(save):
    with pytest.raises(JobError, match="offset 4: a row is longer than maxRecordSize"):
        rows(save('a,b\n1,"' + "x\n" * 100 + '"\n'), max_record_size=50)


def test_columns_go_by_each_file_s_own_header(save, tmp_path):
    save("x,y\n1,2\n", "a"), save("y,x\n3,4\n", "b"), save("", "c"), save("x,y\n", "d")
    assert [row["x"] for row in rows(tmp_path)] == ["1", "4"]


def test_cells_are_strings_unless_declared(save):
    path = save("a,b,c,d,e\nNA,007,1e5,2026-01-02,0.10\n,,,,1\n")
    assert rows(path, columns=["c", "a", "b"])[0] == {"c": "1e5", "a": "NA", "b": "007"}
    types = {"b": "int", "c": "float", "d": "date", "e": "decimal(5,2)"}
    assert rows(path, types=types, csv={"nullValues": ["NA"]}) == [
        {"a": None, "b": 7, "c": 1e5, "d": date(2026, 1, 2), "e": Decimal("0.10")},
        {"a": "", "b": None, "c": None, "d": None, "e": Decimal(1)},
    ]
    with pytest.raises(JobError, match=r"offset 10: column 'a' .*'NA'.*csv\.nullValues"):
        rows(path, types={"a": "int"})
    with pytest.raises(JobError, match="no column 'z'"):
        rows(path, columns=["z"])


def test_blank_rows_can_be_kept(save):
    assert rows(save("a,b\n,\n\n"), csv={"keepBlankRows": True}) == [{"a": "", "b": ""}]


def test_bad_rows_can_be_set_aside(save):
    bad = []
    found = records(save("n,t\n1,a\nx,b\n2\n3,c\n"), types={"n": "int"}, reject=bad.append)
    assert [(offset, row["n"]) for offset, row in found] == [(4, 1), (14, 3)]
    assert [record.data for record in bad] == [b"x,b", b"2"]


def test_folders_are_columns(save, tmp_path):
    save("n\n1\n", "dt=2026-01-01/city=a%2Fb/p")
    save("n,city\n2,own\n", "dt=__HIVE_DEFAULT_PARTITION__/city=x/p")
    assert rows(tmp_path, types={"dt": "date"}) == [
        {"n": "1", "dt": date(2026, 1, 1), "city": "a/b"},
        {"n": "2", "dt": None, "city": "own"},
    ]
    assert rows(tmp_path, columns=["city"]) == [{"city": "a/b"}, {"city": "own"}]


def test_csv_spectrum(public_data):
    paths = list((public_data / "csv-spectrum/csvs").iterdir())
    assert len(paths) == 11
    for path in paths:
        expected = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_bytes())
        assert rows(path) == rows(path, split_size=1) == expected


@pytest.mark.parametrize(("blank_row", "parsed_again"), [("", 0), (",\r\n", 3)])
def test_only_a_blank_row_takes_a_sparse_column_off_the_fast_path(save, blank_row, parsed_again):
    slow_paths.taken.clear()
    path = save(f"a,b\r\n1,\r\n{blank_row}2,x\r\n")
    assert helpers.values(path, format="csv", columns=["b"]) == [{"b": ""}, {"b": "x"}]
    assert slow_paths.taken[slow_paths.SlowPath.BESIDE_ODD_ROWS] == parsed_again
