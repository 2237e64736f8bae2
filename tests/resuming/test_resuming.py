"""Jobs that fail and are run again. Their functions note each call in a file."""

import itertools
import json
import os
import re
import sys
import textwrap
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import podreduce
from podreduce.model.errors import AttemptError, JobError
from podreduce.model.quantity import MIB
from podreduce.model.spec.job import JobSpec
from podreduce.sql.engine import shared_engine
from podreduce.storage.staging.publishing import Publishing
from podreduce.tasks.fingerprints import _DATE, _TIME
from podreduce.tasks.host import Worker
from podreduce.tasks.rounds import plan_round
from podreduce.testing import collect, run_job
from podreduce.testing.driver import Driver
from podreduce_operator.cli.group import podreduce as command

PRELUDE = """
import os, pathlib, random
import podreduce

HERE = pathlib.Path(podreduce.params["folder"])

def note(step, what):
    if (HERE / f"break-{step}-{what}").exists():
        raise ValueError("broken on purpose")
    podreduce.counters[step] += 1
    with open(HERE / "calls", "a") as calls:
        print(step, file=calls)
"""
WORDS = """
def split(_, line):
    note("split", line.replace(" ", ""))
    for word in line.split():
        yield word, 1

def count(word, ones):
    note("count", word)
    yield word, sum(ones)

def show(word, total):
    note("show", word)
    yield word, total
"""
STEPS = [
    {"name": "split", "mapper": {"function": "split"}},
    {"name": "count", "reducer": {"function": "count"}},
    {"name": "show", "mapper": {"function": "show"}},
]
COUNTS = ["a\t1", "b\t2", "c\t2", "d\t1"]
ALL_CALLS = {"split": 3, "count": 4, "show": 4}


class Desk:
    def __init__(self, folder):
        self.folder, self._runs = folder, itertools.count()
        (folder / "in").write_text("a b\nb c\nc d\n")

    def run(self, code=WORDS, broken=None, **fields):
        """Returns the calls that this run made, by step."""
        (self.folder / "calls").write_text("")
        if broken:
            (self.folder / f"break-{broken}").touch()
        spec = {"code": PRELUDE + textwrap.dedent(code), "resumable": True}
        if "podreduce.Job" not in code:
            spec |= {
                "inputs": [{"path": str(self.folder / "in"), "linesPerSplit": 1}],
                "output": {"path": str(self.folder / "out")},
                "steps": STEPS,
            }
        spec |= fields | {"params": {"folder": str(self.folder)} | fields.get("params", {})}
        scratch = self.folder / f"scratch-{next(self._runs)}"
        driver = Driver(JobSpec.model_validate(spec), scratch, 256 * MIB)
        try:
            if broken:
                with pytest.raises(AttemptError, match="broken on purpose"):
                    driver.run_to_output()
            else:
                driver.run_to_output()
        finally:
            (self.folder / f"break-{broken}").unlink(missing_ok=True)
        self.counters = driver.totals.counters
        return Counter((self.folder / "calls").read_text().split())

    def lines(self, name="out"):
        parts = (self.folder / name).glob("part-*")
        return sorted(line for part in parts for line in part.read_text().splitlines())

    def leftovers(self):
        return list(self.folder.glob(".podreduce*"))


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.mark.parametrize(
    ("broken", "rest"),
    [
        ("split-cd", {"split": 1, "count": 4, "show": 4}),
        ("count-c", {"count": 4, "show": 4}),
        ("show-c", {"show": 4}),
    ],
)
def test_only_the_rest_is_run_and_the_counters_are_exact(desk, broken, rest):
    desk.run(broken=broken)
    assert not (desk.folder / "out").exists()
    assert desk.run() == rest
    assert (desk.lines(), desk.counters, desk.leftovers()) == (COUNTS, ALL_CALLS, [])


def test_tasks_are_kept_over_several_failures(desk):
    calls = desk.run(broken="split-bc") + desk.run(broken="split-cd") + desk.run()
    assert (calls, desk.counters, desk.lines()) == (ALL_CALLS, ALL_CALLS, COUNTS)


def test_kept_tasks_keep_their_splits_when_the_split_size_changes(desk):
    source = [{"path": str(desk.folder / "in")}]
    desk.run(broken="split-cd", inputs=source, split_size=4)
    assert 0 < desk.run(inputs=source, split_size=100)["split"] < 3
    assert (desk.lines(), desk.counters) == (COUNTS, ALL_CALLS)


def test_changed_input_is_computed_again(desk):
    desk.run(broken="show-c")
    (desk.folder / "in").write_text("a a\nb b\nc c\n")
    os.utime(desk.folder / "in", (1, 1))
    assert desk.run()["split"] == 3
    assert desk.lines() == ["a\t2", "b\t2", "c\t2"]


def test_changed_code_is_refused_until_the_job_says_what_to_do(desk):
    doubled = WORDS.replace("sum(ones)", "2 * sum(ones)")
    desk.run(broken="show-c")
    for fields in ({}, {"redo": ["show"]}):
        with pytest.raises(JobError, match=r"(?s)the code of count,.*--redo count.*--keep-fin"):
            desk.run(doubled, **fields)
    assert desk.run(doubled, redo=["count"]) == {"count": 4, "show": 4}
    assert (desk.lines(), desk.counters) == (["a\t2", "b\t4", "c\t4", "d\t2"], ALL_CALLS)


@pytest.mark.parametrize("change", [{"code": WORDS + "unused = 1"}, {"params": {"more": 1}}])
def test_any_other_change_needs_keep_finished_once(desk, change):
    desk.run(broken="count-c")
    with pytest.raises(JobError, match=r"the job's (source|params)"):
        desk.run(**change)
    assert "split" not in desk.run(broken="show-c", keep_finished=True, **change)
    assert desk.run(**change) == {"show": 4}


def test_redoing_one_step_does_not_keep_another_whose_param_has_changed(desk):
    code = WORDS.replace("sum(ones)", "podreduce.params['times'] * sum(ones)")
    desk.run(code, broken="show-c", params={"times": 1})
    with pytest.raises(JobError, match=r"(?s)the code of count,.*the job's params"):
        desk.run(code, redo=["show"], params={"times": 2})
    assert desk.run(code, redo=["show"], params={"times": 1, "unread": 1}) == {"show": 4}


def test_a_change_in_an_imported_module_names_the_step_that_uses_it(desk, monkeypatch):
    shipped = desk.folder / "shipped"
    shipped.mkdir()
    monkeypatch.setattr(Worker, "working_folder", shipped)
    monkeypatch.syspath_prepend(shipped)

    def run_with_factor(times, **fields):
        (shipped / "multiplier.py").write_text(f"def of(n): return {times} * n")
        sys.modules.pop("multiplier", None)
        code = "import multiplier" + WORDS.replace("sum(ones)", "multiplier.of(sum(ones))")
        desk.run(code, **fields)

    run_with_factor(1, broken="show-c")
    with pytest.raises(JobError, match="the code of count,"):
        run_with_factor(20, redo=["show"])


def test_a_misspelt_step_is_not_redone(desk):
    with pytest.raises(JobError, match="Did you mean 'count'"):
        desk.run(redo=["cuont"])


def test_a_step_whose_files_are_damaged_is_run_again_with_those_after_it(desk):
    desk.run(broken="show-c")
    next(desk.folder.glob(".podreduce-out/*/*~0-map-1-0~*")).write_bytes(b"")
    assert desk.run() == ALL_CALLS
    assert (desk.lines(), desk.counters) == (COUNTS, ALL_CALLS)


def test_a_repeated_step_goes_on_from_its_last_run(desk):
    code = (
        WORDS
        + """
def double(word, total):
    note("double", podreduce.iteration())
    yield word, 2 * total
"""
    )
    steps = [*STEPS[:2], {"mapper": {"function": "double"}, "repeat": {"max": 3}}]
    desk.run(code, broken="double-2", steps=steps)
    assert desk.run(code, steps=steps) == {"double": 4}
    assert (desk.lines(), desk.counters["double"]) == (["a\t8", "b\t16", "c\t16", "d\t8"], 12)


def test_kept_bad_records_are_published_and_counted(desk):
    (desk.folder / "break-split-ab").touch()
    desk.run(broken="count-c", max_bad_records=1)
    desk.run(max_bad_records=1)
    [log] = (desk.folder / "out" / "_bad_records").iterdir()
    assert "a b" in log.read_text()


PIPELINE = """
def drawn(row):
    note("draw", row["id"])
    return row | {"luck": random.random()}

def checked(row):
    note("check", row["id"])
    return True

def named(row):
    note("name", row["id"])
    return True

rows = podreduce.read(f"{HERE}/rows.parquet").map(drawn).named("draw")
names = podreduce.read(f"{HERE}/names.parquet").filter(named).named("name")
job = podreduce.Job(
    rows.write(f"{HERE}/all", format="parquet", append=True),
    rows.join(names, on="id").filter(checked).write(f"{HERE}/joined", format="parquet"),
)
"""


@pytest.fixture
def tables(desk):
    prices = [Decimal("1.50"), None, Decimal("3.25")]
    pq.write_table(pa.table({"id": [1, 2, 3], "price": prices}), desk.folder / "rows.parquet")
    pq.write_table(pa.table({"id": [1, 3], "name": ["a", "c"]}), desk.folder / "names.parquet")

    def check():
        rows, joined = (pq.read_table(desk.folder / name) for name in ("all", "joined"))
        by_id = {row["id"]: row for row in rows.to_pylist()}
        assert (len(rows), len(joined), desk.leftovers()) == (3, 2, [])
        assert all(by_id[row["id"]].items() <= row.items() for row in joined.to_pylist())

    return check


def test_a_pipeline_resumes_and_only_the_branch_with_new_input_is_redone(desk, tables):
    desk.run(PIPELINE, broken="check-3")
    os.utime(desk.folder / "names.parquet", (1, 1))
    assert desk.run(PIPELINE) == {"name": 2, "check": 2}
    tables()


def test_a_commit_that_broke_off_is_finished_without_running_or_adding_anything_twice(
    desk, tables, monkeypatch
):
    carry_out, published = Publishing.carry_out, []

    def only_one(work, prepared):
        if published not in ([], [prepared.spec.path]):
            raise AttemptError("broken on purpose")
        published[:] = [prepared.spec.path]
        carry_out(work, prepared)

    with monkeypatch.context() as patch:
        patch.setattr(Publishing, "carry_out", only_one)
        desk.run(PIPELINE, broken="commit")
    monkeypatch.setattr("podreduce.storage.staging.claims._live_claim", lambda *_: None)
    assert desk.run(PIPELINE) == {}
    tables()


def test_sql_that_reads_the_time_is_run_again(desk, tables):
    code = PIPELINE.replace('.named("draw")', '.named("draw").select("*", at="now()").named("at")')
    desk.run(code, broken="check-3")
    assert desk.run(code) == {"check": 2}
    tables()


def test_kept_work_can_be_listed_and_removed(desk, tables):
    def kept(*arguments):
        return CliRunner().invoke(command, ["kept", *arguments, str(desk.folder / "joined")]).output

    desk.run(PIPELINE, broken="check-3")
    assert ["test", "draw", "finished"] in [line.split() for line in kept().splitlines()]
    assert "Removed" in kept("--remove")
    assert desk.leftovers() == []
    assert "No work is kept" in kept()


def test_kept_work_of_another_version_is_refused_by_name(desk):
    desk.run(broken="show-c")
    next(desk.folder.glob(".podreduce-out/*/job.json")).write_text(json.dumps({"version": 9}))
    with pytest.raises(JobError, match=r"has version 9.*podreduce kept --remove"):
        desk.run()
    CliRunner().invoke(command, ["kept", "--remove", str(desk.folder / "out")])
    assert desk.run() == ALL_CALLS


def test_a_run_that_is_not_resumable_spares_kept_work_until_it_succeeds(desk):
    desk.run(broken="show-c")
    assert desk.run(broken="show-c", resumable=False)["split"] == 3
    assert desk.leftovers()
    assert desk.run(resumable=False) == ALL_CALLS
    assert desk.leftovers() == []


VERSIONED = """
class Shards(podreduce.Source):
    def splits(self):
        return [podreduce.Split(n, version=os.environ["SHARDS"]) for n in (1, 2)]

    def read(self, shard):
        note("read", shard)
        yield {"id": shard}

def checked(row):
    note("check", row["id"])
    return True

rows = podreduce.read("shards", reader=Shards).named("read")
job = podreduce.Job(rows.filter(checked).write(f"{HERE}/out", format="jsonl"))
"""


@pytest.mark.parametrize(("version", "reads"), [("1", 0), ("2", 2)])
def test_a_source_is_read_again_if_its_version_changed(desk, monkeypatch, version, reads):
    monkeypatch.setenv("SHARDS", "1")
    desk.run(VERSIONED, broken="check-2")
    monkeypatch.setenv("SHARDS", version)
    assert desk.run(VERSIONED).get("read", 0) == reads


def test_a_source_with_no_version_is_kept_only_on_request(desk):
    code = VERSIONED.replace('os.environ["SHARDS"]', "None")
    desk.run(code, broken="check-2")
    with pytest.raises(JobError, match="input of read, whose splits have no `version`"):
        desk.run(code)
    assert "read" not in desk.run(code, keepFinished=True)


def test_the_bad_records_of_kept_and_of_new_work_are_all_published(desk):
    code = """
    def split(_, line):
        yield line, 1 // (line != "a b")

    def show(line, one):
        yield line, 1 // (line != "b c")
    """
    steps = [STEPS[0], STEPS[2]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("podreduce.tasks.plan.plan_round", only_the_first_round())
        desk.run(code, broken="plan", steps=steps, maxBadRecords=9)
    desk.run(code, steps=steps, maxBadRecords=9)
    files = desk.folder.glob("out/_bad_records/*")
    assert sum(len(file.read_text().splitlines()) for file in files) == 2


def only_the_first_round():
    def plan(assignment, *rest):
        if assignment.attempt.round:
            raise AttemptError("broken on purpose")
        return plan_round(assignment, *rest)

    return plan


TO_A_TABLE = """
rows = podreduce.read(f"{HERE}/in").select("line", k="line[1]")
job = podreduce.Job(
    rows.write(f"{HERE}/table", format="delta", append=True),
    rows.filter(lambda row: note("last", row["k"])).write(f"{HERE}/out"),
)
"""


def test_parts_for_a_table_are_written_again_if_its_layout_has_changed(desk):
    desk.run(TO_A_TABLE, broken="last-c")
    rows, table = podreduce.read(desk.folder / "in").select("line", k="'z'"), desk.folder / "table"
    other = rows.write(table, format="delta", partition_by="k", append=True)
    run_job(podreduce.Job(rows.write(desk.folder / "first"), other))
    desk.run(TO_A_TABLE)
    assert sorted(collect(podreduce.read(table))["k"].to_pylist()) == list("abczzz")


def test_every_function_that_reads_the_clock_is_noticed():
    query = "select function_name as name, macro_definition as body from duckdb_functions()"
    reads_clock = re.compile(r"current_(timestamp|date)|now\(|to_timestamp\(\d|has not started")
    macros = shared_engine().query(query).to_pylist()
    calls = {f"{own['name']}()" for own in macros if reads_clock.search(own["body"] or "")}
    assert {"now()", "ago()"} <= calls
    assert not [call for call in calls if not (_DATE.search(call) or _TIME.search(call))]
