import pytest

from tests.lake.helpers import Lake, sql_catalog


@pytest.fixture
def delta(tmp_path):
    return Lake(tmp_path, "delta")


@pytest.fixture
def iceberg(tmp_path):
    return Lake(tmp_path, "iceberg", sql_catalog(tmp_path)[1])


@pytest.fixture(params=["delta", "iceberg"])
def lake(request, tmp_path):
    if request.param == "iceberg in a folder":
        return Lake(tmp_path, "iceberg")
    return request.getfixturevalue(request.param)
