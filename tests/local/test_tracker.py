"""A real tracker, when its machine lets it down."""

import io
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from podreduce.model.orders import Orders
from podreduce.model.slots import SlotSize
from podreduce.model.spec.job import JobSpec
from podreduce.tracker import slot
from podreduce.tracker.tracker import MAX_RESULT_BYTES
from podreduce_operator.local.machine import local_tracker
from podreduce_operator.monitor.view import JobView

CODE = "print('loading')\ndef mapper(offset, line):\n    yield line, 1"


@contextmanager
def started(folder, code):
    (folder / "in").write_text("a\n")
    paths = {"inputs": [{"path": str(folder / "in")}], "output": {"path": str(folder / "out")}}
    spec, news = JobSpec.model_validate(paths | {"code": code}), threading.Event()
    with local_tracker(spec, JobView("job", "uid", 0), SlotSize(1, 2**28), news.set) as tracker:
        yield tracker, news


@contextmanager
def one_slot(folder, code=CODE):
    """Gives a function that runs an attempt, and returns why it failed, or None."""
    with started(folder, code) as (tracker, news):

        def run(attempt):
            tracker.obey(Orders(serial=tracker.orders.serial + 1, attempts=attempt))
            while not (results := tracker.report().results):
                news.wait()
                news.clear()
            return results[0].failure and results[0].failure.message

        yield run


def test_a_fork_that_fails_is_a_failed_attempt(tmp_path, monkeypatch):
    def refuse(*_):
        raise BlockingIOError("too many processes")

    monkeypatch.setattr(slot, "fork_slot", refuse)
    with one_slot(tmp_path) as run:
        assert "could not be started: too many processes" in run("0-plan-0-0")


@pytest.mark.parametrize("victim", ["getpid", "getppid"], ids=["slot", "fork server"])
def test_a_process_that_dies_while_idle_costs_no_attempt(tmp_path, victim):
    code = f"import os\nopen({str(tmp_path / 'pid')!r}, 'w').write(str(os.{victim}()))\n{CODE}"
    with one_slot(tmp_path, code) as run:
        assert run("0-plan-0-0") is None
        process = Path("/proc", (tmp_path / "pid").read_text())
        os.kill(int(process.name), signal.SIGKILL)
        with suppress(OSError):
            while not re.search(r"(?s)zombie.*Threads:\s1\n", (process / "status").read_text()):
                time.sleep(0.01)
        assert run("0-plan-0-1") is None


def test_a_log_that_nobody_reads_fails_no_attempt(tmp_path, monkeypatch):
    class Broken(io.StringIO):
        def write(self, _):
            raise BrokenPipeError

    with one_slot(tmp_path) as run:
        monkeypatch.setattr(sys, "stderr", Broken())
        assert run("0-plan-0-0") is None


def test_large_results_are_reported_a_few_at_a_time(tmp_path):
    code = "print(('x' * 200 + '\\n') * 30)\nraise ValueError('x' * 5000)"
    waiting, reports = [f"0-plan-0-{number}" for number in range(20)], 0
    with started(tmp_path, code) as (tracker, news):
        tracker.obey(Orders(serial=1, attempts=" ".join(waiting)))
        while len(tracker._results) < len(waiting):
            news.wait()
            news.clear()
        while waiting:
            report, reports = tracker.report(), reports + 1
            assert len(report.model_dump_json()) < 1.5 * MAX_RESULT_BYTES
            for result in report.results:
                waiting.remove(result.attempt)
            tracker.obey(Orders(serial=1 + reports, attempts=" ".join(waiting)))
    assert reports > 1


SCRIPT = """
import os, resource, time
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
many = [os.open(os.devnull, os.O_RDONLY) for _ in range(1100)]
from podreduce import Job, read
os.umask(0o077)
os.environ["TZ"] = "JST-9"

def facts(row):
    import sys
    return {"hour": time.localtime(0).tm_hour, "utf8": sys.flags.utf8_mode}

if __name__ == "__main__":
    Job(read("in").map(facts).write("out", format="jsonl")).run(slots=1)
"""


def test_slots_follow_what_a_script_sets_after_its_imports(tmp_path):
    (tmp_path / "in").write_text("a\n")
    (tmp_path / "script.py").write_text(SCRIPT)
    subprocess.run([sys.executable, "-Xutf8", "script.py"], cwd=tmp_path, check=True, umask=0o022)
    (part,) = (tmp_path / "out").glob("part*")
    assert part.stat().st_mode & 0o777 == 0o600
    assert part.read_text() == '{"hour": 9, "utf8": 1}\n'
