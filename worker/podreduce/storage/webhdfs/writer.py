"""Writes a file through a datanode, this node's own where there is one."""

import time
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPConnection
from ssl import SSLError

from podreduce.model.errors import StorageError
from podreduce.model.quantity import MIB
from podreduce.storage.streams import Writer
from podreduce.storage.urls import parent_of
from podreduce.storage.webhdfs import wire
from podreduce.storage.webhdfs.client import Client

# HDFS stalls a write for over a minute when a datanode in its pipeline dies, and then recovers.
STALL_SECONDS = 300
PAUSE_SECONDS = (0, 0, 0.5, 1, 2, 4, 8, 16)
# A file that fits is sent whole, and so can be sent again if its datanode fails.
BUFFER_BYTES = 4 * MIB


class _StalledError(wire.TransientError):
    pass


class HdfsWriter(Writer):
    def __init__(self, client: Client, url: str, options: dict[str, str]) -> None:
        super().__init__(url)
        self._client = client
        self._options = options
        self._buffer = bytearray()
        self._connection: HTTPConnection | None = None
        self._server = ""

    def _send(self, data: memoryview) -> None:
        if len(self._buffer) + len(data) < BUFFER_BYTES:
            self._buffer += data
        else:
            self._deliver([self._buffer, data], last=False)
            self._buffer = bytearray()

    def _finish(self) -> None:
        self._deliver([self._buffer], last=True)

    def _deliver(self, pieces: list[bytearray | memoryview], *, last: bool) -> None:
        can_start_over = self._connection is None
        for pause in PAUSE_SECONDS:
            time.sleep(pause)
            trouble = self._try_to_deliver(pieces, last=last)
            if trouble is None:
                return
            self._release()
            if not isinstance(trouble, wire.TransientError | StorageError):
                raise trouble
            self._client.note_failure(self._server, trouble)
            if not can_start_over or isinstance(trouble, _StalledError):
                break
        raise StorageError(f"{self.url} can't be written: {trouble}")

    def _try_to_deliver(
        self, pieces: list[bytearray | memoryview], *, last: bool
    ) -> Exception | None:
        try:
            connection = self._connection = self._connection or self._connect()
            for piece in filter(len, pieces):
                for part in (b"%x\r\n" % len(piece), piece, b"\r\n"):
                    connection.send(part)
            if last:
                connection.send(b"0\r\n\r\n")
            return self._read_answer(connection) if last else None
        except (FileNotFoundError, FileExistsError, wire.TransientError) as refusal:
            return refusal
        except wire.NETWORK_TROUBLE as error:
            # A datanode that refuses a file says why, and hangs up without reading the rest.
            if self._connection and isinstance(error, ConnectionError | SSLError):
                with suppress(*wire.NETWORK_TROUBLE):
                    if answer := self._read_answer(self._connection):
                        return answer
            # A silent datanode may yet act on what it was sent, and so replace a second copy.
            if self._connection and isinstance(error, TimeoutError):
                return _StalledError(f"{self._server}: {error}")
            return wire.TransientError(f"{self._server}: {error}")

    def _connect(self) -> HTTPConnection:
        self._server = self._client.datanode_for_writing()
        # Without createparent=false, a late attempt would bring its staging back, open to all.
        if self._client.namenode.always_makes_parents(self._client.context.patience):
            self._client.status(parent_of(self.url))
        options = {"op": "CREATE", "overwrite": "true", "createparent": "false"} | self._options
        connection = self._client.begin(self._server, "PUT", self.url, STALL_SECONDS, **options)
        connection.putheader("Content-Type", "application/octet-stream")
        connection.putheader("Transfer-Encoding", "chunked")
        connection.endheaders()
        return connection

    def _read_answer(self, connection: HTTPConnection) -> Exception | None:
        with connection.getresponse() as response:
            if response.status == HTTPStatus.CREATED:
                return None
            return wire.refusal(response.status, response.read(), self.url)

    def _release(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
