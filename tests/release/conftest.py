from tests.cli.conftest import podreduce  # noqa: F401
from tests.cli.test_ui import api, pages_of  # noqa: F401
