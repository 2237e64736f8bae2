"""What a job's code can do, as its author sees it."""

import json
import random
import threading
import time
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import podreduce
from podreduce import Step, testing
from podreduce.model.errors import JobError
from podreduce.model.quantity import MIB
from podreduce.model.totals import Stat
from podreduce.stages.functions import calls
from podreduce.stages.functions.arguments import Inputs, Several
from podreduce.stages.functions.user_code import UserCode


def words(offset, line):
    for word in line.split():
        yield word, 1


def add(key, values):
    yield key, sum(values)


def test_a_module_runs_with_its_stats(run_job):
    job = run_job(
        """
        def mapper(offset, line):
            yield line, offset

        def reducer(line, offsets):
            yield line, sorted(offsets)
        """,
        "a\nbb\na\n",
    )
    assert job.lines == ["a\t[0, 5]", "bb\t[2]"]
    stats = job.totals.stats
    assert (stats[Stat.INPUT_RECORDS], stats[Stat.INPUT_BYTES]) == (3, 7)
    assert stats[Stat.SHUFFLE_RECORDS_WRITTEN] == stats[Stat.SHUFFLE_RECORDS_READ] == 3
    assert (stats[Stat.OUTPUT_RECORDS], stats[Stat.OUTPUT_BYTES]) == (2, 16)


def test_an_empty_input_succeeds(run_job):
    job = run_job("def reducer(key, values): yield key, 1", "")
    assert job.lines == []
    assert (job.output / "_SUCCESS").exists()


def test_without_code_the_records_are_copied(run_job):
    assert run_job(None, "b\na\n").lines == ["b", "a"]


def test_values_are_kept_as_they_were_yielded():
    def growing(*_):
        numbers = []
        for number in range(3):
            numbers.append(number)
            yield numbers, (numbers, {"list": numbers})

    lists = [[0], [0, 1], [0, 1, 2]]
    expected = [(each, (each, {"list": each})) for each in lists]
    assert testing.run(Step(growing), [""]).records == expected
    assert testing.run(Step(words, growing), ["a"]).records == expected
    shuffled = testing.run(Step(growing, reducers=1), [""]).records
    assert shuffled == [(tuple(key), value) for key, value in expected]


def test_values_of_the_jobs_own_classes_pass_between_steps(run_job):
    job = run_job("""
        from dataclasses import dataclass
        import podreduce

        @dataclass
        class Word:
            text: str

        def wrap(offset, line):
            yield len(line), Word(line)

        def unwrap(length, word):
            yield word.text, isinstance(word, Word)

        steps = [podreduce.Step(wrap, reducers=1), podreduce.Step(unwrap)]
        """)
    assert [line.lower() for line in job.lines] == ["b\ttrue", "a b\ttrue"]


def test_a_class_is_set_up_and_torn_down_in_each_task(run_job):
    job = run_job(
        """
        class Mapper:
            def setup(self):
                self.lines = 0

            def map(self, offset, line):
                self.lines += 1

            def teardown(self):
                yield "lines", self.lines

        class Reducer:
            def reduce(self, key, counts):
                self.counts = counts

            def teardown(self):
                yield "per task", self.counts
        """,
        "abc\n" * 6,
        split_size=13,
    )
    assert job.lines == ["per task\t[4, 2]"]


def test_globals_do_not_outlive_a_task(run_job):
    code = """
        seen = []

        def mapper(offset, line):
            seen.append(line)
            yield line, len(seen)
        """
    assert run_job(code, "a\nb\n", split_size=1).lines == ["a\t1", "b\t1"]


def test_params_counters_and_earlier_counters():
    def count(offset, line):
        podreduce.counters["lines"] += np.int64(1)
        yield line, podreduce.params["factor"]

    def share(line, factor):
        earlier = podreduce.earlier_counters()
        yield line, (factor / earlier["lines"], earlier["never counted"])

    result = testing.run([Step(count), Step(share)], ["a", "b"], params={"factor": 3})
    assert result.records == [("a", (1.5, 0)), ("b", (1.5, 0))]
    assert result.counters == {"lines": 2}


def test_packed_small_files_keep_their_names(run_job, tmp_path):
    (tmp_path / "files").mkdir()
    for number in range(50):
        (tmp_path / "files" / f"{number}.txt").write_text(f"{number}\n")
    code = "import podreduce\ndef mapper(offset, line): yield line, podreduce.input_file()"
    job = run_job(code, inputs=[{"path": str(tmp_path / "files")}])
    assert sorted(job.lines) == sorted(f"{n}\t{tmp_path}/files/{n}.txt" for n in range(50))


@pytest.mark.parametrize(("most", "expected"), [(10, (1, 5)), (3, (4, 3))])
def test_a_step_repeats_until_its_counter_or_its_maximum_stops_it(most, expected):
    def halve(name, state):
        number, _ = state
        podreduce.counters["large"] += number // 2 > 1
        yield name, (number // 2, podreduce.iteration() + 1)

    step = Step(halve, repeat=most, while_counter="large")
    assert testing.run(step, [("n", (32, 0))]).records == [("n", expected)]


def test_a_partitioner_chooses_the_parts():
    step = Step(words, add, reducers=3, partitioner=lambda word, reducers: len(word) % reducers)
    parts = testing.run(step, ["a bb ccc dddd a"]).parts
    assert parts == [[("ccc", 1)], [("a", 2), ("dddd", 1)], [("bb", 1)]]


def test_a_total_order_spreads_skewed_keys_evenly():
    r = random.Random(1)
    numbers = [int(r.lognormvariate(8, 3)) for _ in range(20_000)]
    step = Step(lambda _, line: [(int(line), None)], total_order=True, reducers=4)
    result = testing.run(step, map(str, numbers))
    assert [key for key, _ in result.records] == sorted(numbers)
    assert all(4000 < len(part) < 6000 for part in result.parts)


def test_a_later_step_and_parquet_are_sampled_evenly_too(run_job, tmp_path):
    numbers = np.random.default_rng(1).permutation(100_000)
    pq.write_table(pa.table({"key": numbers}), tmp_path / "keys.parquet")
    inputs = [{"path": str(tmp_path / "keys.parquet"), "format": "parquet"}]
    code = "import podreduce\nsame = podreduce.batch(lambda rows: rows)"
    ordered = {"mapper": {"function": "same"}, "totalOrder": True, "reducers": 4}
    for steps in ([ordered], [{}, ordered]):
        job = run_job(code, inputs=inputs, steps=steps)
        assert job.lines == list(map(str, range(100_000)))
        assert all(22_000 < p.read_text().count("\n") < 28_000 for p in job.output.glob("part-*"))


def test_reducers_zero_in_the_spec_runs_the_mapper_alone(run_job):
    code = "def mapper(o, line): yield line, 1\ndef reducer(k, v): yield 0, 0\ncombiner = reducer"
    assert run_job(code, "b\na\n", steps=[{"reducers": 0}]).lines == ["b\t1", "a\t1"]


def test_the_spec_sets_the_reducers_of_the_codes_last_step(run_job):
    code = "import podreduce\nsteps = [podreduce.Step(reducers=1)]"
    assert len(list(run_job(code, steps=[{"reducers": 3}]).output.glob("part-*"))) == 3


def test_a_combiner_shrinks_the_shuffle(run_job):
    code = """
        def mapper(offset, line):
            yield line, {value}

        def reducer(key, values):
            yield key, sum(values)

        combiner = reducer
        """
    for value, total in (("1", 500), ("offset % 8", 1000)):
        job = run_job(code.format(value=value), "a\nb\n" * 500)
        assert job.lines[0] == f"a\t{total}"
        assert job.totals.stats[Stat.SHUFFLE_RECORDS_WRITTEN] == 2


def many_values(offset, line):
    for number in range(5000):
        yield "large", f"{number:08}" * 1000
    yield "small", "x"


def test_a_key_larger_than_memory_reads_like_a_list():
    def reducer(key, values):
        first = next(iter(values))  # Stopping early disturbs nothing.
        passes = [sum(map(len, values)) for _ in range(2)]
        yield key, (len(values), first == values[0], values[-2:][-1] == values[-1], *passes)

    assert testing.run(Step(many_values, reducer), [""], slot_memory=MIB).records == [
        ("large", (5000, True, True, 40_000_000, 40_000_000)),
        ("small", (1, True, True, 1, 1)),
    ]


def test_changing_a_key_larger_than_memory_is_explained():
    with pytest.raises(JobError, match=r"values.sort\(\), but this key's 5,000 values"):
        testing.run(Step(many_values, lambda _, values: values.sort()), [""], slot_memory=MIB)


def test_progress_is_reported_while_records_finish_and_not_while_one_hangs(monkeypatch):
    monkeypatch.setattr(calls, "_WATCH_SECONDS", 0.002)
    pulsed, seen = threading.Event(), []

    def mapper(key, value):
        if key >= 5000:  # After many quick ones.
            seen.append(pulsed.wait(30))
            time.sleep(0.05)
            pulsed.clear()
            seen.append(pulsed.wait(0.02))

    task = SimpleNamespace(pulse=pulsed.set)
    with calls.Calls(UserCode("mapper", mapper), task, Several("")) as running:
        assert list(running.run([Inputs(range(5003), (range(5003),), str)], iter)) == []
    assert seen == [True, False] * 3


def test_batch_functions_map_combine_and_reduce():
    @podreduce.batch
    def mapper(batch):
        found = pc.list_flatten(pc.split_pattern(batch["line"], " "))
        return {"key": found, "count": np.ones(len(found), int), "size": pc.utf8_length(found)}

    @podreduce.batch
    def totals(batch):
        keys = batch["key"].to_pylist()
        assert keys == sorted(keys)
        table = pa.table(batch).group_by("key").aggregate([("count", "sum"), ("size", "sum")])
        yield table.rename_columns(["key", "count", "size"])

    assert testing.run(Step(mapper, totals, combiner=totals), ["bb a", "bb", "bb"]).records == [
        {"key": "a", "count": 1, "size": 1},
        {"key": "bb", "count": 3, "size": 6},
    ]


def test_batch_and_record_functions_mix():
    class Doubler:
        def setup(self):
            self.buffer = np.zeros(1, int)

        @podreduce.batch
        def map(self, batch):
            for number in batch["n"].to_pylist():
                self.buffer[0] = 2 * number
                yield {"key": ["k"], "value": self.buffer}

    rows = [{"n": number} for number in range(6)]
    result = testing.run(Step(Doubler, lambda key, values: [(key, sorted(values))]), rows)
    assert result.records == [("k", [0, 2, 4, 6, 8, 10])]


def test_a_batch_join_has_every_inputs_columns_in_every_batch(run_job, tmp_path):
    (tmp_path / "names.csv").write_text("key,name\n1,ann\n")
    (tmp_path / "orders.csv").write_text("key,item\n" + "".join(f"{n},x\n" for n in range(9)))
    code = """
        import podreduce

        mapper = podreduce.batch(lambda rows: rows)

        @podreduce.batch
        def reducer(rows):
            return {"schema": [", ".join(f"{field.name} {field.type}" for field in rows.schema)]}
        """
    inputs = [{"path": str(tmp_path / f"{n}.csv"), "format": "csv"} for n in ("names", "orders")]
    job = run_job(code, inputs=inputs, steps=[{"reducers": 3}])
    assert job.lines == ["key string, name string, item string"] * 3


def test_a_batch_reducer_gets_arrow_types_for_mixed_numbers():
    reducer = podreduce.batch(lambda batch: {"total": [pc.sum(batch["value"]).as_py()]})
    assert testing.run(Step(reducer=reducer), [("k", 1), ("k", 0.5)]).records == [{"total": 1.5}]


@pytest.mark.parametrize("reducers", [1, 5])
@pytest.mark.parametrize("split_size", [1, 10_000])
def test_a_batch_reducers_types_never_depend_on_tuning(reducers, split_size):
    def run(*values):
        step = Step(
            lambda _, line: [(line, values[int(line)])],
            podreduce.batch(lambda batch: batch),
            reducers=reducers,
        )
        lines = list(map(str, range(len(values))))
        return [repr(v) for _, v in sorted(testing.run(step, lines, split_size=split_size).records)]

    assert run(1, None, 2, 0.5) == ["1.0", "None", "2.0", "0.5"]
    assert run((1, "a"), (0.5, None)) == ["(1.0, 'a')", "(0.5, None)"]
    assert run(Decimal("1.5"), Decimal("0.25")) == ["Decimal('1.50')", "Decimal('0.25')"]
    with pytest.raises(JobError, match="the reducer can't be given its"):
        run(1, 2, "a")


@pytest.mark.parametrize("split_size", [1, 10_000])
@pytest.mark.parametrize(
    "keys", [[("a",), ("a", None)], ["a", b"a"], [(1, ("a",)), (1, (b"a",))], [(), (None,)]]
)
def test_a_batch_reducer_never_gets_two_keys_as_one(keys, split_size):
    step = Step(lambda _, line: [(keys[int(line)], 1)], podreduce.batch(lambda batch: batch))
    with pytest.raises(JobError, match="the reducer can't be given its keys"):
        testing.run(step, ["0", "1"], split_size=split_size)


BAD_RECORDS = """
    import podreduce

    def parse(offset, line):
        yield "seen", line
        yield "number", int(line)

    steps = [podreduce.Step(parse), podreduce.Step(lambda key, value: [(key, value)])]
    """


def test_bad_records_are_set_aside_without_what_they_yielded(run_job):
    job = run_job(BAD_RECORDS, b"1\nx\n\xff\n2\n", max_bad_records=2)
    assert job.lines == ["seen\t1", "number\t1", "seen\t2", "number\t2"]
    assert job.totals.stats[Stat.BAD_RECORDS] == 2
    (log,) = job.output.glob("_bad_records/*")
    entries = sorted(map(json.loads, log.read_text().splitlines()), key=lambda e: e["offset"])
    assert [(e["offset"], e["record"]) for e in entries] == [(2, "x"), (4, "\\xff")]
    assert entries[0]["error"].startswith("ValueError: invalid literal")
    assert entries[0]["file"].endswith("in.txt")


def test_one_bad_record_too_many_fails_the_job(run_job):
    with pytest.raises(JobError, match=r"(?s)maxBadRecords, 1.*offset 4, on the record 'y'"):
        run_job(BAD_RECORDS, "1\nx\ny\n", max_bad_records=1)
