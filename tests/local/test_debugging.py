"""`podreduce run` with --debug, --sample and --profile."""

import gzip
import os
import re
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.model.spec.job import JobSpec
from podreduce.tasks.host import Sample
from podreduce.testing.driver import Driver
from tests.in_process import run_command

STEP = ["job.py", "--input", "in", "--output", "out"]


def command(laptop, *arguments, typed=""):
    if "--debug" not in arguments:  # The debugger needs a process of its own.
        done = run_command(arguments, laptop.folder, laptop.variables)
        return done.returncode, done.stdout + done.stderr
    done = subprocess.run(
        [Path(sys.executable).with_name("podreduce"), *arguments],
        cwd=laptop.folder,
        env=os.environ | laptop.variables,
        input=typed,
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout + done.stderr


def test_a_breakpoint_stops_under_debug_and_is_explained_without_it(laptop):
    (laptop.folder / "job.py").write_text(
        "def mapper(offset, line):\n    if line == 'c':\n        breakpoint()\n    yield line, 1\n"
    )
    status, printed = command(laptop, "run", *STEP)
    assert (status, "needs `podreduce run --debug`" in printed) == (1, True)
    status, printed = command(laptop, "run", *STEP, "--debug", typed="p line * 5\ncontinue\n")
    assert (status, laptop.output()) == (0, ["a b\t1", "b c\t1", "c\t1"])
    line = 3 if sys.version_info >= (3, 13) else 4  # Older versions stop after the call.
    assert f"{laptop.folder}/job.py({line})mapper()" in printed
    assert "'ccccc'" in printed


def test_an_exception_opens_the_debugger_once_in_the_jobs_frame(laptop):
    code = """
        import json

        def mapper(offset, line):
            shouted = line.upper()
            yield json.loads(line), 1
    """
    laptop.write_job(code, splitSize=4)
    status, printed = command(laptop, "run", "job.yaml", "--debug", typed="p shouted\nquit\n" * 2)
    assert (status, printed.count("(Pdb) 'A B'"), printed.count("(Pdb)")) == (1, 1, 2)
    assert sorted(path.name for path in laptop.folder.iterdir()) == ["in", "job.yaml"]


def test_a_sample_leaves_the_output_alone_and_says_what_it_is(laptop):
    (laptop.folder / "in").write_text("".join(f"{n:09}\n" for n in range(100_000)))
    laptop.write_job("def mapper(offset, line):\n    yield line, 1")
    (laptop.folder / "out").mkdir()
    (laptop.folder / "out/part-00000").write_text("earlier")
    status, printed = command(laptop, "run", "job.yaml", "--overwrite", "--sample", "0.1")
    assert (status, laptop.output()) == (0, ["earlier"])
    assert "sample of job succeeded" in printed
    folder = Path(re.search(r"about 10% of the input. Its results are in (\S+),", printed)[1])
    names = {path.name for path in (folder / "output").iterdir()}
    assert ("_SAMPLE" in names, "_SUCCESS" in names) == (True, False)
    parts = sorted(folder.glob("output/part-*"))
    numbers = [int(line[:9]) for part in parts for line in part.read_text().splitlines()]
    assert 9000 < len(set(numbers)) == len(numbers) < 11_000
    assert {number // 10_000 for number in numbers} == set(range(10))


ROWS = 200_000


def lines(count):
    return "".join(f"{n * 2654435761 % 2**32:010}\n" for n in range(count)).encode()


def one_gzip(folder):
    (folder / "a.gz").write_bytes(gzip.compress(lines(ROWS), 1))


def many_gzips(folder):
    for number in range(100):
        (folder / f"{number}.gz").write_bytes(gzip.compress(lines(ROWS // 100), 1))


def one_row_group(folder):
    pq.write_table(pa.table({"line": lines(ROWS).split()}), folder / "a.parquet")
    return "parquet"


@pytest.mark.parametrize("write", [one_gzip, many_gzips, one_row_group])
def test_files_that_cannot_be_cut_give_about_the_share_too(tmp_path, write):
    (tmp_path / "in").mkdir()
    spec = {
        "inputs": [{"path": str(tmp_path / "in"), "format": write(tmp_path / "in")}],
        "output": {"path": str(tmp_path / "out")},
        "code": "import podreduce\ndef mapper(_, row):\n    podreduce.counters['rows'] += 1",
        "splitSize": 100_000,
    }
    driver = Driver(JobSpec.model_validate(spec), tmp_path / "scratch", 2**28)
    driver._worker = replace(driver._worker, sample=Sample(0.02, tmp_path / "sample"))
    driver.run_to_output()
    assert 0.015 < driver.totals.counters["rows"] / ROWS < 0.03
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("share", ["0", "5", "nan"])
def test_a_sample_is_a_share(laptop, share):
    laptop.write_job("")
    status, printed = command(laptop, "run", "job.yaml", "--sample", share)
    assert (status, "a fraction of the input, such as 0.01" in printed) == (2, True)


SLOW = """
    import threading

    def slow():
        threading.Event().wait(0.1)

    def mapper(offset, line):
        slow()
        yield line, 1
"""


def test_a_profile_names_the_slow_function(laptop):
    laptop.write_job(SLOW)
    status, printed = command(laptop, "run", "job.yaml", "--profile", "profile.txt")
    assert status == 0
    assert re.search(
        r"% in your code, \d+% in podreduce\n +\d+% +[\d.]+ s +slow \(<code>:4\)", printed
    )
    stacks = (laptop.folder / "profile.txt").read_text()
    assert "your code;mapper (<code>:7);slow (<code>:4);Event.wait [threading.py];" in stacks
    assert all(re.fullmatch(r".+ \d+", line) for line in stacks.splitlines())


def test_a_job_can_leave_its_profiles_in_a_folder(laptop):
    code = """
        import asyncio

        async def mapper(offset, line):
            await asyncio.sleep(0.1)
            yield line, 1

        def reducer(line, ones):
            yield line, 1
    """
    laptop.write_job(code, profile="profiles")
    assert command(laptop, "run", "job.yaml")[0] == 0
    status, printed = command(laptop, "profile", "profiles", "--output", "profile.txt")
    assert (status, "(waiting for async calls)" in printed) == (0, True)
    stacks = (laptop.folder / "profile.txt").read_text()
    assert "your code;(waiting for async calls) " in stacks
    assert not re.search(r"Fetcher.__iter__ \S+ \d", stacks)


@pytest.mark.parametrize("fails", [False, True])
def test_a_sample_touches_no_table_and_never_calls_the_jobs_sink(laptop, fails):
    script = f"""
        import pathlib, podreduce

        class Database(podreduce.Sink):
            def check(self, *_):
                pathlib.Path({str(laptop.folder / "called")!r}).touch()

            write = commit = clean_up = check

        rows = podreduce.read("in", format="text").map(lambda row: row | {{"n": 1 / {not fails}}})
        job = podreduce.Job(
            rows.write("database", sink=Database), rows.write("table", format="delta", append=True)
        )
    """
    (laptop.folder / "job.py").write_text(textwrap.dedent(script))
    assert command(laptop, "run", "job.py", "--sample", "1", "--slots", "1")[0] == fails
    assert sorted(path.name for path in laptop.folder.iterdir()) == ["in", "job.py"]
    parts = laptop.scratch.glob("podreduce-sample-*/*/part-*.parquet")
    assert [len(pq.read_table(part)) for part in parts] == ([] if fails else [3, 3])


def test_a_scripts_pipeline_runs_on_a_sample_in_its_own_process_with_pools(laptop):
    script = """
        import multiprocessing, os, podreduce

        def square(number):
            return number * number

        def mapped(row):
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    podreduce.counters[method] += pool.apply(square, [3])
            return {"process": os.getpid()}

        if __name__ == "__main__":
            rows = podreduce.read("in", format="text").where("line = 'c'").map(mapped)
            job = podreduce.Job(rows.write("out", format="jsonl", append=True), resumable=True)
            before = os.getcwd(), dict(os.environ)
            result = job.run(debug=True, sample=1)
            assert (os.getcwd(), dict(os.environ)) == before
            assert result.counters == {"fork": 9, "spawn": 9}
            (part,) = result.sample.glob("output/part-*")
            assert part.read_text() == '{"process": %d}\\n' % os.getpid()
    """
    (laptop.folder / "script.py").write_text(textwrap.dedent(script))
    variables = os.environ | {"TMPDIR": str(laptop.scratch.parent)}
    subprocess.run([sys.executable, "script.py"], cwd=laptop.folder, env=variables, check=True)
    assert sorted(path.name for path in laptop.folder.iterdir()) == ["in", "script.py"]
