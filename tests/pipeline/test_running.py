"""`job.run()`, `collect()` and `podreduce run`, on real slots."""

import datetime
import decimal
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import podreduce
from podreduce import Job, JobFailed, counters, read, testing
from podreduce.inputs import listing
from tests.pipeline.conftest import rows_in, write

IN_A_FILE = """
    import podreduce
    from rules import is_dear

    least = podreduce.params.get("least", 0)
    dear = podreduce.read("items.parquet").filter(lambda row: is_dear(row, least))
    job = podreduce.Job(dear.select("price").write("out", format="parquet"){})
    print(job.explain())
    job.run()
    raise SystemExit("this is for python alone")
"""
RULES = "def is_dear(row, least): return row['price'] > least"


def manifest(code, **spec):
    kind = {"apiVersion": "podreduce.io/v1alpha1", "kind": "MapReduceJob"}
    write("job.yaml", yaml.safe_dump(kind | {"spec": {"code": code, **spec}}))


def test_a_script_with_no_guard_runs_once_with_its_values_as_they_are():
    write("lib/rates.py", "RATE = 1\ndef convert(price): return price * RATE")
    write("lib/late.py", "BONUS = 100")
    write(
        "lib/script.py",
        """
        import collections, functools, multiprocessing, os, sys
        import podreduce, rates

        rates.RATE = int(sys.argv[1])
        Price = collections.namedtuple("Price", "amount")

        @functools.cache
        def bonus():
            import late
            return late.BONUS

        def price(amount):
            return Price(rates.convert(amount) + bonus())

        def total(batch):
            with multiprocessing.Pool(1) as pool:
                prices = pool.map(price, batch["price"].to_pylist())
            podreduce.counters["total"] += sum(own.amount for own in prices)
            return batch

        before = dict(os.environ)
        print("building")
        job = podreduce.Job(podreduce.read("items.parquet").map_batches(total).write("out"))
        print(job.run(slots=1).counters, os.environ == before, __spec__)
        """,
    )
    ran = subprocess.run([sys.executable, "lib/script.py", "2"], capture_output=True, text=True)
    assert ran.stdout == "building\n{'total': 606} True None\n", ran.stderr
    assert "building" not in ran.stderr


def test_two_threads_run_closures_with_the_callers_environment(monkeypatch):
    def run(factor):
        def scale(row):
            counters["sum"] += row["price"] * factor * int(os.environ["SIGN"])
            return row

        return Job(read("items.parquet").map(scale).write(f"out{factor}")).run(slots=1).counters

    monkeypatch.setenv("SIGN", "-1")
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, [1, 2])) == [{"sum": -53}, {"sum": -106}]


def test_a_failure_has_the_users_traceback_and_publishes_nothing():
    items = read("items.parquet")
    broken = items.map(lambda row: {"n": 1 / (row["price"] - 11)})
    with pytest.raises(JobFailed, match="ZeroDivisionError") as raised:
        Job(items.write("fine"), broken.write("out"), max_attempts=1).run(slots=1)
    assert raised.value.reason == "TaskFailed"
    assert f'File "{__file__}"' in str(raised.value)
    assert '1 / (row["price"] - 11)' in str(raised.value)
    assert not Path("fine").exists()


def test_collect_keeps_arrow_types_and_order():
    table = pa.table(
        {
            "n": pa.array([2, 1], pa.uint8()),
            "ratio": pa.array([0.5, None], pa.float32()),
            "price": pa.array([decimal.Decimal("1.50"), None], pa.decimal128(5, 2)),
            "at": pa.array([1, 2], pa.timestamp("ns", "Europe/Paris")),
            "took": [datetime.timedelta(1), None],
            "vector": pa.array([[1, 2], [3, 4]], pa.list_(pa.int16(), 2)),
        }
    )
    pq.write_table(table, "typed.parquet")
    assert read("typed.parquet").sort("n").collect(slots=1).equals(table.take([1, 0]))
    nothing = testing.collect(read("typed.parquet").where("n > 5"))
    assert (len(nothing), nothing.schema) == (0, table.schema)
    made = table.append_column("second", pa.array([1, 2], pa.time32("s")))
    made = made.append_column("period", pa.array([(1, 2, 3), None], pa.month_day_nano_interval()))
    assert testing.collect(read("typed.parquet").map_batches(lambda _: made)).equals(made)


def test_what_cannot_be_pickled_is_said_before_the_job_starts():
    with Path("items.parquet").open("rb") as file:
        job = Job(read("items.parquet").filter(lambda row: file.closed).write("out"))
        with pytest.raises(podreduce.PipelineError, match="can't be pickled"):
            job.run()


def test_a_module_that_cannot_be_pickled_travels_as_source_and_must_be_unchanged(monkeypatch):
    write("locked.py", "import threading\nLOCK, LEAST = threading.Lock(), 11")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        locked = __import__("locked")
    dear = read("items.parquet").filter(lambda row: row["price"] > locked.LEAST)
    assert len(dear.collect(slots=1)) == 2
    locked.LEAST = 5
    with pytest.raises(JobFailed, match="builds a different pipeline here"):
        dear.collect(slots=1)


def test_the_command_runs_a_file_with_its_modules_and_params(command):
    write("src/job.py", IN_A_FILE.format(""))
    write("src/rules.py", RULES)
    assert command("validate src/job.py").stdout == "src/job.py is valid\n"
    result = command("run src/job.py -p least=11 --slots 1")
    assert result.exit_code == 0, result.stderr
    assert rows_in("out") == [{"price": 13}, {"price": 17}]


@pytest.mark.parametrize(
    ("code", "options", "said"),
    [
        (IN_A_FILE.format(""), "--overwrite", "used with a pipeline"),
        (IN_A_FILE.format(""), "-i items.parquet --output out", "--input and --output"),
        (IN_A_FILE.format(", name=3"), "", "job.py, line 7"),
        ("import podreduce\nif __name__ == '__main__': job = 1", "", "doesn't define job"),
        ("import podreduce\njob = podreduce.read('x').collect()", "", "before it has defined"),
        (IN_A_FILE.format("").replace("0)", "__import__('time').time())"), "", "different pipe"),
    ],
)
def test_the_command_refuses(command, code, options, said):
    write("job.py", code)
    write("rules.py", RULES)
    result = command(f"validate job.py {options}")
    assert (result.exit_code, said in result.stderr) == (2, True), result.stderr


def test_a_manifests_code_may_define_the_job(command):
    code = """import podreduce
dear = podreduce.read("items.parquet").filter(lambda row: row["price"] > podreduce.params["least"])
job = podreduce.Job(dear.select("%s").write("out", format="parquet"), params={"least": 13}%s)"""
    manifest(code % ("prise", ""))
    assert "line 3: there is no column 'prise'" in command("validate job.yaml").stderr
    manifest(code % ("price", ", max_attempts=1"))
    assert "Move it to spec.maxAttempts" in command("validate job.yaml").stderr
    manifest(code % ("price", ""))
    assert command("run job.yaml --slots 1").exit_code == 0
    assert rows_in("out") == [{"price": 17}]


def test_a_small_stored_result_is_spread_over_the_slots_of_a_model():
    class Model:
        def setup(self):
            self.rows = 0

        def __call__(self, batch):
            self.rows += len(batch)

        def teardown(self):
            return {"rows": [self.rows]}

    write("texts.jsonl", f'{{"text": "{"x" * 400}"}}\n' * 1500)
    shares = read("texts.jsonl").map_batches(Model, size=32).collect(slots=2)["rows"].to_pylist()
    assert shares == pytest.approx([750, 750], abs=100)


def test_a_pickled_jobs_own_modules_count_as_its_steps_code(monkeypatch, folder):
    write("factor.py", "TIMES = 2\ndef of(n): return TIMES * n")
    monkeypatch.syspath_prepend(folder)
    import factor

    scaled = read("items.parquet").map(lambda row: {"n": factor.of(row["price"])}).named("scaled")
    failing = scaled.map(lambda row: row["missing"]).named("last")
    job = Job(failing.write("out"), resumable=True, max_attempts=1)
    with pytest.raises(JobFailed, match="missing"):
        job.run(slots=1)
    factor.TIMES = 3
    with pytest.raises(JobFailed, match="the code of scaled,"):
        job.run(slots=1, redo="last")


@pytest.mark.parametrize(("more", "loads"), [("", 2), (".filter(lambda row: True)", 3)])
def test_only_a_pipeline_of_sql_alone_is_built_once_in_a_slot(command, folder, more, loads):
    """The command builds it too. With a function, so do the plan task and the map task."""
    code = f"""
        import podreduce
        with open({str(folder / "loads")!r}, "a") as file:
            file.write("x")
        rows = podreduce.read("items.parquet").where("price > 11"){more}
        job = podreduce.Job(rows.select("price").write("out", format="jsonl"))
    """
    write("job.py", code)
    assert command("run job.py --slots 1").exit_code == 0
    assert len(Path("loads").read_text()) == loads


def test_the_first_plan_lists_an_input_once(monkeypatch):
    rows, listed = read("items.parquet").where("price > 11"), []
    job, find = Job(rows.write("out", format="parquet")), listing.find_files
    monkeypatch.setattr(listing, "find_files", lambda *given: listed.append(given) or find(*given))
    testing.run_job(job)
    assert (len(listed), len(rows_in("out"))) == (1, 2)
