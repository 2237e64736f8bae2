"""`podreduce run`, as a user runs it."""

import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

WORD_COUNT = Path(__file__).parents[2] / "examples/wordcount/wordcount.py"
COUNTS = ["a\t1", "b\t2", "c\t2"]

FAILS_ONCE = """
import ctypes, os, pathlib, signal, time
import podreduce

def mapper(offset, line):
    podreduce.counters["lines"] += 1
    yield from ((word, 1) for word in line.split())
    marker = pathlib.Path(os.environ["HERE"], "struck")
    if offset == 4 and not marker.exists():
        marker.touch()
        {}

def reducer(word, counts):
    yield word, sum(counts)
"""

BREAKS_THE_COMMIT = """
from podreduce.storage.staging.by_rename import RenamePublisher

def refuse(*arguments, **options):
    raise OSError("the disk is gone")

RenamePublisher.{} = refuse
"""

HANGS_WITH_A_CHILD = """
import os, pathlib, subprocess, time

def mapper(offset, line):
    child = subprocess.Popen(["sleep", "600"])
    pathlib.Path(os.environ["HERE"], "pids").write_text(f"{os.getppid()} {os.getpid()} {child.pid}")
    time.sleep(600)
    yield line, 1
"""


def test_a_script_counts_the_words_of_real_books(laptop, public_data):
    books = public_data / "texts"
    code, printed = laptop.run(WORD_COUNT, "--input", books / "[a-z]*.txt", "--output", "out")
    texts = [book.read_text() for book in books.glob("[a-z]*.txt")]
    counts = Counter(word for text in texts for word in text.split())
    assert (code, laptop.output()) == (0, sorted(f"{word}\t{n}" for word, n in counts.items()))
    assert "18,430 records" in printed
    assert list(laptop.scratch.iterdir()) == []


def test_a_users_module_does_not_hide_pythons_own(laptop):
    for name in ("random", "json", "signal"):
        (laptop.folder / f"{name}.py").write_text("raise ImportError")
    process = laptop.start(WORD_COUNT, "-i", "in", "--output", "out")
    _, printed = process.communicate()
    assert (process.returncode, laptop.output()) == (0, COUNTS), printed
    assert list(laptop.scratch.iterdir()) == []


@pytest.mark.parametrize(
    "fault", ["raise OSError", "ctypes.string_at(0)", "os._exit(0)", "time.sleep(600)"]
)
def test_a_crashed_or_stalled_slot_costs_only_its_attempt(laptop, fault):
    laptop.write_job(FAILS_ONCE.format(fault), splitSize=4, taskTimeoutSeconds=3)
    code, printed = laptop.run()
    assert (code, laptop.output()) == (0, COUNTS)
    assert ["lines", "3"] in [line.split() for line in printed.splitlines()]


def test_a_killed_slot_is_reported_with_its_memory_budget(laptop):
    kill = FAILS_ONCE.format("os.kill(os.getpid(), signal.SIGKILL)")
    laptop.write_job(kill, maxAttempts=1, workers={"slotMemory": "300Mi"})
    code, printed = laptop.run()
    assert (code, "memory (a slot's budget is 300 MiB)" in printed) == (1, True)


def test_lost_map_outputs_are_made_again(laptop):
    losing = """
        import os, pathlib

        def mapper(offset, line):
            marker = pathlib.Path(os.environ["HERE"], "struck")
            if offset == 8 and not marker.exists():
                marker.touch()
                for output in pathlib.Path("../maps").glob("0-map-0-0"):
                    output.write_bytes(output.read_bytes()[::-1])
                    marker.write_text("damaged")
            yield from ((word, 1) for word in line.split())

        def reducer(word, counts):
            yield word, sum(counts)
    """
    laptop.write_job(losing, splitSize=4, maxAttempts=1)
    assert (laptop.run("job.yaml", "--slots=1")[0], laptop.output()) == (0, COUNTS)
    assert (laptop.folder / "struck").read_text() == "damaged"


@pytest.mark.parametrize(
    ("failing", "exit_code", "output"),
    [("_prepare", 1, []), ("_throw_away", 0, COUNTS)],
    ids=["before publishing", "after publishing"],
)
def test_a_job_whose_commit_fails_has_succeeded_if_its_output_is_there(
    laptop, failing, exit_code, output
):
    laptop.write_job(FAILS_ONCE.format("pass") + BREAKS_THE_COMMIT.format(failing), maxAttempts=1)
    assert (laptop.run("job.yaml", "--slots=1")[0], laptop.output()) == (exit_code, output)


def test_a_mapper_that_raises_leaves_nothing(laptop):
    laptop.write_job("def mapper(offset, line):\n    yield int(line), 1\n")
    code, printed = laptop.run()
    assert code == 1
    assert "yield int(line), 1" in printed
    assert sorted(path.name for path in laptop.folder.iterdir()) == ["in", "job.yaml"]


@pytest.mark.parametrize(
    ("code", "fields", "said"),
    [
        ("", {"splitSise": 1}, "spec.splitSise: unknown field; did you mean splitSize?"),
        ("", {"reducers": 2}, "spec.reducers: unknown field; it belongs under steps"),
        ("", {"steps": [{"reducer": "add"}]}, "must be a mapping, whose fields are function, c"),
        ("", {"split_size": 1}, "spec.split_size: unknown field"),
        ("", {"inputs": [{"path": "in", "fromat": "csv"}]}, "inputs[0].fromat: unknown field; did"),
        ("", {"output": "out"}, "spec.output"),
        ("def mapper(offset, line): yield 1, 1\ndef reduce(k, v): yield k, 1", {}, "reduce"),
    ],
)
def test_an_invalid_job_is_refused_by_name(laptop, code, fields, said):
    laptop.write_job(code, **fields)
    status, printed = laptop.run()
    assert (status, said in printed, "Traceback" in printed) == (2, True, False), printed


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_frees_its_output(laptop, ending):
    laptop.write_job(HANGS_WITH_A_CHILD)
    process, pids = laptop.start(), laptop.folder / "pids"
    laptop.wait_for(lambda: pids.exists() and pids.read_text())
    os.killpg(process.pid, ending)
    _, printed = process.communicate()
    laptop.wait_for(lambda: not any(map(is_running, pids.read_text().split())))
    if ending == signal.SIGINT:
        assert (process.returncode, "Traceback" in printed) == (1, False)
        assert list(laptop.scratch.iterdir()) == []
    else:
        assert laptop.run(WORD_COUNT, "-i", "in", "--output", "out")[0] == 0
    assert not list(laptop.folder.glob(".podreduce*"))


@pytest.mark.parametrize("pools", ["multiprocessing", "multiprocessing.get_context('spawn')"])
def test_a_pool_runs_the_jobs_own_functions(laptop, pools):
    laptop.write_job(f"""
        import multiprocessing

        def square(number):
            return number * number

        def mapper(offset, line):
            if line == "c":
                with {pools}.Pool(1) as pool:
                    yield line, sum(pool.map(square, [1, 2, 3]))
    """)
    assert laptop.run()[0] == 0
    assert laptop.output() == ["c\t14"]
