"""What Hive and Spark put in ORC files. tests/deployments has the same with the real programs."""

import io
from datetime import date, datetime

import pyarrow as pa
import pyarrow.orc
import pytest

from podreduce.model.errors import JobError
from tests.formats.helpers import records, values


def orc_bytes(table, **options):
    pa.orc.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def patched(data, old, new):
    """pyarrow can't write everything that Java can, so one field of the footer is changed."""
    before, found, after = data.rpartition(old)
    assert found
    return before + new + after


def test_names_replace_hives_placeholders_only(save, tmp_path):
    save(orc_bytes(pa.table({"_col0": [1], "_col1": ["a"]})), "000000_0")
    save(orc_bytes(pa.table({"name": ["b"], "id": [2], "age": [3]})), "000001_0")
    assert values(tmp_path, format="orc", names=["id", "name", "age"]) == [
        {"id": 1, "name": "a", "age": None},
        {"id": 2, "name": "b", "age": 3},
    ]
    with pytest.raises(JobError, match=r"no column 'id'.*`names`"):
        values(tmp_path / "000000_0", format="orc", columns=["id"])


def test_char_loses_its_padding(save):
    data = orc_bytes(pa.table({"code": [" a  ", None]}))
    path = save(patched(data, b"\x08\x07 \x00", b"\x08\x11 \x04"))
    assert values(path, format="orc", where="code = ' a'") == [{"code": " a"}, {"code": None}]


def test_javas_writer_means_the_hybrid_calendar(save):
    table = pa.table({"day": [date(1000, 1, 6)], "at": [datetime(1800, 1, 1)]})
    path = save(patched(orc_bytes(table), b"H\x01b", b"H\x00b"))
    found = values(path, format="orc", columns=["day"], where="day = '1000-01-01'")
    assert found == [{"day": date(1000, 1, 1)}]
    with pytest.raises(JobError, match="legacy calendar"):
        values(path, format="orc")


def test_a_union_is_a_struct_of_its_members(save):
    members = [pa.array([1, 0, None]), pa.array(["", "a", ""])]
    union = pa.UnionArray.from_sparse(pa.array([0, 1, 0], pa.int8()), members)
    assert values(save(orc_bytes(pa.table({"u": union}))), format="orc") == [
        {"u": {"member0": 1, "member1": None}},
        {"u": {"member0": None, "member1": "a"}},
        {"u": None},
    ]


def test_a_name_with_a_dot_is_no_path(save):
    path = save(orc_bytes(pa.table({"a.b": [1], "a": [{"b": 2}]})))
    assert values(path, format="orc", columns=["a.b"]) == [{"a.b": 1}]


def test_rows_keep_their_numbers_when_stripes_are_skipped(save):
    path = save(
        orc_bytes(pa.table({"n": range(50), "s": ["a"] * 50}), stripe_size=1, batch_size=10)
    )
    found = records(path, format="orc", columns=["n"], where="n = 25")
    assert found == [(n, {"n": n}) for n in range(20, 30)]


def test_a_timestamp_that_arrow_cannot_read_is_refused(save):
    path = save(orc_bytes(pa.table({"n": [1], "until": [datetime(9999, 12, 31)]})))
    with pytest.raises(JobError, match="outside the years 1677 to 2262"):
        values(path, format="orc")
    assert values(path, format="orc", columns=["n"]) == [{"n": 1}]


def test_timestamps_are_in_the_writers_time_zone(save):
    data = orc_bytes(pa.table({"winter": [datetime(2026, 1, 1)], "summer": [datetime(2026, 7, 1)]}))
    found = values(save(patched(data, b"GMT", b"CET")), format="orc")
    assert found == [{"winter": datetime(2026, 1, 1), "summer": datetime(2026, 7, 1, 1)}]
    with pytest.raises(JobError, match="time zone, XYZ, is unknown"):
        values(save(patched(data, b"GMT", b"XYZ")), format="orc")
