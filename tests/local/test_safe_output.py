"""Mistakes that must not cost a job its output, or hide that the output is doubtful."""

import json

import pytest

FORKS = """
    import contextlib, os, sys
    import podreduce

    def mapper(offset, line):
        if line == "5000":
            if (child := os.fork()) == 0:
                podreduce.counters["in the child"] += 1
                {ending}
            else:
                yield "status", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        yield line, 1
"""


@pytest.mark.parametrize("reducers", [0, 2])
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(3)", 3),
        ("with open(os.devnull): raise KeyError", 1),
        ("with contextlib.suppress(KeyError): raise KeyError", 0),
        ("return", 0),
    ],
)
def test_a_forked_child_ends_without_touching_the_task(laptop, ending, status, reducers):
    (laptop.folder / "in").write_text("".join(f"{number}\n" for number in range(20_000)))
    laptop.write_job(FORKS.format(ending=ending), steps=[{"reducers": reducers}], maxAttempts=1)
    code, printed = laptop.run()
    assert (code, "in the child" in printed.partition("succeeded")[2]) == (0, False), printed
    expected = [f"status\t{status}", *(f"{number}\t1" for number in range(20_000))]
    assert laptop.output() == sorted(expected)


READER = """
    import glob

    class Files:
        may_be_empty = {declared}

        def __init__(self, path):
            self.path = path

        def splits(self):
            return glob.glob(self.path + "/*")

        def read(self, split):
            yield open(split).read(), 1
"""


def run_reader(laptop, path, declared=False):
    inputs, output = [{"path": path, "reader": "Files"}], {"path": "out", "overwrite": True}
    laptop.write_job(READER.format(declared=declared), inputs=inputs, output=output)
    return laptop.run()


def test_a_reader_with_no_splits_replaces_an_output_only_if_it_may_be_empty(laptop):
    (laptop.folder / "data").mkdir()
    (laptop.folder / "data/one").write_text("good")
    assert run_reader(laptop, "dtaa")[0] == 0
    assert (run_reader(laptop, "data")[0], laptop.output()) == (0, ["good\t1"])

    code, printed = run_reader(laptop, "dtaa")
    assert (code, laptop.output()) == (1, ["good\t1"])
    assert "reader Files gave no splits" in printed and "may_be_empty" in printed
    assert not list(laptop.folder.glob(".podreduce*"))

    assert (run_reader(laptop, "dtaa", declared=True)[0], laptop.output()) == (0, [])


COUNTDOWN = """
    import podreduce

    def mapper(key, value):
        left = int(value) - 1
        podreduce.counters["moved"] += left
        yield 0, left
"""


def count_down(laptop, **repeat):
    (laptop.folder / "in").write_text("4\n")
    step = {"mapper": {"function": "mapper"}, "repeat": {"whileCounter": "moved"} | repeat}
    laptop.write_job(COUNTDOWN, steps=[step])
    return laptop.run()


@pytest.mark.parametrize(("most", "converges"), [(2, False), (4, True)])
def test_a_loop_that_ends_at_its_maximum_says_whether_it_converged(laptop, most, converges):
    code, printed = count_down(laptop, max=most)
    status = json.loads((laptop.folder / "out/_history.json").read_text())["status"]
    assert (code, laptop.output()) == (0, [f"0\t{4 - most}"])
    warning = (
        "Step 1 has not converged: after its maximum of 2 runs, the counter 'moved' was still 2"
    )
    assert [warning in text for text in (printed, str(status))] == [not converges] * 2


def test_a_loop_that_must_converge_fails_and_publishes_nothing(laptop):
    code, printed = count_down(laptop, max=2, mustConverge=True)
    assert (code, "failed (NotConverged)" in printed) == (1, True)
    assert sorted(path.name for path in laptop.folder.iterdir()) == ["in", "job.yaml"]
    assert count_down(laptop, max=4, mustConverge=True)[0] == 0
