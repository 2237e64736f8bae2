"""Table operations in a manifest's steps, and an input's `where` before a classic mapper."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from pydantic import ValidationError

from podreduce.model.errors import JobError
from podreduce.model.paths import anchor_paths
from podreduce.model.quantity import MIB
from podreduce.model.spec.job import JobSpec
from podreduce.testing.driver import Driver

PEOPLE = {"name": ["ann", "bob", "cy", "di"], "age": [30, 17, 45, 30]}
CODE = """
def pairs(position, row):
    yield position, ",".join(row) if isinstance(row, dict) else row
def reduce(age, rows):
    yield {"age": age, "names": "+".join(row["name"] for row in rows)}
"""


@pytest.fixture
def run(tmp_path):
    pq.write_table(pa.table(PEOPLE), tmp_path / "people.parquet")
    people = pa.table(PEOPLE).to_pylist()
    (tmp_path / "people.jsonl").write_text("".join(json.dumps(row) + "\n" for row in people))

    def run(steps, source=(), **fields):
        inputs = [{"path": "people.parquet", "format": "parquet", **dict(source)}]
        spec = {"inputs": inputs, "steps": yaml.safe_load(steps), "output": {"path": "out"}}
        spec = anchor_paths(JobSpec.model_validate(spec | fields), tmp_path)
        Driver(spec, tmp_path / "scratch", 256 * MIB).run_to_output()
        parts = sorted(Path(spec.output.path).glob("part-*"))
        return "".join(map(Path.read_text, parts)).replace("\t", " ").splitlines()

    return run


@pytest.mark.parametrize(
    ("steps", "lines"),
    [
        ("[{where: age < 18, select: [age + 1 as next, name]}]", ["18 bob"]),
        ("[{select: ['*', upper(name) as name], top: {count: 1, orderBy: age}}]", ["BOB 17"]),
        ("[{select: [age], distinct: {}}, {sort: age desc}]", ["45", "30", "17"]),
        ("[{shuffle: {}}, {aggregate: {measures: ['count(*) as n']}}]", ["4"]),
        (
            "[{where: age = 30, reduce: {function: reduce, by: [age], orderBy: name desc}}]",
            ["30 di+ann"],
        ),
        ("[{mapper: {function: pairs}}, {where: key = 2, select: [value]}]", ["name,age"]),
        ("[{where: age > 40, select: [name]}, {mapper: {function: pairs}}]", ["0 name"]),
        (
            "[{name: old, where: age > 40}, {inputs: [old, old], where: age > 1, sort: name}]",
            ["cy 45", "cy 45"],
        ),
    ],
)
def test_each_operation(run, steps, lines):
    assert run(steps, code=CODE if "function" in steps else None) == lines


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[{sort: age, distinct: {}}]", "only one of"),
        ("[{where: age > 1, mapper: {function: f}}]", "a step of their own"),
        ("[{join: {keys: [age]}}]", "needs exactly two"),
        ("[{aggregate: {measures: [sum(age)]}}]", "needs a name"),
        ("[{select: [age]}, {sort: agee}]", "Did you mean 'age'"),
    ],
)
def test_mistakes_are_refused_before_any_work(run, planned, steps, message):
    with pytest.raises((JobError, ValidationError), match=message):
        run(steps)
    assert not planned


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ({"where": "age = 30", "columns": ["name"]}, ["0 name", "3 name"]),
        (
            {
                "path": "people.jsonl",
                "format": "jsonl",
                "where": "age > 40",
                "types": {"age": "int"},
            },
            ["54 name,age"],
        ),
        (
            {"path": "people.jsonl", "format": "text", "where": "line like '%cy%'"},
            ['54 {"name": "cy", "age": 45}'],
        ),
    ],
)
def test_a_mapper_gets_only_the_records_that_match(run, source, lines):
    assert (
        run("[{mapper: {function: pairs}}]", source, code=CODE.partition("def reduce")[0]) == lines
    )


def test_a_classic_aggregate_reads_the_columns_of_its_where(run):
    steps = "[{reducer: {aggregate: count(*), by: [age]}}]"
    assert run(steps, {"where": "name < 'c'"}) == ["17 1", "30 1"]


def test_a_where_before_a_mapper_needs_types(run):
    with pytest.raises(JobError, match="needs the type of 'age'"):
        run("[]", {"path": "people.jsonl", "format": "jsonl", "where": "age > 1"})
