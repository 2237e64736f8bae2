"""Where in staging a worker keeps its map outputs, so that they outlive its pod."""

from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging.attempt_folder import StagedWriter
from podreduce.storage.staging.layout import Layout
from podreduce.storage.streams import Reader, Writer
from podreduce.storage.urls import join

_PREFIX = "handover-"


class Handovers:
    """One round's files. Each worker numbers its own from 0, and never writes one twice."""

    def __init__(self, layout: Layout, round_number: int) -> None:
        self._layout = layout
        self._filesystem = layout.filesystem
        self._round = round_number

    def create(self, worker: int, number: int) -> Writer:
        return StagedWriter(self._layout, self._url(worker, number))

    def find(self, worker: int, number: int) -> FileInfo:
        url = self._url(worker, number)
        if file := self._filesystem.status(url):
            return file
        raise FileNotFoundError(f"{url} is missing")

    def open(self, file: FileInfo, start: int, length: int) -> Reader:
        reader = self._filesystem.open(file, start, length)
        reader.traffic = None  # It isn't the job's input.
        return reader

    def remove_earlier_rounds(self) -> None:
        urls = [
            file.url
            for file in self._filesystem.children(self._layout.plans)
            if file.name.startswith(_PREFIX) and int(file.name.split("-")[1]) < self._round
        ]
        self._filesystem.each(self._filesystem.delete, urls)

    def _url(self, worker: int, number: int) -> str:
        return join(self._layout.plans, f"{_PREFIX}{self._round}-{worker}-{number}")
