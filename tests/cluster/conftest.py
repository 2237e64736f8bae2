"""Fixtures for tests on the real cluster. A running one is reused, and left running."""

import os

import pytest

from tests.testbed import cluster, release
from tests.testbed.install import install
from tests.testbed.jobs import Namespace

NAMESPACES = pytest.StashKey[list[Namespace]]()


@pytest.fixture(scope="session")
def testbed():
    """Kubernetes and HDFS."""
    if os.geteuid():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("the test cluster needs root")
    if cluster.is_up():
        yield
        return
    install()
    try:
        cluster.up()
        yield
    finally:
        cluster.down()


@pytest.fixture(scope="session")
def image(testbed):
    """The name of the working tree's image, which every node has."""
    return release.build_image()


@pytest.fixture(scope="session")
def operator(image):
    """The chart, installed with its default values."""
    release.deploy(image)


@pytest.fixture(scope="session")
def reconfigure(operator, image):
    """A function that upgrades the chart with other values.

    A rollout is slow, so the defaults come back only at the end. Tests that use it run last, and
    must call it before they run a job.
    """
    yield lambda values: release.deploy(image, values)
    release.deploy(image)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.name if "reconfigure" in item.fixturenames else "")


@pytest.fixture
def new_namespace(operator, request):
    """A function that makes namespaces, for tests that need several."""
    made = request.node.stash[NAMESPACES] = []

    def create():
        made.append(Namespace.create())
        return made[-1]

    yield create
    for namespace in made:
        namespace.delete()


@pytest.fixture
def namespace(new_namespace):
    """An empty namespace under the `restricted` Pod Security level."""
    return new_namespace()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Adds the state of a failed test's namespaces to its report."""
    report = yield
    if report.failed and call.when != "teardown":
        for namespace in item.stash.get(NAMESPACES, []):
            report.sections.append((f"namespace {namespace.name}", namespace.report()))
    return report
