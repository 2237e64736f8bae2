"""Requests to one bucket: the connection's settings, retries, and what each refusal means."""

import logging
import os
import re
import ssl
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus
from typing import Any, TypeVar

import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError
from tenacity import (
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_random_exponential,
)
from urllib3.exceptions import HTTPError

from podreduce.model.errors import JobError, Reason, StorageError
from podreduce.model.spec.storage import S3Spec
from podreduce.storage.context import StorageContext

Answer = TypeVar("Answer")

BRIEF_SECONDS = 4
SILENCE_SECONDS = 60
COPY_SECONDS = 1800
"""A store may say nothing until a copy is done. This allows for 5 GiB at 3 MB/s."""
PULSE_SECONDS = 1
FIRST_PAUSE_SECONDS = 0.025
LONGEST_PAUSE_SECONDS = 20
MAX_CONNECTIONS = 64

_BAD_SETTINGS = (
    ValueError,  # For an endpoint or a region that can't be one.
    exceptions.ConfigParseError,
    exceptions.ParamValidationError,
    exceptions.PartialCredentialsError,
    exceptions.ProfileNotFound,
)
_UNTRUSTED = re.compile("CERTIFICATE_VERIFY_FAILED|doesn't match")
_TRY_AGAIN = (
    "RequestTimeout",
    "ExpiredToken",
    "OperationAborted",
    "BadDigest",
    "IncompleteBody",
    "ConditionalRequestConflict",
)
"""Error codes with a 4xx status that are still worth a retry."""

# Below this level it would print a line for every process, and then the requests' credentials.
logging.getLogger("botocore").setLevel(logging.WARNING)


class TransientError(StorageError):
    """The same request may work if it is sent again."""


class DeniedError(JobError):
    def __init__(self, message: str) -> None:
        super().__init__(Reason.ACCESS_DENIED, message)


class Connection:
    """The botocore clients for one endpoint, which all threads of a process share."""

    def __init__(self, endpoint: str | None, region: str) -> None:
        self._endpoint, self._region = endpoint, region
        self._session = botocore.session.get_session()
        self._clients: dict[float, Any] = {}
        self._lock = threading.Lock()
        self.authorities = _environment("AWS_CA_BUNDLE") or ssl.get_default_verify_paths().cafile
        self.credentials = self._session.get_credentials()
        self._has_searched_again = False

    def find_late_credentials(self) -> bool:
        """A node's role may be out of reach for a moment, which must not fail the job for good."""
        with self._lock:
            if not (self.credentials or self._has_searched_again):
                self._has_searched_again = True
                self._session = botocore.session.get_session()
                self.credentials = self._session.get_credentials()
                self._clients.clear()
            return bool(self.credentials)

    def client(self, timeout: float) -> Any:
        with self._lock:  # A session isn't thread-safe.
            if timeout not in self._clients:
                self._clients[timeout] = self._session.create_client(
                    "s3",
                    self._region,
                    endpoint_url=self._endpoint,
                    verify=self.authorities,
                    config=self._config(timeout),
                )
            return self._clients[timeout]

    def _config(self, timeout: float) -> Config:
        return Config(
            connect_timeout=BRIEF_SECONDS,
            read_timeout=timeout,
            tcp_keepalive=True,
            max_pool_connections=MAX_CONNECTIONS,
            retries={"total_max_attempts": 1},
            proxies={},
            ignore_configured_endpoint_urls=True,
            # A public bucket can be read without credentials.
            signature_version="s3v4" if self.credentials else UNSIGNED,
            # Many stores reject checksum trailers. Uploads carry Content-MD5 instead.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            s3={
                "addressing_style": "path" if self._endpoint else "auto",
                "payload_signing_enabled": False,
            },
        )


shared_connection = cache(Connection)


class Client:
    """Its methods take the location that the request is about, which their errors name."""

    def __init__(self, bucket: str, spec: S3Spec, context: StorageContext) -> None:
        self.bucket = bucket
        self.context = context
        endpoint = spec.endpoint or _environment("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        region = spec.region or _environment("AWS_REGION", "AWS_DEFAULT_REGION")
        self._address = (endpoint and endpoint.removesuffix("/"), region or "us-east-1")

    @property
    def connection(self) -> Connection:
        return shared_connection(*self._address)

    def call(self, operation: str, url: str, **parameters: object) -> Any:
        return self.retry(lambda: self.send(operation, url, SILENCE_SECONDS, **parameters))

    def call_slow(self, operation: str, url: str, **parameters: object) -> Any:
        """For a request that makes the store move data. The wait counts as the task's progress."""
        pool = ThreadPoolExecutor(1)
        answer = pool.submit(
            self.retry, lambda: self.send(operation, url, COPY_SECONDS, **parameters)
        )
        pool.shutdown(wait=False)
        while wait([answer], PULSE_SECONDS).not_done:
            self.context.pulse()
        return answer.result()

    def send(self, operation: str, url: str, timeout: float, **parameters: object) -> Any:
        """Tries once."""
        try:
            with errors_named(url):
                is_anonymous = not self.connection.credentials
                request = getattr(self.connection.client(timeout), operation)
                return request(Bucket=self.bucket, **parameters)
        except DeniedError as denial:
            if not is_anonymous:
                raise
            if self.connection.find_late_credentials():
                raise TransientError(str(denial)) from None
            raise DeniedError(f"{denial}. No credentials were found") from None

    def retry(self, attempt: Callable[[], Answer]) -> Answer:
        retrying = Retrying(
            retry=retry_if_exception_type(TransientError),
            wait=wait_random_exponential(FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS),
            stop=stop_after_delay(self.context.patience) & stop_after_attempt(2),
            reraise=True,
        )
        return retrying(attempt)


def key_of(url: str) -> str:
    return url.partition("://")[2].partition("/")[2]


def _environment(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


@contextmanager
def errors_named(url: str) -> Iterator[None]:
    try:
        yield
    except exceptions.ClientError as error:
        raise _refusal(url, error.response) from None
    except UnicodeEncodeError:
        raise JobError(Reason.INVALID_JOB, f"{url!r}: names in S3 must be UTF-8") from None
    except _BAD_SETTINGS as error:
        raise JobError(Reason.INVALID_JOB, f"{url}: {error}") from None
    except ResponseParserError:
        raise TransientError(f"{url}: the server's answer is not S3's XML") from None
    except (exceptions.BotoCoreError, HTTPError) as error:
        if isinstance(error, exceptions.SSLError) and _UNTRUSTED.search(str(error)):
            advice = "For a private CA, name its certificate in AWS_CA_BUNDLE"
            message = f"{url}: the store's certificate is not trusted. {advice}. {error}"
            raise JobError(Reason.ACCESS_DENIED, message) from None
        raise TransientError(f"{url}: {error}") from None


def _refusal(url: str, response: dict[str, Any]) -> Exception:
    status = response["ResponseMetadata"]["HTTPStatusCode"]
    headers = response["ResponseMetadata"].get("HTTPHeaders", {})
    error = response.get("Error", {})
    code = error.get("Code") or str(status)
    cause = f"{code}: {error.get('Message')}"
    if code == "NoSuchBucket":
        return JobError(Reason.INVALID_JOB, f"{url}: the bucket does not exist")
    if code in ("NoSuchKey", "NoSuchVersion", "404"):
        return FileNotFoundError(url)
    if status == HTTPStatus.PRECONDITION_FAILED:
        return FileExistsError(url)
    if status == HTTPStatus.FORBIDDEN:
        advice = "check the credentials (s3.secret, or AWS_ACCESS_KEY_ID) and their rights"
        return DeniedError(f"{url} is denied: {advice}. {cause}")
    if status == HTTPStatus.MOVED_PERMANENTLY and (region := headers.get("x-amz-bucket-region")):
        message = f"{url}: the bucket is in another region: set s3.region to {region}"
        return JobError(Reason.INVALID_JOB, message)
    is_busy = status >= HTTPStatus.TOO_MANY_REQUESTS and status != HTTPStatus.NOT_IMPLEMENTED
    kind = TransientError if is_busy or code in _TRY_AGAIN else StorageError
    return kind(f"{url}: HTTP status {status}, {cause}")
