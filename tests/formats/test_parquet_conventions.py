import json
from datetime import UTC, date, datetime
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.model.errors import JobError
from podreduce.model.spec.job import JobSpec
from podreduce.testing.driver import Driver
from tests.formats import helpers
from tests.properties.test_through_files import comparable

rows = partial(helpers.values, format="parquet")
LEGACY = {"org.apache.spark.version": "3.5.0", "org.apache.spark.legacyDateTime": ""}


def test_int96_is_an_instant_unless_pyarrow_recorded_that_it_is_not(tmp_path):
    moment = datetime(9999, 1, 1, 12)
    table = pa.table({"t": [moment], "s": [{"l": [moment]}], "m": pa.array([[("k", moment)]], MAP)})
    for stores_schema, read in ((False, moment.replace(tzinfo=UTC)), (True, moment)):
        options = {"use_deprecated_int96_timestamps": True, "store_schema": stores_schema}
        pq.write_table(table, tmp_path / "in", **options)
        assert rows(tmp_path) == [{"t": read, "s": {"l": [read]}, "m": {"k": read}}]


MAP = pa.map_(pa.string(), pa.timestamp("us"))


@pytest.mark.parametrize("metadata", [LEGACY, {"org.apache.spark.version": "2.4.8"}])
def test_dates_in_the_legacy_calendar_keep_their_year_month_and_day(tmp_path, metadata):
    # Each pair is one day, in the Julian and in the Gregorian calendar.
    days = {
        date(1582, 10, 4): date(1582, 10, 14),
        date(1500, 3, 1): date(1500, 3, 11),
        date(1500, 2, 28): date(1500, 3, 9),
        date(1000, 1, 1): date(1000, 1, 6),
        date(1, 1, 3): date(1, 1, 1),
        date(1582, 10, 15): date(1582, 10, 15),
        None: None,
    }
    pq.write_table(pa.table({"d": list(days.values())}, metadata=metadata), tmp_path / "in")
    assert [row["d"] for row in rows(tmp_path)] == list(days)


def test_an_old_timestamp_in_the_legacy_calendar_is_a_bad_record(tmp_path):
    table, bad = pa.table({"t": [[datetime(2026, 1, 1)], [datetime(1800, 1, 1)], []]}), []
    pq.write_table(table.replace_schema_metadata(LEGACY), tmp_path / "in")
    with pytest.raises(JobError, match=r"offset 1: column 't' .* legacy calendar"):
        rows(tmp_path)
    assert len(rows(tmp_path, reject=bad.append)) == 2
    assert [record.position for record in bad] == [1]
    modern = {"org.apache.spark.version": "3.5.0"}
    pq.write_table(table.replace_schema_metadata(modern), tmp_path / "in")
    assert rows(tmp_path) == table.to_pylist()


def test_a_range_index_of_pandas_is_a_column_if_it_has_a_name(tmp_path):
    frame = pd.DataFrame({"n": range(5)}, pd.RangeIndex(100, 90, -2, name="id"))
    frame.to_parquet(tmp_path / "in", row_group_size=2)
    assert rows(tmp_path, split_size=50) == frame.reset_index().to_dict("records")
    assert rows(tmp_path, columns=["id"])[-1] == {"id": 92}
    frame.rename_axis(None).to_parquet(tmp_path / "in")
    assert rows(tmp_path)[0] == {"n": 0}


def test_a_value_that_does_not_fit_its_declared_type_is_a_bad_record(tmp_path):
    pq.write_table(pa.table({"n": ["1", "x", "3"]}), tmp_path / "in")
    bad = []
    found = helpers.records(tmp_path, format="parquet", types={"n": "int"}, reject=bad.append)
    assert (found, [record.position for record in bad]) == ([(0, {"n": 1}), (2, {"n": 3})], [1])


def test_rows_after_an_empty_page_are_never_lost_in_silence(tmp_path):
    """With these settings pyarrow writes an empty page, and then stops reading at it."""
    table = pa.table({"l": [[True]]})
    pq.write_table(table, tmp_path / "in", data_page_version="2.0", data_page_size=1)
    if sum(map(len, pq.ParquetFile(tmp_path / "in").iter_batches())):
        pytest.skip("this pyarrow reads the file")
    with pytest.raises(JobError, match="1 rows of row group 0 can't be decoded"):
        rows(tmp_path)


OUT_OF_PYTHON_S_RANGE = ["ul_observation_date"]
REFUSED = {"incorrect_map_schema": "Map keys", "int96_from_spark": "offset 5: .*INT96"}


@pytest.mark.parametrize("code", [None, "def mapper(_, row): yield None, row"])
@pytest.mark.parametrize("format", ["parquet", "jsonl"])
def test_parquet_testing_converts_and_passes_through_a_mapper(public_data, tmp_path, code, format):
    paths = sorted(public_data.glob("parquet-testing/*.parquet"))
    assert len(paths) > 50
    for path in paths:
        out = tmp_path / path.stem / "out"
        source, output = (
            {"path": str(path), "format": "parquet"},
            {"path": str(out), "format": format},
        )
        spec = JobSpec.model_validate({"inputs": [source], "output": output, "code": code})
        run = Driver(spec, out.parent, 2**28).run_to_output
        if path.stem in REFUSED:
            with pytest.raises(JobError, match=REFUSED[path.stem]):
                run()
            continue
        run()
        file = pq.ParquetFile(path, coerce_int96_timestamp_unit="us")
        expected, parts = file.read_row_groups(range(file.num_row_groups)), out.glob("part-*")
        if format == "jsonl":
            found = [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]
            assert [list(row) for row in found] == [expected.column_names] * len(expected), path
            continue
        table = pq.read_table(out)
        assert len(table) == len(expected), path
        for name in expected.column_names if len(table) else ():
            ours, theirs = table[name], expected[name]
            if pa.types.is_timestamp(theirs.type):  # pyarrow gives INT96 no time zone.
                theirs = theirs.cast(ours.type)
            if name in OUT_OF_PYTHON_S_RANGE:
                assert ours.equals(theirs.cast(ours.type))
            else:
                assert comparable(ours.to_pylist()) == comparable(theirs.to_pylist()), path


def test_text_that_is_not_utf8_is_a_bad_record(tmp_path):
    text = pa.array([b"a", b"\xff", "é".encode()]).view(pa.string())
    for column in (text, pa.ListArray.from_arrays([0, 1, 2, 3], text)):
        pq.write_table(pa.table({"t": column}), tmp_path / "in")
        with pytest.raises(JobError, match=r"offset 1: column 't' .* not UTF-8"):
            rows(tmp_path)
        assert len(rows(tmp_path, reject=lambda _: None)) == 2
    assert rows(tmp_path, types={"t": "list<binary>"})[1] == {"t": [b"\xff"]}
