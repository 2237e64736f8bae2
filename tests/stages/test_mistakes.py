"""A mistake in a job is named in the job's own terms."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.model.errors import AttemptError, JobError, Reason

MAPPER = "def mapper(offset, line):\n    yield line, 1\n"
REDUCER = "def reducer(key, values):\n    yield key, 1\n"
IMPORT = "import podreduce\n"

INVALID = [
    (MAPPER + "def reduce(k, v): yield k, 1", "has 'reduce' but no 'reducer'"),
    (REDUCER + "def map(k, v): yield k, 1", "has 'map' but no 'mapper'"),
    (REDUCER + "def maper(k, v): yield k, 1", "has 'maper' but no 'mapper'"),
    (MAPPER + REDUCER + "combine = reducer", "has 'combine' but no 'combiner'"),
    (IMPORT + MAPPER + "reduce = podreduce.aggregate('sum')", "has 'reduce' but no 'reducer'"),
    (MAPPER + "def setup(): pass", "setup is never called"),
    (MAPPER + "total_order = True", "podreduce.Step(mapper, reducer, total_order=True)"),
    (IMPORT + MAPPER + "step = podreduce.Step(mapper)", "steps = [step]"),
    (MAPPER + "def reduce_words(k, v): yield k, 1", "has 'reduce_words' but no 'reducer'"),
    (IMPORT + MAPPER + "STEPS = [podreduce.Step(mapper)]", "has 'STEPS' but no 'steps'"),
    (IMPORT + MAPPER + REDUCER + "steps = [podreduce.Step(mapper)]", "reducer is never used"),
    (IMPORT + MAPPER + REDUCER + "steps = [podreduce.Step(None, reducer)]", "mapper is never used"),
    ("class Mapper:\n def map(s, a, b): pass\n def tearDown(s): pass", "but no 'teardown'"),
    ("class Mapper:\n def map(s, a, b): pass\n def reduce(s, a, b): pass", "has no reducer"),
    (REDUCER + "class SalesMapper:\n def map(s, a, b): pass", "'SalesMapper' but no 'mapper'"),
    (MAPPER + "reducer = sum", "write podreduce.aggregate('sum')"),
    ("def mapper(batch): return batch", "mark it @podreduce.batch"),
    ("x = 1", "defines no mapper, reducer, steps or job"),
    ("def mapper(offset, line)\n    pass", "line 1\n    def mapper(offset, line)"),
    ("import missing_module", "No module named 'missing_module'"),
    ("raise SystemExit(3)", "SystemExit: 3"),
    ("def mapper(line): yield line, 1", "the mapper must take (key, value), but it takes (line)"),
    (IMPORT + "@podreduce.batch\ndef mapper(a, b): pass", "must take (batch)"),
    ("async def combiner(a, b): yield a, b\nreducer = combiner", "can't be async"),
    ("mapper = 'words'", "must be a function or a class, not 'words'"),
    ("class Mapper:\n    def mapper(self, a, b): pass", "needs a method map(self, key, value)"),
    ("class Mapper:\n    def map(a, b): pass", "Mapper.map must take (self, key, value)"),
    ("class Mapper:\n def map(s, a, b): pass\n def setup(s): yield", "setup can't yield"),
    (MAPPER + "combiner = lambda k, v: []", "it has no reducer, so its combiner would never"),
    (MAPPER + REDUCER + "def partitioner(key): return 0", "must take (key, reducers)"),
    (IMPORT + "reducer = podreduce.aggregate('avg')", "'avg' is not an aggregate"),
    (IMPORT + "mapper = podreduce.aggregate('sum')", "aggregate can't be a mapper"),
    (IMPORT + REDUCER + "combiner = podreduce.aggregate('count')", "can't be a combiner"),
    (IMPORT + "steps = [podreduce.Step(reducers=-1)]", "reducers must be a whole number"),
    (IMPORT + "podreduce.param", "podreduce has no 'param'"),
    (IMPORT + "podreduce.params['n']", "the job has no parameter 'n'"),
]


@pytest.mark.parametrize(("code", "message"), INVALID)
def test_an_invalid_job_changes_nothing(run_job, tmp_path, code, message):
    with pytest.raises(JobError) as refused:
        run_job(code)
    assert refused.value.reason == Reason.INVALID_JOB
    assert message in str(refused.value)
    assert sorted(path.name for path in (tmp_path / "job-0").iterdir()) == ["in.txt", "scratch"]


def test_a_missing_function_is_named_with_its_likely_meaning(run_job):
    with pytest.raises(JobError, match=r"the code has no 'maper'\. Did you mean 'mapper'"):
        run_job(MAPPER, steps=[{"mapper": {"function": "maper"}}])


def test_names_that_are_in_use_are_no_near_misses(run_job):
    code = """
        from functools import reduce

        def combine(a, b):
            return a + b

        def mapper(offset, line):
            yield reduce(combine, line.split()), None
        """
    assert run_job(code).lines == ["ab", "b"]


def test_a_mapper_that_raises_shows_its_own_traceback_and_the_record(run_job, tmp_path):
    code = """
        def parse(text):
            return 1 / int(text)

        def mapper(offset, line):
            yield parse(line), None
        """
    with pytest.raises(AttemptError) as failed:
        run_job(code, "1\n" * 3000 + "0\n1\n")
    assert not isinstance(failed.value, JobError)
    assert [line for line in str(failed.value).splitlines() if line.strip(" ~^")] == [
        "the mapper raised ZeroDivisionError: division by zero",
        f"in {tmp_path}/job-0/in.txt at offset 6000, on the record '0'",
        "Traceback (most recent call last):",
        '  File "<code>", line 5, in mapper',
        "    yield parse(line), None",
        '  File "<code>", line 2, in parse',
        "    return 1 / int(text)",
        "ZeroDivisionError: division by zero",
    ]


@pytest.mark.parametrize("ending", ["yield line, 1", "return [(line, 1)]"])
def test_stop_iteration_is_a_failure_and_not_the_end(run_job, ending):
    code = f"def mapper(offset, line):\n    if line == '3': next(iter([]))\n    {ending}"
    with pytest.raises(AttemptError, match=r"(?s)offset 4, on the record '3'.*next\(iter"):
        run_job(code, "1\n2\n3\n4\n")


FAILING = [
    ("def mapper(o, line): return line, 1", "returned ('a b', 1). Write `yield key, value`"),
    ("def mapper(o, line): yield 'ab'", "yielded 'ab', which is not a key and a value"),
    ("def mapper(o, line): yield {'a': 1, 'b': 2}", "not a key and a value"),
    ("def mapper(o, line): yield 1, 2, 3", "yielded (1, 2, 3)"),
    ("def mapper(o, line): yield from [('a', 1)] * 99 + [7]", "yielded 7"),
    ("def mapper(o, line): yield 1, (x for x in line)", "can't be pickled"),
    ("def mapper(o, line): open('side.csv')", "ship the file with `files`"),
    ("def mapper(o, line): raise SystemExit(0)", "raised SystemExit: 0"),
    (REDUCER + "def mapper(o, line): yield {1}, 1", "a key of type set can't be shuffled"),
    (MAPPER + "def reducer(key, values): yield key, 1 / 0", "on the key 'a b'"),
    (MAPPER + REDUCER + "def combiner(k, v): yield 'b', 1", "changed its key to 'b'"),
    (REDUCER + "def combiner(k, v): yield 0, 1", "changed its key to 0"),
    (
        IMPORT
        + REDUCER
        + "steps = [podreduce.Step(None, reducer, reducers=2, partitioner=divmod)]",
        "the partitioner returned",
    ),
    (IMPORT + "mapper = podreduce.batch(lambda batch: 3)", "gave a int"),
    (IMPORT + "mapper = podreduce.batch(lambda batch: batch['x'])", "on 2 rows from offset 0"),
    (IMPORT + REDUCER + "mapper = podreduce.batch(lambda b: b)", "a shuffle needs one named key"),
    (IMPORT + "def mapper(o, line): podreduce.counters['n'] += 0.5", "'n' is 1.0"),
    (IMPORT + "def mapper(o, line): podreduce.counters['n'] += 2**63", "does not fit in 64 bits"),
    ("class Mapper:\n def map(s, a, b): pass\n def teardown(s): 1 / 0", "tearing down the mapper"),
]


@pytest.mark.parametrize(("code", "message"), FAILING)
def test_a_mistake_at_run_time_gets_plain_words(run_job, code, message):
    with pytest.raises(AttemptError) as failed:
        run_job(code)
    assert message in str(failed.value)
    assert "podreduce/" not in str(failed.value)


@pytest.mark.parametrize(
    ("command", "script", "cause"),
    [
        ("cat | sort", "", "don't run in a shell"),
        ("sh other.sh", "", "other.sh is not among the job's files"),
        ("./map.py", "print('a')\n", "It has no #! line"),
        ("./map.py", "#!/usr/bin/env sh\r\ncat\r\n", "Save it with Unix line endings"),
    ],
)
def test_a_failed_command_is_told_the_usual_cause(
    run_job, tmp_path, monkeypatch, command, script, cause
):
    (folder := tmp_path / "shipped").mkdir()
    (folder / "map.py").write_text(script)
    monkeypatch.chdir(folder)
    with pytest.raises(AttemptError, match=cause):
        run_job(steps=[{"mapper": {"command": command}}])


@pytest.fixture
def join(run_job, tmp_path):
    pq.write_table(pa.table({"id": [1, 2]}), tmp_path / "ids.parquet")
    (tmp_path / "ids.csv").write_text("id,name\n1,x\n2,y\n")

    def run(key, types=None, **step):
        inputs = [
            {"path": str(tmp_path / "ids.parquet"), "format": "parquet"},
            {"path": str(tmp_path / "ids.csv"), "format": "csv", "types": types},
        ]
        code = f"def mapper(n, row): yield {key}, 1\ndef reducer(k, v): yield k, len(v)"
        return run_job(code, inputs=inputs, steps=[step])

    return run


@pytest.mark.parametrize(
    ("key", "step"), [("row['id']", {"reducers": 3}), ("(row['id'], n)", {"groupFields": 1})]
)
def test_a_join_of_numbers_with_text_names_both_types(join, key, step):
    with pytest.raises(JobError, match=r"parquet are of type \(?number.*csv are of type \(?str"):
        join(key, **step)


def test_a_join_works_once_the_types_agree(join):
    assert join("row['id']", types={"id": "int"}).lines == ["1\t2", "2\t2"]


def test_a_bad_json_record_is_shown_as_it_was_whatever_its_neighbours_hold(run_job):
    code = "def mapper(offset, row): yield row.pop('a') + 1, None"
    text, source = '{"a": 1, "b": 2}\n{"a": "x"}\n', {"format": "jsonl"}
    with pytest.raises(AttemptError, match=r"(?s)TypeError.*offset 17, on the record {'a': 'x'}"):
        run_job(code, text, source=source)
    job = run_job(code, text, source=source, maxBadRecords=1)
    assert job.lines == ["2"]
    assert '"record": {"a": "x"}' in (job.output / "_bad_records/0-0.jsonl").read_text()


@pytest.mark.parametrize(
    "values",
    [
        "date(2026, 1, 1), datetime(2026, 1, 1, 5)",
        "[date(2026, 1, 1)], [datetime(2026, 1, 1, 5)]",
        "{'a': [1.5]}, {'a': [True], 'b': 1}",
        "[datetime(2026, 1, 1)], [datetime(2026, 1, 1, tzinfo=UTC)]",
    ],
)
def test_values_are_not_changed_to_fit_one_arrow_type(run_job, values):
    code = f"{IMPORT}from datetime import *\n"
    code += f"def mapper(offset, line): return [('k', [value]) for value in ({values})]\n"
    with pytest.raises(JobError, match="the types in column 'value' differ"):
        run_job(code, output={"format": "parquet"})
    with pytest.raises(JobError, match="can't be given its values as Arrow"):
        run_job(code + "@podreduce.batch\ndef reducer(batch): return batch")


def repeating(counting, counter):
    code = f"{IMPORT}def mapper(key, value):\n    {counting}\n    yield None, value\n"
    return code + f"steps = [podreduce.Step(mapper, repeat=3, while_counter={counter!r})]"


def test_a_repeat_on_a_misspelt_counter_is_refused(run_job):
    with pytest.raises(
        JobError, match=r"'movd' .* never increments it\. Its counters are \['moved'\]"
    ):
        run_job(repeating("podreduce.counters['moved'] += 1", "movd"))


@pytest.mark.parametrize(
    "counting",
    ["if not value: podreduce.counters['moved'] += 1", "podreduce.counters[f'moved{key}'] += 1"],
)
def test_a_repeat_may_converge_at_once(run_job, caplog, counting):
    assert run_job(repeating(counting, "moved")).lines == ["a b", "b"]
    assert "never touched its counter 'moved'" in caplog.text


def test_a_mapper_that_fails_on_a_table_read_as_text_is_told_so(run_job, tmp_path):
    (table := tmp_path / "sales.csv").write_text("id,amount\n1,2\n")
    with pytest.raises(AttemptError, match=r"read as lines of text\. .* `format: csv`"):
        run_job("def mapper(offset, row): yield row['id'], 1", source={"path": str(table)})
