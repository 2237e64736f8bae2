from tests.formats.conftest import out, save  # noqa: F401
