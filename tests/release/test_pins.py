"""pyproject.toml holds the version, and uv.lock holds what is installed."""

import re
import tomllib

import yaml

from tests.testbed.tools import PROJECT, VERSION

LOCK = (PROJECT / "uv.lock").read_text()
SPELT_VERSION = re.compile(r"(?:podreduce[:-]|image\.tag=)(\d+\.\d+\.\d+)")


def test_every_copy_of_the_version_agrees():
    """`make version` makes them agree."""
    chart = yaml.safe_load((PROJECT / "charts/podreduce/Chart.yaml").read_text())
    assert (chart["version"], chart["appVersion"]) == (VERSION, VERSION)
    assert f'name = "podreduce"\nversion = "{VERSION}"' in LOCK
    assert re.search("^## (.*)", (PROJECT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == VERSION

    patterns = ("README.md", "docs/*.md", "examples/*/*.*", "charts/podreduce/values.yaml")
    files = [file for pattern in patterns for file in PROJECT.glob(pattern)]
    spelt = [(file, found) for file in files for found in SPELT_VERSION.findall(file.read_text())]
    assert spelt
    assert [(file, found) for file, found in spelt if found != VERSION] == []


def test_the_lock_file_names_only_pypi():
    hosts = set(re.findall(r"\w+://[^/\"]*", LOCK))
    assert hosts == {"https://pypi.org", "https://files.pythonhosted.org"}


def test_every_dependency_has_a_lower_bound():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    needs = [need.partition(";")[0] for need in project["dependencies"]]
    assert [need for need in needs if ">=" not in need] == []
