import re

from podreduce.model.slow_paths import SlowPath
from tests.docs.blocks import ROOT


def test_the_page_lists_exactly_the_slow_paths_that_are_counted():
    page = (ROOT / "docs/slow-paths.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == set(SlowPath)
