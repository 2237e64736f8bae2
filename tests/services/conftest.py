from pathlib import Path

import pytest

from tests.services.seaweed import serve_s3

_WITH_STORAGE = ("test_lake.py", "test_remote_inputs.py", "test_s3.py", "test_s3_deletes.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """HDFS and S3 have fixed ports, so one process runs their tests. A file stays in one too."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            has_storage = "hdfs" in item.path.name or item.path.name in _WITH_STORAGE
            item.add_marker(pytest.mark.xdist_group("storage" if has_storage else item.path.stem))


@pytest.fixture(scope="package")
def endpoint(tmp_path_factory):
    yield from serve_s3(tmp_path_factory.mktemp("s3"))
