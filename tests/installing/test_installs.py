"""podreduce installs as users install it, and works away from the checkout."""

import shutil
import sys
from collections import Counter

import pytest

from tests.installing.conftest import UV, new_environment, run
from tests.testbed.tools import PROJECT, VERSION

NEIGHBOURS = ("pandas", "s3fs", "boto3")
PIPELINE = """
import podreduce

lines = podreduce.read("LICENSE", format="text")
lengths = lines.map(lambda row: {"length": len(row["line"])}).where("length > 0")
total = lengths.aggregate(lines="count(*)", letters="sum(length)")
podreduce.Job(total.write("total", format="delta")).run()
print(podreduce.read("total", format="delta").collect().to_pylist())
"""


def built_wheel(folder):
    """It is built from the source archive, so that is checked too."""
    run(UV, "build", "--out-dir", folder, cwd=PROJECT)
    return folder / f"podreduce-{VERSION}-py3-none-any.whl"


def git_url(_):
    return f"git+{PROJECT.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_pip_installs_it_and_it_runs_the_word_count_and_a_pipeline(source, tmp_path):
    programs = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--no-compile", source(tmp_path / "dist"), cwd=tmp_path)
    for name in ("LICENSE", "examples/wordcount/wordcount.py"):
        shutil.copy(PROJECT / name, tmp_path)
    text = (PROJECT / "LICENSE").read_text()
    assert VERSION in run(programs / "podreduce", "--version")

    options = ("--input", "LICENSE", "--output", "counts", "--report", "page.html")
    run(programs / "podreduce", "run", "wordcount.py", *options, cwd=tmp_path)
    rows = map(str.split, run(programs / "podreduce", "cat", "counts", cwd=tmp_path).splitlines())
    assert {word: int(count) for word, count in rows} == Counter(text.split())
    assert "Succeeded" in (tmp_path / "page.html").read_text()

    (tmp_path / "pipeline.py").write_text(PIPELINE)
    lines = [line for line in text.splitlines() if line]
    expected = [{"lines": len(lines), "letters": sum(map(len, lines))}]
    assert run(programs / "python", "pipeline.py", cwd=tmp_path) == f"{expected}\n"


def test_it_holds_back_none_of_the_packages_that_users_have_beside_it(tmp_path):
    def versions(name, *more):
        programs = new_environment(tmp_path / name, *NEIGHBOURS, *more)
        listed = run(UV, "pip", "freeze", "--python", programs / "python").splitlines()
        return {line for line in listed if line.partition("==")[0] in (*NEIGHBOURS, "botocore")}

    assert versions("with", PROJECT) == versions("without")
    modules = ", ".join(NEIGHBOURS)
    code = f"import {modules}, podreduce; print(len(podreduce.read('LICENSE', 'text').collect()))"
    shutil.copy(PROJECT / "LICENSE", tmp_path)
    printed = run(tmp_path / "with/bin/python", "-c", code, cwd=tmp_path)
    assert int(printed) == (PROJECT / "LICENSE").read_text().count("\n")
