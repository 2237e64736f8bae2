"""Steps with no mapper or no reducer change nothing, however the job is tuned."""

import pytest

from podreduce.model.errors import JobError

JSONL = {"format": "jsonl"}
CSV = {"format": "csv"}
OBJECTS = """\
{"a": 1, "b": "x"}
{"a": 2.5}
{"b": {"c": [1, true]}, "a": 99999999999999999999999}
{"key": null, "value": {"d": 1}}
{}
"""
TABLES = "import podreduce\nfrom podreduce import Step, aggregate\n"

split_sizes = pytest.mark.parametrize("size", [30, 1000])


@split_sizes
@pytest.mark.parametrize("reducers", [0, 1])
@pytest.mark.parametrize("form", ["jsonl", "text"])
def test_json_objects_pass_unchanged(run_job, size, reducers, form):
    fields = {"splitSize": size, "steps": [{"reducers": reducers}]}
    job = run_job(text=OBJECTS, source=JSONL, output={"format": form}, **fields)
    assert job.lines == OBJECTS.splitlines()


@split_sizes
def test_an_aggregate_keeps_whole_json_numbers_whole(run_job, size):
    text = '{"k": 1, "v": 9007199254740993, "other": 1}\n{"k": 2.5, "v": 0.5, "other": "x"}\n'
    text += '{"k": 1, "v": 2}\n{"k": 1}\n{}\n'
    code = TABLES + "reducer = aggregate('count', 'sum(v)', 'min(v)', 'count(v)', by='k')"
    assert run_job(code, text, source=JSONL, splitSize=size).lines == [
        "\t1\t\t\t0",
        "1\t3\t9007199254740995\t2\t2",
        "2.5\t1\t0.5\t0.5\t1",
    ]


def test_the_number_of_parts_adds_no_column(run_job):
    rows = [f"{number % 7},{number},x" for number in range(40)]
    text = "\n".join(["key,n,value", *rows])
    one, three = (
        run_job(text=text, source=CSV, output=CSV, splitSize=50, steps=[{"reducers": count}])
        for count in (1, 3)
    )
    assert one.lines == text.splitlines()
    assert sorted(three.lines) == sorted(["key,n,value"] * 3 + rows)


def test_a_later_step_takes_a_tables_own_key(run_job):
    code = TABLES + "def words(offset, line): return [(word, 1) for word in line.split()]\n"
    code += "def counts(word, rows): yield word, rows[0]['count']\n"
    code += "first = Step(words, aggregate('count', 'max'), reducers=3)\n"
    ordered = run_job(code + "steps = [first, Step(total_order=True, reducers=2)]", "d c b a b")
    assert ordered.lines == ["a\t1\t1", "b\t2\t1", "c\t1\t1", "d\t1\t1"]
    assert run_job(code + "steps = [first, Step(None, counts)]").lines == ["a\t1", "b\t2"]


def test_records_with_no_key_are_not_sorted_by_their_position(run_job):
    with pytest.raises(JobError, match=r"\['line'\] and none named key. Give it a mapper"):
        run_job(steps=[{"totalOrder": True}])


@pytest.mark.parametrize("size", [4, 1000])
@pytest.mark.parametrize("step", [{}, {"mapper": {"command": "cat"}, "reducers": 0}])
def test_fields_line_up_whatever_each_files_order(run_job, tmp_path, size, step):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "b.csv").write_text("y,x\n3,4\n")
    fields = {"source": CSV | {"path": f"{tmp_path}/*.csv"}, "splitSize": size, "steps": [step]}
    assert run_job(**fields).lines == ["1\t2", "4\t3"]
    (tmp_path / "c.csv").write_text("x,z\n5,6\n")
    assert run_job(**fields).lines == ["1\t2\t", "4\t3\t", "5\t\t6"]


@pytest.mark.parametrize("size", [5, 1000])
def test_an_aggregate_of_a_field_that_no_json_object_has_fails(run_job, size):
    def run(measure, **source):
        code = TABLES + f"reducer = aggregate('{measure}', by='k')"
        text = '{"k": "a"}\n{"k": "b", "amount": 2}\n'
        fields = {"splitSize": size, "steps": [{"reducers": 2}]}
        return sorted(run_job(code, text, source=JSONL | source, **fields).lines)

    assert run("sum(amount)") == ["a\t", "b\t2"]
    with pytest.raises(JobError, match="'amont', which no record of the input has"):
        run("sum(amont)")
    assert run("sum(refund)", types={"refund": "int"}) == ["a\t", "b\t"]
