"""Serves a worker's accepted map outputs to its job's reducers. It needs no Arrow or numpy."""

import hmac
import json
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from io import FileIO
from pathlib import Path

from podreduce.model.attempts import Attempt, Kind, unpack_attempts
from podreduce.shuffle.index import DamagedIndexError, read_listing
from podreduce.shuffle.protocol import END, MAX_LINE, Offer, Refusal, Request, encode, token_line

_MAX_WAIT_SECONDS = 5.0
_REQUEST_SECONDS = 10.0
_SEND_SECONDS = 120.0
_BYTES_PER_ANSWER = 2**28
"""Then the reducer asks again, which lets it drop what it has copied and take turns fairly."""


class ShuffleServer:
    """Listens from the moment it is made, with a thread for each request."""

    def __init__(
        self, folder: Path, token: str, host: str, port: int = 0, *, everywhere: bool = False
    ) -> None:
        """Other workers know it as `host`. It listens only there, unless `everywhere`."""
        self._folder = folder
        self._token_lines = [token_line(token, name) for name in (host, "127.0.0.1")]
        self._changed = threading.Condition()
        self._round = -1
        self._accepted: Mapping[int, int] = {}
        self._closed = False
        host, is_dual = ("", socket.has_dualstack_ipv6()) if everywhere else (host, False)
        self._listener = socket.create_server(
            (host, port),
            family=socket.AF_INET6 if is_dual or ":" in host else socket.AF_INET,
            dualstack_ipv6=is_dual,
            backlog=socket.SOMAXCONN,
        )
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, name="shuffle", daemon=True).start()

    def offer(self, round: int, accepted: Mapping[int, int]) -> None:
        """Replaces what may be served: each map task's accepted attempt number."""
        with self._changed:
            if (round, accepted) != (self._round, self._accepted):
                self._round, self._accepted = round, dict(accepted)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # Only this wakes a thread in accept().
        self._listener.close()

    def _accept(self) -> None:
        while not self._closed:
            try:
                connection, _ = self._listener.accept()
            except OSError:  # Closed, or out of descriptors for the moment.
                with self._changed:
                    self._changed.wait_for(lambda: self._closed, 0.1)
            else:
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):  # A reducer that went away will ask again.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.settimeout(_REQUEST_SECONDS)
            with connection.makefile("rb") as reader:
                given = reader.read(len(self._token_lines[0]))
                if not any(hmac.compare_digest(given, line) for line in self._token_lines):
                    connection.sendall(encode(Refusal("the shuffle token is not this job's")))
                    return
                line = reader.readline(MAX_LINE)
            connection.settimeout(_SEND_SECONDS)
            try:
                self._answer(connection, Request(**json.loads(line)))
            except (ValueError, TypeError, AttributeError):
                connection.sendall(encode(Refusal("the request is malformed")))

    def _answer(self, connection: socket.socket, request: Request) -> None:
        sent = 0
        for attempt in self._await_news(request):
            try:
                with FileIO(self._folder / str(attempt)) as file:
                    sent += _send(connection, file, attempt, request)
            except (FileNotFoundError, DamagedIndexError) as error:
                cause = "it is missing" if isinstance(error, OSError) else error
                connection.sendall(encode(Refusal(f"the output of {attempt} is lost: {cause}")))
                return
            if sent >= _BYTES_PER_ANSWER:
                break
        connection.sendall(END)

    def _await_news(self, request: Request) -> list[Attempt]:
        have = unpack_attempts(request.have)

        def news() -> list[Attempt]:
            accepted = self._accepted if self._round == request.round else {}
            tasks = sorted(accepted.keys() - have.keys())
            return [Attempt(request.round, Kind.MAP, task, accepted[task]) for task in tasks]

        with self._changed:
            wait = min(request.wait, _MAX_WAIT_SECONDS)
            self._changed.wait_for(lambda: self._closed or news(), wait)
            return news()


def _send(connection: socket.socket, file: FileIO, attempt: Attempt, request: Request) -> int:
    listing = read_listing(file, request.partition)
    connection.sendall(encode(Offer(attempt.task, attempt.number, *listing)))
    if request.in_place:
        return 0
    return sum(connection.sendfile(file, start, size) for start, size in listing.frames)
