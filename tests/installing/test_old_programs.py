"""The last release's documented programs and examples give the same results today."""

import csv
import gzip
import json
import random
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from tests.installing.conftest import run
from tests.testbed.tools import PROJECT

TODAYS = Path(sys.executable).with_name("podreduce")
INPUTS_OF_EXAMPLES = {
    "access-logs": ["logs.gz"],
    "database": ["bank.sqlite"],
    "inverted-index": ["books"],
    "join": ["customers.parquet", "orders.csv"],
    "orders-join": ["orders.parquet", "customers.csv"],
    "pagerank": ["links"],
    "revenue": ["sales.parquet"],
    "sessions": ["clicks"],
    "sort": ["books"],
    "top-words": ["books"],
    "wordcount": ["books"],
}


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))


def write_table(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), path.with_suffix(".parquet"), row_group_size=100)
    with path.with_suffix(".csv").open("w") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder, pick = tmp_path_factory.mktemp("data"), random.Random(0).randrange
    many = range(500)
    (folder / "books").mkdir()
    for name in ("LICENSE", "CONTRIBUTING.md"):
        shutil.copy(PROJECT / name, folder / "books")
    write_lines(folder / "links", (f"{pick(25)} {pick(30)}" for _ in range(150)))
    write_lines(folder / "clicks", (f"user{pick(20)}\t{pick(10**5)}\t/" for _ in many))
    write_lines(folder / "events", (f"2026-01-01T1{pick(3)}:30 web ERROR e{pick(9)}" for _ in many))
    request = '::1 - - [0{}/Jan/2026:00:30:00 +0100] "GET /{} HTTP/1.1" 200 {}\n'
    requests = "".join(request.format(2 + pick(3), pick(9), pick(999)) for _ in many)
    (folder / "logs.gz").write_bytes(gzip.compress(f"{requests}half a line\n".encode()))

    people = [{"id": n, "name": f"Name, {n}", "country": f"C{n % 3}"} for n in range(40)]
    write_table(folder / "customers", people)
    orders = [{"id": n, "customer": pick(50), "amount": Decimal(pick(9999)) / 100} for n in many]
    renamed = [{"customer_id": order["customer"], "total": order["amount"]} for order in orders]
    write_table(folder / "orders", [a | b for a, b in zip(orders, renamed, strict=True)])
    when = [{"country": f"C{pick(3)}", "day": date(2022 + pick(3), 6, 1)} for _ in many]
    sales = [row | {"customer": pick(99), "quantity": pick(9), "price": pick(99)} for row in when]
    write_table(folder / "sales", sales)
    with closing(sqlite3.connect(folder / "bank.sqlite")) as bank, bank:
        bank.execute("create table payments (id integer primary key, account text, cents integer)")
        payments = [(500 * n, f"a{n % 7}", pick(999)) for n in many]
        bank.executemany("insert into payments values (?, ?, ?)", payments)
    return folder


def result_in(output):
    """Each file's rows in order, with Parquet's types, and the job's counters."""
    result = {"counters": json.loads((output / "_history.json").read_text())["status"]}
    result["counters"] = result["counters"].get("counters", {})
    for part in output.rglob("part-*"):
        if part.suffix == ".parquet":
            table = pq.ParquetFile(part).read()
            content = table.schema, table.to_pylist()
        else:
            content = part.read_bytes()
        result[str(part.relative_to(output))] = content
    assert len(result) > 1
    bad = [line for file in output.glob("_bad_records/*") for line in file.read_text().splitlines()]
    return result | {"bad records": len(bad)}


@pytest.fixture
def compare(released, tmp_path):
    """Runs a command that writes `out` under each version."""

    def run_both(*arguments):
        results = []
        for program in (released, TODAYS):
            run(program, *arguments, cwd=tmp_path)
            results.append(result_in(tmp_path / "out"))
            shutil.rmtree(tmp_path / "out")
        assert results[1] == results[0]

    return run_both


def blocks_of(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", INPUTS_OF_EXAMPLES)
def test_an_example(name, compare, released_source, data, tmp_path):
    manifest = yaml.safe_load((released_source / f"examples/{name}/{name}.yaml").read_text())
    for source, file in zip(manifest["spec"]["inputs"], INPUTS_OF_EXAMPLES[name], strict=True):
        source["path"] = str(data / file)
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(manifest))
    compare("run", "job.yaml", "--output", "out")


@pytest.mark.parametrize("number", range(6))
def test_a_program_on_the_page_about_writing_jobs(number, compare, released_source, tmp_path):
    blocks = blocks_of(released_source / "docs/writing-jobs.md")
    place = [place for place, (language, _) in enumerate(blocks) if language == "python"][number]
    form, content = blocks[place - 1] if blocks[place - 1][0] == "csv" else blocks[0]
    (tmp_path / "in").write_text(content)
    (tmp_path / "job.py").write_text(blocks[place][1])
    compare("run", "job.py", "--input", "in", "--input-format", form, "--output", "out")


def test_the_test_on_that_page(released_source):
    names = {}
    exec(blocks_of(released_source / "docs/writing-jobs.md")[-1][1], names)
    names["test_lines_are_counted_by_length"]()


def test_the_hadoop_pages_manifest(compare, released_source, data, tmp_path):
    (tmp_path / "job.yaml").write_text(dict(blocks_of(released_source / "docs/hadoop.md"))["yaml"])
    compare("run", "job.yaml", "--input", data / "events", "--output", "out")


def test_the_readmes_streaming_command(compare, data):
    paths = ("-input", data / "books", "-output", "out")
    compare("streaming", *paths, "-mapper", "cat", "-reducer", "wc -l")


def test_an_mrjob_script(compare, released_source):
    scripts = released_source / "tests/compat/scripts"
    options = ("--rates", scripts / "rates.json", "--note", "net", "--setup", "export GREETING=hi")
    job = (scripts / "mr_everything.py", scripts / "sales.txt")
    compare("mrjob", *job, *options, "--output-dir", "out")
