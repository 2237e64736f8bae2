import itertools
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import podreduce
from podreduce.sql import engine
from podreduce.stages.tables import queries
from podreduce.tasks import map_input, plan, rounds, task_run


@pytest.fixture
def dataset(tmp_path):
    """Writes columns to Parquet, or a list of rows to JSON Lines, and reads the file."""
    numbers = itertools.count()

    def write(data, **fields):
        if isinstance(data, list):
            path = tmp_path / f"{next(numbers)}.jsonl"
            path.write_text("".join(json.dumps(row) + "\n" for row in data))
        else:
            path, table = tmp_path / f"{next(numbers)}.parquet", pa.table(data)
            pq.write_table(table, path, row_group_size=len(table) // 4 + 1)
        return podreduce.read(path, **fields)

    return write


@pytest.fixture
def tune(monkeypatch):
    """Gives small data the reducers, spills and join blocks that only large data would get."""
    count_reducers, shuffle_memory = rounds.count_reducers, task_run.shuffle_memory

    def tune(reducers=None, memory=None):
        def counted(step, *others):
            own = count_reducers(step, *others)
            return reducers if reducers and own and step.reducers is None else own

        monkeypatch.setattr(rounds, "count_reducers", counted)
        monkeypatch.setattr(task_run, "shuffle_memory", lambda slot: memory or shuffle_memory(slot))

    return tune


@pytest.fixture(autouse=True)
def small_inputs_get_queries(monkeypatch):
    monkeypatch.setattr(map_input, "WORTH_A_QUERY", 0)


@pytest.fixture
def without_queries(monkeypatch):
    """Call it to run all operations one by one: by plan, or because each query fails."""

    def refuse(*_):
        raise engine.NotInSqlError

    def fail(*_):
        raise engine.QueryError

    def turn_off(by_plan=True):
        monkeypatch.setattr(engine.Engine, "run", fail)
        if by_plan:
            monkeypatch.setattr(queries.Query, "rows", refuse)

    return turn_off


@pytest.fixture
def planned(monkeypatch):
    """The tasks of each round that has been planned, by its step's name."""
    tasks = {}

    def plan_round(assignment, storage, home, graph, node, job):
        tasks[node.name] = rounds.plan_round(assignment, storage, home, graph, node, job)
        return tasks[node.name]

    monkeypatch.setattr(plan, "plan_round", plan_round)
    return tasks
