"""A pipeline's Python operations, called as a step calls them."""

import asyncio
import json
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import podreduce
from podreduce import testing
from podreduce.model.errors import AttemptError
from podreduce.records.shape import is_pairs, pairs
from podreduce.records.types.lossless import rows_to_python
from podreduce.shuffle.groups import Groups
from podreduce.stages.bad_records import BadRecords
from podreduce.stages.functions import rows
from podreduce.stages.functions.row_chunks import as_batches, as_chunks

TABLE = pa.record_batch(
    {
        "key": pa.array([1, 2, 3], pa.int8()),
        "value": pa.array([Decimal("1.50"), None, Decimal("3.25")], pa.decimal128(5, 2)),
    }
)


@pytest.fixture
def task(tmp_path):
    return SimpleNamespace(pulse=lambda: None, scratch=tmp_path, bad_records=None, source=None)


def chunks(*batches):
    return as_chunks(batches or [TABLE], "the table")


def listed(result):
    return [row for batch in as_batches(result) for row in rows_to_python(batch)]


def test_a_filter_keeps_types_and_values_whatever_it_assigns(task):
    def is_odd(row):
        row["value"] = "changed"
        return row["key"] % 2

    kept = rows.map_rows(lambda row: row, task, rows.filter_rows(is_odd, task, chunks()))
    assert list(as_batches(kept)) == [TABLE.take([0, 2])]
    (batch,) = as_batches(rows.filter_rows(lambda row: row["key"] == 2, task, chunks()))
    assert batch == TABLE.slice(1, 1)
    assert not is_pairs(batch)


def test_a_column_that_outgrows_its_type_is_widened(task):
    result = rows.map_rows(lambda row: {"key": row["key"] * 100}, task, chunks())
    assert listed(result) == [{"key": 100}, {"key": 200}, {"key": 300}]


def test_a_row_is_kept_as_it_was_when_yielded(task):
    def growing(row):
        row = {"seen": []}
        for number in range(2):
            row["seen"].append(number)
            yield row

    assert (
        listed(rows.flat_map_rows(growing, task, chunks())) == [{"seen": [0]}, {"seen": [0, 1]}] * 3
    )


def test_a_class_is_set_up_and_may_yield_at_the_end(task):
    class Total:
        def setup(self):
            self.total = 0

        def __call__(self, row):
            self.total += row["key"]

        def teardown(self):
            yield {"total": self.total}

    result = rows.flat_map_rows(Total, task, chunks(), types={"total": "int16", "note": "string"})
    (batch,) = as_batches(result)
    assert batch == pa.record_batch(
        {"total": pa.array([6], "int16"), "note": pa.nulls(1, "string")}
    )


async def inverse_later(row):
    await asyncio.sleep(0.002 * (3 - row["n"] % 3))
    return inverse(row)


def inverse(row):
    return {"inverse": 1 / row["n"]}


@pytest.mark.parametrize(("function", "concurrency"), [(inverse, None), (inverse_later, 4)])
def test_a_later_operation_names_the_input_record_and_sets_it_aside(task, function, concurrency):
    def run():
        spread = rows.flat_map_rows(lambda row: [{"n": row["key"] - 2}] * 2, task, chunks())
        return listed(rows.map_rows(function, task, spread, concurrency=concurrency))

    with pytest.raises(AttemptError) as failure:
        run()
    assert "in the table at offset 1, on the record {'n': 0}" in str(failure.value)
    assert 'return {"inverse": 1 / row["n"]}' in str(failure.value)
    assert "concurrent" not in str(failure.value)
    task.bad_records = BadRecords(task.scratch / "bad", 2)
    assert [row["inverse"] for row in run()] == [-1, -1, 1, 1]
    logged = map(json.loads, task.bad_records.path.read_text().splitlines())
    assert [(entry["offset"], entry["record"]) for entry in logged] == [(1, {"n": 0})] * 2


@pytest.mark.parametrize(
    ("operation", "function", "message"),
    [
        (rows.map_rows, lambda row: None, "returned None, but must return one row"),
        (rows.map_rows, lambda row: (yield row), "use flat_map"),
        (rows.map_rows, lambda row: 5, "gave 5, but a row is a dict"),
        (rows.map_rows, lambda row: {1: 2}, "names must be text"),
        (rows.map_rows, lambda row: next(iter(())), "StopIteration"),
        (rows.flat_map_rows, lambda row: row, "Yield each row as a dict"),
        (rows.filter_rows, lambda row: (yield row), "whether to keep the row"),
    ],
)
def test_a_wrong_result_is_explained(task, operation, function, message):
    with pytest.raises(AttemptError, match=message):
        listed(operation(function, task, chunks()))


def test_batches_have_the_size_asked_for_and_stay_rows(task):
    def described(batch):
        return {"key": [len(batch)], "value": np.ones((1, 2), np.float32)}

    result = rows.map_row_batches(described, task, chunks(TABLE, TABLE, TABLE), size=4)
    batches = list(as_batches(result))
    assert [batch["key"][0].as_py() for batch in batches] == [4, 4, 1]
    assert batches[0]["value"].type == pa.list_(pa.float32(), 2)
    assert not any(map(is_pairs, batches))


def test_reduce_gets_whole_keys_even_in_pieces(task):
    def groups(keys, starts, more=False):
        table = pa.record_batch({"k": pa.array(keys, pa.int8()), "n": range(len(keys))})
        source = pairs(table["k"], table.to_struct_array())
        return Groups(source, np.arange(len(keys)), np.array(starts), more)

    def counted(key, own):
        yield {"k": key, "rows": len(own), "sum": sum(row["n"] for row in own)}

    given = [groups([1, 1, 2], [0, 2]), groups([3, 3], [0], more=True), groups([3, 3], [0])]
    batches = list(as_batches(rows.reduce_rows(counted, task, iter(given), by="k")))
    assert pa.concat_batches(batches).to_pydict() == {
        "k": [1, 2, 3],
        "rows": [2, 1, 4],
        "sum": [1, 2, 2],
    }
    assert batches[0]["k"].type == pa.int8()


DOCUMENTS = [
    {"key": 1, "text": 'é\n"', "meta": {"tags": [1.5, None]}},
    {"text": "b", "value": None},
    {},
    {"key": "other", "big": 2**70},
]


@pytest.mark.parametrize("layout", [{}, {"types": {"text": "string"}}, {"compression": "gzip"}])
def test_json_rows_keep_their_own_fields_through_python(tmp_path, layout):
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in DOCUMENTS)
    (tmp_path / "in.jsonl").write_text(text)
    kept = podreduce.read(str(tmp_path / "in.jsonl")).filter(lambda row: True).map(lambda row: row)
    testing.run_job(podreduce.Job(kept.write(str(tmp_path / "out"), format="jsonl", **layout)))
    (part,) = tmp_path.glob("out/part-*")
    assert pa.input_stream(part).read().decode() == text


def test_a_value_that_json_cannot_hold_is_named(tmp_path):
    (tmp_path / "in.txt").write_text("a")
    odd = podreduce.read(str(tmp_path / "in.txt")).map(lambda row: {"thing": object()})
    with pytest.raises(Exception, match="in column 'thing', a value of type object"):
        testing.run_job(podreduce.Job(odd.write(str(tmp_path / "out"), format="jsonl")))
