"""The manual's links lead somewhere, and its code blocks work."""

import re
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import yaml

import podreduce
from docs import generate_api
from podreduce import testing
from tests.docs.blocks import ROOT, PageRun, blocks_of

ALL_PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "benchmarks/README.md"]
# Their blocks start the test cluster or a benchmark.
FOR_DEVELOPERS = ("testing.md", "performance.md")
MANUAL = [ROOT / "README.md", *(p for p in ROOT.glob("docs/*.md") if p.name not in FOR_DEVELOPERS)]


def each(pages):
    return pytest.mark.parametrize("page", sorted(pages), ids=lambda p: str(p.relative_to(ROOT)))


def blocks(page, kind):
    return [block.text for block in blocks_of(page) if block.kind == kind]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def sample_data(tmp_path, monkeypatch):
    """A current folder with the tutorial's files, and what the manual expects to find in HDFS."""
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/tutorial", tmp_path / "tutorial"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(podreduce.Job, "run", lambda job, slots=None: testing.run_job(job))
    Path("examples").symlink_to(ROOT / "examples")
    Path("warehouse/visits/dt=2026-01-01").mkdir(parents=True)
    Path("warehouse/visits/dt=2026-01-01/000000_0").write_text("1\x01a\x02b\x01\\N\n")
    for name in ("orders", "customers"):
        pq.write_to_dataset(pa.csv.read_csv(f"shop/{name}.csv"), f"warehouse/{name}")
    events = ("ERROR disk", "ERROR disk", "INFO started", "ERROR network")
    Path("logs").write_text("".join(f"2026-01-01T10:30 web {event}\n" for event in events))


@each(ALL_PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each(filter(blocks_of, MANUAL))
def test_code_blocks_work(page, sample_data):
    if page.name == "lake-tables.md":
        orders = podreduce.read("warehouse/orders")
        testing.run_job(podreduce.Job(orders.write("lake/orders", format="delta")))
    PageRun(page).run()


@pytest.mark.parametrize(
    "text",
    [
        "```ruby\nputs 1\n```",
        "```python\n# unused.py\n```",
        "```python\nprint(1)\n```\n```output\n2\n```",
        "```sh\npodreduce status --no-such-option\n```",
    ],
)
def test_a_block_that_is_wrong_or_unchecked_is_noticed(text, sample_data):
    Path("page.md").write_text(text)
    with pytest.raises(Exception, match=r"nothing runs|no command|it printed|No such option"):
        PageRun(Path("page.md")).run()


def test_the_calls_that_replace_sparks_and_datatroves_work(sample_data):
    names = {"podreduce": podreduce, "docs": podreduce.read("shop/reviews.jsonl")}
    names["rows"] = podreduce.read("warehouse/orders")
    names["other"] = podreduce.read("warehouse/customers")
    ours = re.findall(r"\| (`.*) \|$", (ROOT / "docs/from-spark.md").read_text(), re.MULTILINE)
    calls = re.findall(r"`((?:rows|docs|podreduce)\.[^`]+)`", "\n".join(ours))
    assert len(calls) > 30
    for call in calls:
        result = eval(call, names)
        if isinstance(result, podreduce.Dataset) and "near_dedup" not in call:  # A recipe runs it.
            testing.collect(result)


def test_the_readme_shows_the_word_count_example():
    [shown] = blocks(ROOT / "README.md", "yaml")
    example = (ROOT / "examples/wordcount/wordcount.yaml").read_text()
    assert yaml.safe_load(shown) == yaml.safe_load(example)


def test_the_api_reference_is_current_and_complete():
    page = generate_api.PAGE.read_text()
    assert page == generate_api.api_reference(), "run make generate"
    assert {*podreduce.__all__, *testing.__all__} <= set(re.findall("^### (.*)", page, re.M))


@each(MANUAL)
def test_no_code_block_escapes_the_tests_by_being_indented(page):
    assert "\n\n    " not in re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_architecture_page_names_every_package():
    page = (ROOT / "docs/architecture.md").read_text()
    packages = [*ROOT.glob("worker/*/*/__init__.py"), *ROOT.glob("operator/*/*/__init__.py")]
    assert [path.parent.name for path in packages if f"`{path.parent.name}/" not in page] == []
