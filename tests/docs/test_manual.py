"""The manual's links lead somewhere, its manifests are valid, and its commands work."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from podreduce_operator.client.validation import validate_spec

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "benchmarks/README.md"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_specs_shown_are_valid():
    paths = {"inputs": [{"path": "in"}], "output": {"path": "out"}}
    shown = [(page, yaml.safe_load(text)) for page in PAGES for text in blocks(page, "yaml")]
    # The monitoring page shows RBAC rules and chart values.
    specs = [(page, fields) for page, fields in shown if page.name != "monitoring.md"]
    assert specs
    for page, fields in specs:
        spec = paths | fields.get("spec", fields)
        assert validate_spec(spec | ({"output": None} if "outputs" in spec else {}), page)


def test_the_readme_shows_the_word_count_example():
    [shown] = blocks(ROOT / "README.md", "yaml")
    example = (ROOT / "examples/wordcount/wordcount.yaml").read_text()
    assert yaml.safe_load(shown) == yaml.safe_load(example)


def run_in(folder, commands):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(["sh", "-ec", commands], cwd=folder, env={"PATH": path}).decode()


def test_the_readmes_local_commands(tmp_path):
    for name in ("LICENSE", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    commands = re.findall("^podreduce .*", blocks(ROOT / "README.md", "sh")[0], re.MULTILINE)
    run_in(tmp_path, "\n".join(commands))

    text = (ROOT / "LICENSE").read_text()
    rows = (line.split("\t") for line in (tmp_path / "counts/part-00000").read_text().splitlines())
    assert {word: int(count) for word, count in rows} == Counter(text.split())
    assert int((tmp_path / "lines/part-00000").read_text()) == text.count("\n")


def test_the_hadoop_pages_streaming_command(tmp_path):
    (tmp_path / "books").write_text("b a\nb\n")
    (tmp_path / "mapper.py").write_text("#!/bin/sh\ntr ' ' '\\n'")
    (tmp_path / "reducer.py").write_text("#!/bin/sh\nuniq -c")

    run_in(tmp_path, blocks(ROOT / "docs/hadoop.md", "console")[0].removeprefix("$ "))

    assert (tmp_path / "counts/part-00000").read_text().split() == ["1", "a", "2", "b"]


def test_the_hadoop_pages_manifest(tmp_path):
    (tmp_path / "job.yaml").write_text(blocks(ROOT / "docs/hadoop.md", "yaml")[-1])
    events = ("ERROR disk", "ERROR disk", "INFO started", "ERROR network")
    (tmp_path / "logs").write_text("".join(f"2026-01-01T10:30 web {event}\n" for event in events))

    printed = run_in(tmp_path, "podreduce run job.yaml -i logs --output out; podreduce cat out")

    assert printed == "2026-01-01T10\t2\n"
