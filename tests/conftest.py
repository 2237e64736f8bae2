import gc
import os
from pathlib import Path

import pytest

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_configure():
    """At the default threshold, the collector keeps searching every module and test."""
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public test files that PODREDUCE_TEST_DATA names."""
    folder = os.environ.get("PODREDUCE_TEST_DATA")
    if not folder:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("PODREDUCE_TEST_DATA is not set")
    return Path(folder)
