"""Delta and Iceberg tables on a real S3 server. `test_hdfs.py` puts them on HDFS."""

import pytest

from tests.lake.helpers import Lake, create_append_and_replace, sql_catalog
from tests.services.seaweed import REGION
from tests.testbed.s3 import BUCKET


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_tables_on_s3(endpoint, tmp_path, format):
    catalog = sql_catalog(tmp_path)[1] if format == "iceberg" else None
    path, s3 = f"s3://{BUCKET}/{tmp_path.name}", {"endpoint": endpoint, "region": REGION}
    create_append_and_replace(Lake(tmp_path, format, catalog, path, s3=s3))
