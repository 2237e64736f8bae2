"""Neither a column's name nor the first value that a task sees decides what records are."""

from datetime import UTC, date, datetime
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce import Step, aggregate, testing
from podreduce.model.errors import JobError

SHOW = "from podreduce import Step\ndef show(key, value): yield repr(key), repr(value)\n"
LITERALS = "import podreduce\ndef mapper(offset, line): yield eval(line)\n"


@pytest.mark.parametrize("names", [("key", "value"), ("a", "b"), ("#0", "#1")])
@pytest.mark.parametrize("before", ["", "Step(),", "Step(reducers=2),"])
def test_a_table_reaches_a_mapper_as_rows_whatever_its_header(run_job, names, before):
    text = ",".join(names) + "\nx,1\n"
    job = run_job(SHOW + f"steps = [{before} Step(show)]", text, source={"format": "csv"})
    assert [line.split("\t")[1] for line in job.lines] == [
        repr(dict(zip(names, "x1", strict=True)))
    ]


def test_rows_in_a_test_stay_rows():
    rows = [{"key": "x", "value": 1}]
    assert testing.run(Step(lambda number, row: [(number, row)]), rows).records == [(0, rows[0])]


tunings = pytest.mark.parametrize(("size", "reducers"), [(1000, 1), (1, 1), (30, 3)])


@tunings
@pytest.mark.parametrize(
    ("records", "lines"),
    [
        ([("fr", None), ("x", {"c": "fr", "n": 1}), ("y", None)], ["\t2\t", "fr\t1\t1"]),
        ([("fr", None), ("x", {"n": 1}), ("x", None)], ["fr\t1\t", "x\t2\t1"]),
        ([("fr", None), ("fr", None)], ["fr\t2\t"]),
    ],
    ids=["fields", "key", "undecided"],
)
def test_by_has_one_meaning_for_the_whole_step(run_job, records, lines, size, reducers):
    code = LITERALS + "reducer = podreduce.aggregate('count', 'sum(n)', by='c')"
    text = "\n".join(map(repr, records))
    assert (
        sorted(run_job(code, text, splitSize=size, steps=[{"reducers": reducers}]).lines) == lines
    )


@tunings
def test_by_cannot_mean_a_field_of_only_some_values(run_job, size, reducers):
    code = LITERALS + "reducer = podreduce.aggregate('count', by='c')"
    with pytest.raises(JobError, match="some of the mapper's values have as fields and others"):
        run_job(code, "1, {'c': 1}\n1, {'d': 1}", splitSize=size, steps=[{"reducers": reducers}])


def test_an_aggregate_by_key_is_a_table():
    step = Step(reducer=aggregate("sum(n) as value", by="key"))
    assert testing.run(step, [("k", {"n": 1})]).records == [{"key": "k", "value": 1}]


NOON = datetime(2026, 1, 1, 12)


@pytest.mark.parametrize("key", ["row['k']", "(None if n else 1, row['k'])"])
@pytest.mark.parametrize(
    ("one", "other", "kinds"),
    [
        (NOON, NOON.replace(tzinfo=UTC), "datetime.*aware datetime"),
        (date(2026, 1, 1), NOON, "date,.*datetime"),
        ("a", b"a", "str.*bytes"),
        (UUID(int=1), str(UUID(int=1)), "uuid.*str"),
        (1, 1.0, None),
    ],
)
def test_inputs_whose_keys_can_never_be_equal_are_named(run_job, tmp_path, key, one, other, kinds):
    for name, value in {"one": one, "other": other}.items():
        pq.write_table(pa.table({"k": [value, value]}), tmp_path / name)
    inputs = [{"path": str(tmp_path / name), "format": "parquet"} for name in ("one", "other")]
    code = f"def mapper(n, row): yield {key}, 1\ndef reducer(k, ones): yield None, len(ones)"
    if kinds is None:
        assert sum(map(int, run_job(code, inputs=inputs).lines)) == 4
        return
    with pytest.raises(JobError, match=f"/one are of type {kinds}, so no two can be equal"):
        run_job(code, inputs=inputs)
