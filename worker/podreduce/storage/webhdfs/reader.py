"""Reads a file in long ranges, each straight from a datanode that holds it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPResponse

from podreduce.model.errors import StorageError
from podreduce.model.totals import Stat
from podreduce.storage.streams import FileChangedError, FileInfo, Reader
from podreduce.storage.webhdfs import wire
from podreduce.storage.webhdfs.client import Client
from podreduce.storage.webhdfs.datanodes import Datanode, nearest_first

# With a dead datanode about, reads from healthy ones stall too, and a new connection helps.
# The last waits are long enough for a NameNode failover.
SILENCE_SECONDS = (5, 5, 5, 10, 10, 20, 40, 60)
PAUSE_SECONDS = (0, 0, 0, 0.5, 1, 2, 4, 8)

_TROUBLE = (wire.TransientError, *wire.NETWORK_TROUBLE)


@dataclass
class _Stream:
    response: HTTPResponse
    position: int
    end: int
    holder: Datanode | None
    """The datanode that serves the range, if it holds it too."""


class HdfsReader(Reader):
    def __init__(
        self,
        client: Client,
        file: FileInfo,
        start: int,
        length: int | None,
        status: Callable[[str], FileInfo | None],
    ) -> None:
        super().__init__(file, start, status, client.context.traffic)
        self._client = client
        self._expected = range(start, file.size if length is None else start + length)
        self._overshoot = 0
        self._stream: _Stream | None = None
        self._server = ""
        self._has_read = False

    def _read_at(self, position: int, size: int) -> bytes:
        # A datanode hangs up on a reader that pauses for long, which says nothing against it.
        if self._continues_at(position):
            with suppress(*_TROUBLE):
                return self._receive(size)
        for silence, pause in zip(SILENCE_SECONDS, PAUSE_SECONDS, strict=True):
            self._hang_up()
            time.sleep(pause)
            try:
                self._stream = self._request(position, size, silence)
                return self._receive(size)
            except _TROUBLE as error:
                trouble = f"{self._server}: {error}" if self._server else str(error)
                self._client.note_failure(self._server, error)
        self._hang_up()
        raise StorageError(f"{self.file.url} can't be read at byte {position}: {trouble}")

    def _continues_at(self, position: int) -> bool:
        return self._stream is not None and self._stream.position == position < self._stream.end

    def _receive(self, size: int) -> bytes:
        stream = self._stream
        assert stream
        data = stream.response.read(min(size, stream.end - stream.position))
        if not data:
            raise wire.TransientError("the response is truncated")
        stream.position += len(data)
        self._has_read = True
        holder = stream.holder
        stat = (
            Stat.LOCAL_BYTES if holder and holder.is_on(self._client.context) else Stat.REMOTE_BYTES
        )
        self._count(stat, len(data), holder.replica.address if holder else None)
        return data

    def _request(self, position: int, size: int, silence: float) -> _Stream:
        if position in self._expected:
            end = self._expected.stop
        else:
            # What lies past a split is often on another node, so it is fetched sparingly.
            end = position + max(size, self._overshoot)
            self._overshoot += size
        end, holder = self._choose_source(position, min(end, self.file.size))
        parameters = {"op": "OPEN", "offset": position, "length": end - position}
        connection = self._client.begin(self._server, "GET", self.file.url, silence, **parameters)
        # The response then owns the socket, and closes it.
        connection.putheader("Connection", "close")
        connection.endheaders()
        response = connection.getresponse()
        if response.status == HTTPStatus.OK:
            return _Stream(response, position, end, holder)
        with response:
            failure = wire.refusal(response.status, response.read(), self.file.url)
        if isinstance(failure, FileNotFoundError | FileExistsError):
            raise FileChangedError(self.file.url, "was removed")
        raise wire.TransientError(failure) if isinstance(failure, StorageError) else failure

    def _choose_source(self, start: int, end: int) -> tuple[int, Datanode | None]:
        """Sets the server. The range is cut short where that datanode's blocks end."""
        blocks = self._client.locate(self.file, start, end - start)
        if not blocks:
            self._server = self._client.namenode.server
            return end, None
        first, *rest = blocks
        if not first.datanodes:
            self._server = ""
            raise wire.TransientError("that block is missing: no live datanode has a good replica")
        context = self._client.context
        datanode, reach = nearest_first(first.datanodes, context)[0], first.end
        for block in rest:
            has_nearer = not datanode.is_on(context) and any(
                d.is_on(context) for d in block.datanodes
            )
            if datanode not in block.datanodes or has_nearer:
                break
            reach = block.end
        self._server = datanode.server
        return min(end, reach), None if first.striped else datanode

    def _hang_up(self) -> None:
        if self._stream:
            self._stream.response.close()
            self._stream = None

    def close(self) -> None:
        self._hang_up()
        has_read, self._has_read = self._has_read, False
        super().close()
        if has_read:
            self._check_unchanged()

    def __del__(self) -> None:
        self._hang_up()
