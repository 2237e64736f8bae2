"""Manifests whose steps form a graph."""

import pytest

from podreduce.model.errors import JobError
from podreduce.model.quantity import MIB
from podreduce.model.spec.job import JobSpec
from podreduce.testing.driver import Driver

CODE = """
import pathlib, random
import podreduce

def words(_, line):
    for word in line.split():
        yield word, 1

def drawn(word, _):
    yield word, random.random()

def both(word, values):
    yield word, len(list(values))

def fail(key, value):
    raise ValueError("no")

def picky(word, count):
    yield word, 1 // (word != "c")

def staged(word, count):
    root = pathlib.Path(podreduce.params["folder"])
    rounds = {file.name.split("-")[0] for file in root.glob(".podreduce-*/*/*~part-*")}
    yield "rounds", sorted(rounds)
"""
WORDS = {"name": "words", "inputs": ["text"], "mapper": {"function": "words"}}


def calling(function, name, *inputs, role="mapper"):
    return {"name": name, "inputs": inputs, role: {"function": function}}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "text").write_text("a b\nb c\n")
    (tmp_path / "more").write_text("c d\n")

    def run(steps, outputs, inputs=("text",), **fields):
        spec = JobSpec(
            inputs=[
                {"name": name, "path": str(tmp_path / name), "linesPerSplit": 1} for name in inputs
            ],
            outputs=[{"step": step, "path": str(tmp_path / out)} for out, step in outputs.items()],
            steps=steps,
            code=CODE,
            params={"folder": str(tmp_path)},
            **fields,
        )
        Driver(spec, tmp_path / "scratch", 256 * MIB).run_to_output()
        assert not list(tmp_path.glob(".podreduce*"))
        parts = {out: (tmp_path / out).glob("part-*") for out in outputs}
        return {
            out: sorted(line for part in own for line in part.read_text().splitlines())
            for out, own in parts.items()
        }

    return run


def test_a_step_reads_an_earlier_step_beside_an_input(run):
    steps = [
        WORDS,
        calling("words", "more-words", "more"),
        calling("both", "joined", "words", "more-words", role="reducer"),
    ]
    written = run(steps, {"joined": "joined", "words": "words"}, inputs=("text", "more"))
    assert written["joined"] == ["a\t1", "b\t2", "c\t2", "d\t1"]
    assert written["words"] == ["a\t1", "b\t1", "b\t1", "c\t1"]


def test_two_branches_see_the_same_random_values(run):
    steps = [WORDS, calling("drawn", "drawn", "words"), {"name": "copy", "inputs": ["drawn"]}]
    written = run(steps, {"one": "drawn", "two": "drawn", "three": "copy"})
    assert len(written["one"]) == 4
    assert written["one"] == written["two"] == written["three"]


def test_no_output_is_published_unless_every_step_succeeds(run, tmp_path):
    steps = [WORDS, calling("fail", "late", "text")]
    with pytest.raises(Exception, match="ValueError: no"):
        run(steps, {"early": "words", "late": "late"})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["more", "scratch", "text"]


def test_a_result_goes_once_no_step_needs_it(run):
    steps = [WORDS, {"name": "second"}, {"name": "third"}, calling("staged", "look", "third")]
    assert '0"' not in "".join(lines := run(steps, {"out": "look"})["out"])
    assert all('"2"' in line and '"1"' not in line for line in lines)


def test_an_earlier_steps_bad_records_are_published_with_the_first_output(run, tmp_path):
    steps = [WORDS, calling("picky", "picky", "words"), {"name": "copy"}]
    written = run(steps, {"first": "words", "second": "copy"}, max_bad_records=1)
    assert written["second"] == ["a\t1", "b\t1", "b\t1"]
    [log] = (tmp_path / "first" / "_bad_records").iterdir()
    assert "ZeroDivisionError" in log.read_text()


@pytest.mark.parametrize(
    ("steps", "outputs", "message"),
    [
        ([WORDS, calling("drawn", "a", "wrods")], {"out": "a"}, "Did you mean 'words'"),
        (
            [calling("words", "a", "b"), WORDS | {"name": "b"}],
            {"out": "a"},
            "no input or earlier step",
        ),
        ([WORDS], {"out": "word"}, "an output reads 'word'"),
        ([WORDS, WORDS], {"out": "words"}, "two inputs or steps are named 'words'"),
        (
            [WORDS, calling("words", "a", "text")],
            {"out": "a"},
            "step words is not used by any output",
        ),
    ],
)
def test_a_broken_graph_is_refused_by_name(run, steps, outputs, message):
    with pytest.raises(JobError, match=message):
        run(steps, outputs)


def test_an_input_that_no_step_reads_is_refused(run):
    with pytest.raises(JobError, match=r"no step reads .*/more"):
        run([WORDS], {"out": "words"}, inputs=("text", "more"))


def test_a_resumable_job_that_succeeds_leaves_only_its_outputs(run):
    written = run([WORDS, {"name": "copy"}], {"one": "copy", "two": "words"}, resumable=True)
    assert written["one"] == written["two"] == ["a\t1", "b\t1", "b\t1", "c\t1"]
