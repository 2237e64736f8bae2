"""What happens to a row must not depend on the rows that share its batch."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce import Job, read
from podreduce.model.errors import JobError
from podreduce.testing import collect, run_job
from tests.pipeline.conftest import write

DRIFTING = [{"id": 1, "n": {"x": 1}}, {"id": 2, "n": {"y": 2.5}, "a": 1}, {"id": 3, "a": 2.5}]


def same(row):
    return row


def drifting(files=1):
    for number in range(files):
        write(f"in{files}/{number}.jsonl", "\n".join(map(json.dumps, DRIFTING[number::files])))
    return read(f"in{files}")


def lines(dataset, **fields):
    run_job(Job(dataset.write("out", format="jsonl", overwrite=True), **fields))
    parts = Path("out").glob("part-*")
    return sorted(line for part in parts for line in part.read_text().splitlines())


def test_declaring_one_column_leaves_the_other_fields_as_they_are():
    typed = drifting().map(same, types={"id": "float32"}).where("id > 0").map(same)
    assert lines(typed) == [json.dumps(row | {"id": float(row["id"])}) for row in DRIFTING]


def test_declared_types_hold_even_for_a_column_of_nulls():
    types = {"v": "list<float32>", "m": "map<string,int8>", "d": "decimal(9,2)", "none": "date"}
    rows = read("items.parquet").map(lambda _: {"v": [0.1], "m": {"a": 1}, "d": 1}, types=types)
    kinds = pa.list_(pa.float32()), pa.map_(pa.string(), pa.int8()), pa.decimal128(9, 2)
    assert collect(rows.filter(same)).schema.types == [*kinds, pa.date32()]


@pytest.mark.parametrize(
    "batched",
    [
        lambda rows: rows.map(same).map_batches(same),
        lambda rows: rows.map_batches(same, size=2),
        lambda rows: rows.map_batches(same).map_batches(same, size=2),
    ],
)
def test_every_batch_has_the_same_columns_and_types(batched):
    together = lines(batched(drifting()))
    assert together == lines(batched(drifting(files=3)), split_size=64)
    assert together[0] == '{"a": 1.0, "id": 2, "n": {"x": null, "y": 2.5}}'


def test_a_value_is_not_widened_to_its_neighbours_type():
    pq.write_table(pa.table({"f": [1.5, 2.5], "n": [{"x": 1, "y": 2}] * 2}), "wide.parquet")
    rows = read("wide.parquet").map(lambda row: row if row["f"] > 2 else {"f": 0, "n": {"x": 1}})
    assert lines(rows.named("stored").map(same))[0] == '{"f": 0, "n": {"x": 1}}'


def test_a_result_without_rows_has_the_declared_columns():
    nothing = read("items.parquet").flat_map(lambda _: [], types={"day": "date"})
    assert collect(nothing).schema == pa.schema({"day": pa.date32()})


def test_an_instance_is_torn_down_even_if_it_has_no_setup():
    class Last:
        def __call__(self, row):
            self.row = row

        def teardown(self):
            yield self.row

    assert collect(read("items.parquet").flat_map(Last()))["price"].to_pylist() == [17]


def test_text_is_not_taken_for_a_column_of_letters():
    labelled = read("items.parquet").map_batches(lambda b: {"price": b["price"], "by": "model"})
    with pytest.raises(JobError, match="gave 'model' as the column 'by'"):
        collect(labelled)


def test_a_mistake_that_only_the_data_shows_names_its_step():
    with pytest.raises(JobError, match=r"in step late, there is no column 'idd'. Did you"):
        collect(drifting().where("idd > 1").named("late"))


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_nothing_that_a_filter_changes_is_kept(form):
    def meddle(row):
        row["tags"].append(row["meta"].pop("n"))
        return True

    row = {"tags": [1], "meta": {"n": 2}}
    write("nested.jsonl", json.dumps(row))
    pq.write_table(pa.Table.from_pylist([row]), "nested.parquet")
    kept = read(f"nested.{form}").filter(meddle)
    assert lines(kept) == lines(kept.map(same)) == [json.dumps(row)]


@pytest.mark.parametrize("operation", ["map", "map_batches"])
def test_a_row_that_does_not_fit_the_declared_types_is_a_bad_record(operation):
    write("texts.jsonl", '{"n": "1"}\n{"n": "two"}\n{"n": "3"}')
    typed = getattr(read("texts.jsonl"), operation)(same, types={"n": "int"})
    with pytest.raises(JobError, match=r"(?s)doesn't fit its `types`: column 'n'.*'n': 'two'"):
        lines(typed)
    assert lines(typed, max_bad_records=1) == ['{"n": 1}', '{"n": 3}']
    (bad,) = Path("out/_bad_records").iterdir()
    assert json.loads(bad.read_text())["record"] == {"n": "two"}


def test_a_tab_in_a_column_does_not_shift_the_others_in_text_output():
    write("tabs.jsonl", '{"a": "x\\ty", "b": "z"}')
    with pytest.raises(JobError, match=r"column 'a' holds the separator '\\t'"):
        run_job(Job(read("tabs.jsonl").write("out")))
    run_job(Job(read("tabs.jsonl").write("out", separator=",")))
    assert Path("out/part-00000").read_text() == "x\ty,z\n"


def test_an_input_column_is_never_loaded_as_a_pickle():
    pickles = pa.array([b"cos\nmkdir\n(Vloaded\ntR."], pa.large_binary())
    pq.write_table(pa.table({"k": [1], "__podreduce_pickle__": pickles}), "odd.parquet")
    rows = read("odd.parquet").select("__podreduce_pickle__", "k")
    with pytest.raises(JobError, match="loading pickles can run code"):
        lines(rows.reduce(lambda _, rows: rows, by="k"))
    assert not Path("loaded").exists()
