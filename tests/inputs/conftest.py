from tests.formats.conftest import save  # noqa: F401
