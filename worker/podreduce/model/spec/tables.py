"""`catalog`: where an Iceberg table is registered."""

from pydantic import Field

from podreduce.model.base import Location, Model, Name

TABLE_FORMATS = ("delta", "iceberg")


class CatalogSpec(Model):
    name: Name = "default"
    """Selects the settings `PYICEBERG_CATALOG__<NAME>__*` in the workers' environment, which is
    where credentials go. A SQL catalog also stores its tables under this name."""
    uri: str | None = Field(
        default=None, max_length=1024, pattern=r"^(https?|thrift|sqlite)://[^@?#; ]+$"
    )
    """A REST catalog (`https://`), a Hive metastore (`thrift://`) or a SQLite file. An address
    with a user, a password or parameters goes in `PYICEBERG_CATALOG__<NAME>__URI`."""
    warehouse: Location | None = None
    """The warehouse to ask a REST catalog for."""
