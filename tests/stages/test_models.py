"""Batches of a fixed size, objects kept by a slot, and async functions, in classic jobs."""

import asyncio
import functools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import podreduce
from podreduce import Step, testing
from podreduce.model.errors import AttemptError

NUMBERS = list(map(str, range(90)))


def test_batches_have_their_size_across_small_files_and_arrays_keep_their_type(run_job, tmp_path):
    for number in range(7):
        (tmp_path / f"{number}.lines").write_text("a\n" * 3)
    code = """
        import numpy, podreduce

        @podreduce.batch(size=8)
        def mapper(batch):
            rows = len(batch)
            return {"rows": [rows] * rows, "vector": numpy.ones((2, rows), "float32").T}
    """
    source = {"path": str(tmp_path / "*.lines")}
    done = run_job(code, source=source, output={"format": "parquet"}, splitSize="1Gi")
    table = pq.read_table(done.output)
    assert table["rows"].to_pylist() == [8] * 16 + [5] * 5
    assert table["vector"].type == pa.list_(pa.float32(), 2)


def test_an_object_is_loaded_once_for_each_job_and_argument(run_job):
    code = """
        import podreduce

        @podreduce.per_slot
        def model(name):
            podreduce.counters["loads"] += 1
            return name + podreduce.params["version"]

        def mapper(offset, line):
            yield model(line), None
    """
    for version in "12":
        done = run_job(code, "a\nb\na\n", source={"linesPerSplit": 1}, params={"version": version})
        assert done.lines == [f"a{version}", f"b{version}", f"a{version}"]
        assert done.totals.counters == {"loads": 2}


def test_a_per_slot_method_is_refused_since_each_task_has_another_instance():
    class Mapper:
        @podreduce.per_slot
        def model(self):
            return 1

        def map(self, offset, line):
            yield self.model(), None

    with pytest.raises(AttemptError, match="per_slot function model, which may only take"):
        testing.run(Step(Mapper), ["a"])


def test_async_calls_are_bounded_and_keep_order_counters_and_bad_records():
    in_flight = [0]

    @podreduce.concurrent(5)
    async def mapper(offset, line):
        in_flight.append(in_flight[-1] + 1)
        yield line, "first"
        await asyncio.sleep(0.001 * (3 - int(line) % 3))
        in_flight.append(in_flight[-1] - 1)
        podreduce.counters["calls"] += 1
        yield line, 1 / (int(line) - 40)

    result = testing.run(Step(mapper), NUMBERS, max_bad_records=1)
    assert [key for key, _ in result.records] == [n for n in NUMBERS if n != "40" for _ in "12"]
    assert (max(in_flight), result.counters, result.bad_records) == (5, {"calls": 90}, 1)


def test_calls_overlap_across_files_and_each_knows_its_own(run_job, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.lines").write_text(name)
    code = """
        import asyncio, pathlib, podreduce

        @podreduce.concurrent(3)
        class Mapper:
            async def setup(self):
                self.all_started = asyncio.Barrier(3)

            async def map(self, offset, line):
                await asyncio.wait_for(self.all_started.wait(), 30)
                return [(line, pathlib.Path(podreduce.input_file()).stem)]

            async def teardown(self):
                yield "the", "end"
    """
    done = run_job(code, source={"path": str(tmp_path / "*.lines")}, splitSize="1Gi")
    assert done.lines == ["a\ta", "b\tb", "c\tc", "the\tend"]


def test_a_failure_names_its_record_and_cancels_the_calls_in_flight():
    cancelled = []

    @podreduce.concurrent(3)
    async def mapper(offset, line):
        try:
            await asyncio.sleep(0.01 if line == "0" else 600)
        except asyncio.CancelledError:
            cancelled.append(line)
            raise
        raise TimeoutError("slow service")

    with pytest.raises(AttemptError, match=r"(?s)on the record '0'.*raise TimeoutError"):
        testing.run(Step(mapper), NUMBERS)
    assert {"1", "2"} <= set(cancelled)


def test_batch_mappers_and_reducers_may_be_async():
    @podreduce.concurrent(4)
    @podreduce.batch(size=4)
    async def mapper(batch):
        return {"key": np.full(len(batch), len(batch)), "value": batch["line"]}

    @podreduce.concurrent(4)
    async def reducer(size, lines):
        yield size, len(lines)

    assert testing.run(Step(mapper, reducer), NUMBERS).records == [(2, 6), (4, 84)]


def test_concurrency_needs_an_async_function():
    with pytest.raises(AttemptError, match="not `async def`"):
        testing.run(Step(podreduce.concurrent(2)(lambda offset, line: None)), NUMBERS)


def test_the_input_file_is_still_known_after_a_combiner_has_run():
    def mapper(offset, line):
        for _ in range(20_000):
            yield podreduce.input_file() is None, 1

    def summed(key, counts):
        yield key, sum(counts)

    result = testing.run(Step(mapper, summed, combiner=summed), ["a"], slot_memory=2**20)
    assert result.records == [(False, 20_000)]


def test_a_plain_wrapper_may_run_its_own_loop_or_pass_the_coroutine_on():
    async def fetch(offset, line):
        return [(line, 1)]

    blocking = functools.wraps(fetch)(lambda offset, line: asyncio.run(fetch(offset, line)))
    passing = functools.wraps(fetch)(lambda offset, line: fetch(offset, line))
    for mapper in (blocking, podreduce.concurrent(2)(passing)):
        assert testing.run(Step(mapper), ["a"]).records == [("a", 1)]
