"""Writing into staging, which may be swept away at any moment."""

import itertools
import json
from collections.abc import Callable
from contextlib import suppress

from podreduce.model.errors import JobError, Reason
from podreduce.storage.staging import manifest
from podreduce.storage.staging.layout import KEPT_PREFIX, PLANS_SUFFIX, Layout
from podreduce.storage.staging.manifest import Manifest, StagedFile
from podreduce.storage.streams import FileChangedError, Writer
from podreduce.storage.urls import join


class AttemptFolder:
    """Where one attempt writes. If it is accepted, each file keeps its path in the output."""

    def __init__(self, layout: Layout, url: str, owner: str, kept: str = "") -> None:
        self._layout = layout
        self._url = url
        self._owner = owner
        self._prefix = f"{KEPT_PREFIX}{kept}/{layout.run}~{owner}" if kept else owner
        self._numbers = itertools.count()
        self.written: Manifest = {}

    @property
    def full_part(self) -> float:
        """The size at which to go on in another file, with room for the commit to add columns."""
        return self._layout.filesystem.largest_part / 2

    def create(self, path: str) -> Writer:
        """`path` is relative, such as `dt=2026-01-01/part-00003`. Folders need no making."""
        if {"", ".", ".."} & set(path.split("/")):
            raise JobError(Reason.BAD_OUTPUT, f"{path!r} is not a path inside the output")
        # A number stands for the folders, whose names come from the data and may be any text.
        name = f"{self._prefix}~{next(self._numbers)}~{path.rpartition('/')[2]}"

        def record(size: int) -> None:
            self.written[path] = StagedFile(name, size)

        return StagedWriter(self._layout, StagedFile(name, 0).url(self._layout, self._url), record)

    def adopt(self, files: Manifest) -> None:
        """Counts an earlier run's kept files as this attempt's own."""
        self.written |= files

    def announce(self, content: bytes) -> list[bytes]:
        """Returns what other jobs on this output announced. Of two, at least one sees the other."""
        layout, heard = self._layout, []
        layout.filesystem.write_whole(join(layout.plans, "announced"), content)
        for entry in layout.filesystem.children(layout.root):
            if entry.name.endswith(PLANS_SUFFIX) and entry.url != layout.plans:
                with suppress(FileNotFoundError, FileChangedError):
                    heard.append(layout.filesystem.read_bytes(join(entry.url, "announced")))
        return heard

    def write_manifest(self) -> int:
        """The attempt's last write. Returns the number of its files, for the attempt to report."""
        if self.written:
            url = join(self._layout.plans, self._owner + manifest.SUFFIX)
            with StagedWriter(self._layout, url) as writer:
                writer.write(json.dumps(self.written).encode())
        return len(self.written)


class StagedWriter(Writer):
    """Explains a missing staging folder, and deletes a file that was uploaded after cleanup."""

    def __init__(
        self, layout: Layout, url: str, on_stored: Callable[[int], None] = lambda size: None
    ) -> None:
        super().__init__(url)
        self._layout = layout
        self._on_stored = on_stored
        self._file: Writer | None = None
        try:
            self._file = layout.filesystem.create(url)
        except FileNotFoundError:
            raise layout.lost() from None

    def _send(self, data: memoryview) -> None:
        assert self._file
        try:
            self._file.write(data)
        except FileNotFoundError:
            raise self._layout.lost() from None

    def _finish(self) -> None:
        assert self._file
        filesystem = self._layout.filesystem
        with suppress(FileNotFoundError):
            self._file.close()
            if filesystem.has_real_folders or filesystem.status(self._layout.claim):
                self._on_stored(self.tell())
                return
            filesystem.delete(self.url)
        raise self._layout.lost()

    def _release(self) -> None:
        if self._file:
            self._file.abandon()
