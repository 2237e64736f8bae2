"""Reads and writes one object."""

import base64
import hashlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

from podreduce.model.errors import AttemptError, StorageError
from podreduce.model.quantity import MIB
from podreduce.storage.s3.client import SILENCE_SECONDS, Client, errors_named, key_of
from podreduce.storage.s3.listing import describe
from podreduce.storage.streams import FileChangedError, FileInfo, Reader, Writer

FETCH_BYTES = 8 * MIB
"""Large enough to hide the latency of a request."""
PIECE_BYTES = 8 * MIB
"""Of a multipart upload. Some stores want every piece but the last to have the same size."""
PIECES_IN_FLIGHT = 4


class S3Reader(Reader):
    def __init__(
        self,
        client: Client,
        file: FileInfo,
        wanted: range,
        status: Callable[[str], FileInfo | None],
    ) -> None:
        super().__init__(file, wanted.start, status, client.context.traffic)
        self._client = client
        self._end = min(wanted.stop, file.size)
        self._fetched = b""
        self._fetched_from = 0

    def _read_at(self, position: int, size: int) -> bytes:
        if not 0 <= position - self._fetched_from < len(self._fetched):
            length = max(size, min(FETCH_BYTES, self._end - position))
            try:
                self._fetched = self._client.retry(lambda: self._fetch(position, length))
            except (FileNotFoundError, StorageError) as error:
                self._check_unchanged()
                raise StorageError(f"a read failed: {error}") from None
            self._fetched_from = position
        offset = position - self._fetched_from
        return self._fetched[offset : offset + size]

    def _fetch(self, position: int, length: int) -> bytes:
        """The response's own headers show whether the object is still the one that was listed."""
        url, span = self.file.url, f"bytes={position}-{position + length - 1}"
        answer = self._client.send("get_object", url, SILENCE_SECONDS, Key=key_of(url), Range=span)
        with errors_named(url), closing(answer["Body"]) as body:
            sent = answer.get("ContentRange") or f"bytes 0-/{answer['ContentLength']}"
            if describe(url, int(sent.rpartition("/")[2]), answer) != self.file:
                raise FileChangedError(url, "changed")
            if not sent.startswith(f"bytes {position}-"):
                raise StorageError(f"{url}: the server ignored the range that was asked for")
            data: bytes = body.read()
        return data


class S3Writer(Writer):
    """A small file takes one request. The pieces of a large one are sent in the background."""

    def __init__(self, client: Client, url: str) -> None:
        super().__init__(url)
        self._client = client
        self._held = bytearray()
        self._upload: dict[str, str] | None = None
        """The parameters that name an unfinished multipart upload."""
        self._pieces: list[Future[dict[str, Any]]] = []
        self._senders = ThreadPoolExecutor(PIECES_IN_FLIGHT)

    def _send(self, data: memoryview) -> None:
        while data:
            room = PIECE_BYTES - len(self._held)
            self._held += data[:room]
            data = data[room:]
            if len(self._held) == PIECE_BYTES:
                self._start_piece()

    def _start_piece(self) -> None:
        if self._upload is None:
            key = key_of(self.url)
            created = self._client.call("create_multipart_upload", self.url, Key=key)
            self._upload = {"Key": key, "UploadId": created["UploadId"]}
        if len(self._pieces) >= PIECES_IN_FLIGHT:
            self._pieces[-PIECES_IN_FLIGHT].result()
        piece, self._held = self._held, bytearray()
        number = len(self._pieces) + 1
        self._pieces.append(self._senders.submit(self._send_piece, self._upload, number, piece))

    def _send_piece(self, upload: dict[str, str], number: int, piece: bytearray) -> dict[str, Any]:
        sent = self._client.call(
            "upload_part", self.url, PartNumber=number, **upload, **with_checksum(piece)
        )
        return {"PartNumber": number, "ETag": sent["ETag"]}

    def _finish(self) -> None:
        if self._upload is None:
            body = with_checksum(self._held)
            self._client.call("put_object", self.url, Key=key_of(self.url), **body)
            return
        if self._held:
            self._start_piece()
        pieces = {"Parts": [piece.result() for piece in self._pieces]}
        self._client.call_slow(
            "complete_multipart_upload", self.url, MultipartUpload=pieces, **self._upload
        )
        self._upload = None

    def _release(self) -> None:
        self._held = bytearray()
        self._senders.shutdown(cancel_futures=True)
        if self._upload:
            with suppress(AttemptError, FileNotFoundError):
                self._client.send(
                    "abort_multipart_upload", self.url, SILENCE_SECONDS, **self._upload
                )


def with_checksum(data: bytes | bytearray) -> dict[str, object]:
    digest = hashlib.md5(data, usedforsecurity=False).digest()
    return {"Body": data, "ContentMD5": base64.b64encode(digest).decode()}
