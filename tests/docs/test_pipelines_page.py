"""The examples in docs/pipelines.md run."""

from pathlib import Path

from tests.docs.test_manual import ROOT, blocks
from tests.pipeline.conftest import folder  # noqa: F401


def test_the_examples_run(capsys):
    for example in blocks(ROOT / "docs/pipelines.md", "python"):
        exec(example, {"__name__": "__main__"})

    assert "inner join on order_id = id" in capsys.readouterr().out
    rows = {row for part in Path("revenue").glob("part-*") for row in part.read_text().split()}
    assert rows == {"country,revenue", "de,20", "fr,11"}
