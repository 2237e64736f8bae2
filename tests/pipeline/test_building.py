"""Mistakes that are found as a pipeline is built, and the steps that it compiles to."""

import re
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import podreduce
from podreduce import Job, PipelineError, Step, read
from podreduce.pipeline import inspection
from podreduce.testing import collect, run_job
from tests.pipeline.conftest import rows_in, write


def orders():
    return read("orders.parquet")


def items():
    return read("items.parquet")


def sales(how="inner"):
    return items().join(orders(), on={"order_id": "id"}, how=how, suffix="_order")


def explain(*datasets):
    return Job(*(own.write(f"out{n}") for n, own in enumerate(datasets))).explain()


def names(*datasets):
    return re.findall(r"^\d+\. (.*)", explain(*datasets), re.MULTILINE)


@pytest.mark.parametrize(
    ("build", "said"),
    [
        (lambda: orders().where("contry = 'de'"), "Did you mean 'country'"),
        (lambda: sales().select("*", net="price - 1").sort("nett"), "Did you mean 'net'"),
        (lambda: items().aggregate(total="sum(prise)"), "Did you mean 'price'"),
        (lambda: items().join(orders(), on={"order_id": "country"}), "no two can be equal"),
        (lambda: items().join(orders(), on={"order_id": "id"}), "both sides of the join"),
        (lambda: items().join(orders(), on="note", how="outer"), "how must be one of"),
        (lambda: items().join("orders.parquet", on="note"), "is not a dataset"),
        (lambda: items().map(dict.copy).where("price >"), "is not a SQL expression"),
        (lambda: read("items.parquet", columns="note").where("price > 1"), "no column 'price'"),
        (lambda: items().where(len), "For a function, use filter"),
        (lambda: items().filter("price > 1"), "For SQL, use where"),
        (lambda: items().map(dict.copy, types={"a": "integer"}), "types"),
        (lambda: items().step(Step(reducers=-1)), "reducers must be"),
        (lambda: read("items.parquet", colums=["price"]), "did you mean columns"),
        (lambda: read("items.parquet", encoding="cp1252"), "encoding is only for"),
        (lambda: items().write("out", format="parquett"), "not 'parquett'"),
        (lambda: Job(items()), "a Job takes outputs"),
        (lambda: Job(items().write("out"), workers={"maxx": 2}), "did you mean max"),
        (lambda: read("items.csv", header=False), "it belongs under csv"),
        (lambda: Job(items().write("out"), steps=[{}]), "comes from its pipeline"),
        (lambda: Job(items().write("out"), params={"at": Path()}), "must be JSON"),
        (lambda: Job(items().named("a").named("a").write("out")), "two steps are named 'a'"),
    ],
)
def test_a_mistake_names_its_line(build, said):
    with pytest.raises(PipelineError, match=said) as raised:
        build()
    assert str(raised.value).startswith(f"{__file__}, line ")
    assert "(lambda: " in str(raised.value) or "named" in said


def test_functions_that_would_share_a_loops_last_value_are_refused():
    late, bound = [], []
    for least in (6, 12):
        late.append(items().filter(lambda row: row["price"] > least))  # noqa: B023
        bound.append(items().filter(lambda row, least=least: row["price"] > least))
    with pytest.raises(PipelineError, match="uses least, which has changed"):
        explain(*late)
    assert len(collect(bound[0].union(bound[1]))) == 6


def test_so_are_other_ways_to_share_a_variable_that_changes():
    def is_dear(row):
        return row["price"] > least

    class IsDear:
        def __call__(self, row):
            return row["price"] > least

    config, args = {}, SimpleNamespace()
    for keep in (
        *(is_dear, IsDear, IsDear(), IsDear().__call__, partial(is_dear)),
        lambda row: not is_dear(row),
        lambda row: row["price"] > config["least"],
        lambda row: row["price"] > args.least,
    ):
        least = config["least"] = args.least = 6
        job = Job(items().filter(keep).write("out"))
        least = config["least"] = args.least = 12
        later = items().filter(keep)
        assert explain(later)
        with pytest.raises(PipelineError, match="uses least, which has changed"):
            job.run()


def test_a_path_that_names_a_format_does_not_silently_get_text():
    with pytest.raises(PipelineError, match='Add format="parquet"'):
        items().write("sales.parquet")
    assert "write sales.txt (text)" in Job(items().write("sales.txt")).explain()


def test_names_for_csv_columns_do_not_silently_drop_the_first_row():
    write("bare.csv", "1\n2\n")
    with pytest.raises(PipelineError, match=r"also set csv\.header"):
        read("bare.csv", csv={"names": ["n"]})
    for header, count in ((False, 2), (True, 1)):
        assert len(collect(read("bare.csv", csv={"names": ["n"], "header": header}))) == count


def test_each_load_of_a_file_imports_its_modules_with_its_own_params():
    write("tonight.py", "import podreduce\nDAY = podreduce.params['day']")
    job = "job = podreduce.Job(podreduce.read('in').write(tonight.DAY))"
    write("nightly.py", f"import podreduce, tonight\n{job}")
    for day in ("monday", "tuesday"):
        assert f"write {day}" in Job.load("nightly.py", params={"day": day}).explain()


def test_a_mix_of_formats_or_an_unknown_one_is_refused():
    write("mixed/a.csv", "a\n1\n")
    write("mixed/b.jsonl", '{"a": 1}\n')
    write("table.xls", "a")
    with pytest.raises(PipelineError, match=r"CSV .* and JSON Lines"):
        read("mixed")
    with pytest.raises(PipelineError, match=r"extension \.xls"):
        read("table.xls")


def test_an_input_that_appears_later_is_checked_by_the_first_task():
    job = Job(read("later", types={"n": "int"}).where("m > 1").write("out"))
    write("later/a.csv", "n\n1\n")
    with pytest.raises(
        PipelineError, match=r"test_building.py, line .* Did you mean|no column 'm'"
    ):
        run_job(job)


def test_a_client_that_gets_no_answer_from_the_storage_builds_all_the_same(monkeypatch):
    monkeypatch.setattr(inspection, "CLIENT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        remote = read(f"webhdfs://127.0.0.1:{silent.getsockname()[1]}/orders").where("any_name > 1")
        assert "(format to be detected)" in explain(remote)


def test_filters_and_columns_reach_the_scans_through_a_join():
    wanted = sales().where("country = 'de' and price > 5").aggregate(total="sum(price)")
    text = explain(wanted)
    assert "items.parquet (parquet), columns order_id, price, where (price > 5)" in text
    assert "orders.parquet (parquet), columns id, where (country = 'de')" in text
    assert "inner join on order_id = id" in text
    assert collect(wanted).to_pylist() == [{"total": 20}]


@pytest.mark.parametrize(
    ("build", "prices"),
    [
        (lambda: sales("left").where("country is null"), [17]),
        (lambda: sales("full").where("price is null or price = 5"), [5, None]),
        (lambda: sales("right").where("price > 7"), [11, 13]),
        (lambda: sales().where("note_order::int = 1"), [5, 7]),
        (lambda: sales().where("note_order = '2' and note <> 'x'"), [11]),
        (lambda: items().top(2, "price").where("price > 5"), [7]),
        (lambda: items().select("*", price="-price").where("price < -13"), [-17]),
        (lambda: items().union(orders()).where("price is null or price = 5"), [5, *[None] * 4]),
    ],
)
def test_moving_a_filter_never_changes_the_answer(build, prices):
    found = collect(build().select("price"))["price"].to_pylist()
    assert sorted(found, key=lambda price: (price is None, price)) == prices


def test_a_filter_that_could_fail_stays_behind_the_one_that_guards_it():
    guarded = orders().where("regexp_matches(note, '^[0-9]+$')").where("note::int > 2")
    assert collect(guarded.select("id")).to_pylist() == [{"id": 3}]


def test_rows_can_be_counted_when_no_column_is_needed():
    rows = items().sort("note").union(sales().select("*", n="1").shuffle())
    assert collect(rows.aggregate(n="count(*)")).to_pylist() == [{"n": 9}]


def test_a_suffix_stays_when_its_twin_is_not_needed():
    assert sorted(collect(sales().select("note_order"))[0].to_pylist()) == ["1", "1", "2", "3"]


def test_row_wise_operations_fuse_into_the_step_at_hand():
    totals = items().filter(len).select("order_id", "price").aggregate(by="order_id", n="count(*)")
    assert len(names(totals.where("n > 1").map(dict.copy))) == 1


def test_a_dataset_with_two_readers_is_computed_once():
    def number(row):
        podreduce.counters["rows"] += 1
        return {"n": podreduce.counters["rows"] * row["price"]}

    shared = items().map(number)
    outputs = [
        shared.write("a", format="parquet"),
        shared.filter(len).write("b", format="parquet"),
    ]
    assert run_job(Job(*outputs)).counters == {"rows": 5}
    assert rows_in("a") == rows_in("b")


def test_step_names_outlast_new_branches_and_changed_expressions():
    def totals(sql):
        return sales().aggregate(by="country", total=sql).named("totals").sort("total")

    before = names(totals("sum(price)"))
    assert "totals" in before
    assert any(re.fullmatch("items-join-[0-9a-f]{4}", name) for name in before)
    after = Job(orders().distinct().write("other"), totals("max(price)").write("out0")).explain()
    assert all(f". {name}\n" in after for name in before)


def test_classic_steps_with_commands_and_repeats():
    def halve(key, value):
        podreduce.counters["large"] += value > 2
        yield key, value // 2 or 1

    write("words.txt", "b a\nDEBUG a\nb b b b\n")
    lines = read("words.txt")
    assert collect(lines.where("line like 'D%'")).to_pylist() == [{"line": "DEBUG a"}]
    count = Step(lambda _, line: [(word, 1) for word in line.split()], podreduce.aggregate("sum"))
    halved = lines.step(count).step(Step(halve, repeat=9, while_counter="large"))
    assert collect(halved.aggregate(n="count(key)", most="max(value)")).to_pylist() == [
        {"n": 3, "most": 1}
    ]
    grep = Step(podreduce.Command("grep -v DEBUG"))
    run_job(Job(lines.where("line <> 'b a'").step(grep).write("out")))
    assert Path("out/part-00000").read_text().strip() == "b b b b"


def test_a_long_pipeline_can_be_built():
    rows = items()
    for _ in range(1100):
        rows = rows.filter(len)
    assert len(names(rows)) == 1


def test_importing_podreduce_loads_no_library():
    code = "import sys, podreduce; sys.exit(bool({'pyarrow', 'pydantic'} & sys.modules.keys()))"
    assert subprocess.call([sys.executable, "-c", code]) == 0
