from types import SimpleNamespace

import pytest

from podreduce.model.attempts import Attempt, Kind
from podreduce.shuffle.fetch import Fetcher
from podreduce.shuffle.scheme import KeyScheme
from podreduce.shuffle.server import ShuffleServer
from podreduce.shuffle.writer import MapOutputWriter

TOKEN = "the job's token"


class Worker:
    """A real server over a folder of real map outputs."""

    def __init__(self, folder):
        self.map_outputs = folder / "maps"
        self.map_outputs.mkdir(parents=True)
        self.scratch = folder
        self.shuffle_token = TOKEN
        self.server = ShuffleServer(self.map_outputs, TOKEN, "127.0.0.1")
        self.address = f"127.0.0.1:{self.server.port}"
        self.accepted = {}

    def path(self, task, number=0):
        return self.map_outputs / str(Attempt(0, Kind.MAP, task, number))

    def write(self, task, batches, partitions=1, *, number=0, scheme=None, memory=2**24, **options):
        path = self.path(task, number)
        with MapOutputWriter(path, scheme or KeyScheme(), partitions, memory, **options) as writer:
            for batch in batches:
                writer.add(batch)
            return writer.finish(lambda: f"map {task}")

    def accept(self, task, number=0):
        self.accepted[task] = number
        self.server.offer(0, self.accepted)

    def fetcher(self, maps, partition=0, sources=list, pulse=lambda *_: None, **options):
        assignment = SimpleNamespace(
            worker=self,
            attempt=Attempt(0, Kind.REDUCE, partition, 0),
            scratch=self.scratch,
            pulse=pulse,
            own_shuffle_port=self.server.port,
            sources=sources,
        )
        return Fetcher(assignment, maps, None, **options)


@pytest.fixture
def new_worker(tmp_path):
    workers = []

    def start():
        workers.append(Worker(tmp_path / f"worker-{len(workers)}"))
        return workers[-1]

    yield start
    for worker in workers:
        worker.server.close()
