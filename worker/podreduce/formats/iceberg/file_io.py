"""Lets pyiceberg read and write a table's metadata through the job's storage."""

import logging
from io import BytesIO
from typing import Any

from pyiceberg import io

from podreduce.storage import Storage
from podreduce.storage.urls import parent_of, parse

logging.getLogger("pyiceberg").setLevel(logging.WARNING)

_STORAGE = "podreduce.storage"


def io_properties(storage: Storage) -> dict[str, Any]:
    """A catalog makes each FileIO by itself, from a class's name and its own properties."""
    return {io.PY_IO_IMPL: f"{__name__}.StorageIO", _STORAGE: storage}


class StorageIO(io.FileIO):
    @property
    def storage(self) -> Storage:
        storage: Storage = self.properties[_STORAGE]
        return storage

    def new_input(self, location: str) -> "_File":
        return _File(self.storage, location)

    def new_output(self, location: str) -> "_File":
        return self.new_input(location)

    def delete(self, location: str | io.InputFile | io.OutputFile) -> None:
        """Manifests stay: a commit that seems to have failed may only have lost its reply."""
        url = location if isinstance(location, str) else location.location
        if not url.endswith(".avro"):
            self.storage.filesystem(url).delete(str(parse(url)))


class _File(io.InputFile, io.OutputFile):
    def __init__(self, storage: Storage, location: str) -> None:
        self._location, self._url = location, str(parse(location))
        self._filesystem = storage.filesystem(location)

    def __len__(self) -> int:
        return len(self.open().getvalue())

    def exists(self) -> bool:
        return self._filesystem.status(self._url) is not None

    def open(self, seekable: bool = True) -> BytesIO:
        return BytesIO(self._filesystem.read_bytes(self._url))

    def to_input_file(self) -> "_File":
        return self

    def create(self, overwrite: bool = False) -> Any:
        """pyiceberg gives each file a new, random name."""
        self._filesystem.make_folders(parent_of(self._url))
        return self._filesystem.create(self._url)
