"""HTTP to NameNodes and datanodes, and what their refusals mean.

Tokens travel in URLs. http.client, unlike the libraries built on it, puts no URL in a log or an
exception, and it lets an upload be written piece by piece.
"""

import json
import re
import ssl
from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from podreduce.model.errors import JobError, Reason, StorageError

CONNECT_SECONDS = 3
NETWORK_TROUBLE = (OSError, HTTPException)

Parameters = Mapping[str, object]


class TransientError(Exception):
    """Another try, perhaps at another server, may work."""


class UnreachableError(TransientError):
    """Nothing answered."""


class StaleTokenError(TransientError):
    pass


class UnauthorizedError(JobError):
    """The web server wants a Kerberos login, or refuses the one that it was shown."""


class ForbiddenError(JobError):
    """A refusal that didn't come from HDFS itself, and has no reason."""


class UnsupportedError(JobError):
    """The server doesn't have this operation, or has it turned off."""


def target(path: str, parameters: Parameters) -> str:
    encoded = quote(path, errors="surrogateescape")
    return f"/webhdfs/v1{encoded}?{urlencode(parameters, quote_via=quote)}"


def connect(server: str, authority_file: Path | None, timeout: float) -> HTTPConnection:
    """`server` is a URL, of which only the scheme, host and port count."""
    url = urlsplit(server)
    if url.scheme == "https":
        context = _tls(authority_file)
        connection: HTTPConnection = HTTPSConnection(url.netloc, context=context)
    else:
        connection = HTTPConnection(url.netloc)
    connection.set_debuglevel(0)  # A job's code may have raised it for the whole class.
    connection.timeout = CONNECT_SECONDS
    try:
        connection.connect()
    except ssl.SSLCertVerificationError as error:
        raise JobError(
            Reason.ACCESS_DENIED,
            f"the certificate of {url.netloc} is not trusted: {error.verify_message}. For a "
            "private CA, put its ca.crt beside the Hadoop configuration",
        ) from None
    connection.sock.settimeout(timeout)
    return connection


@cache
def _tls(authority_file: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authority_file)
    except ssl.SSLError:
        raise JobError(Reason.INVALID_JOB, f"{authority_file} holds no PEM certificate") from None
    # Certificates made by Java's keytool lack extensions that the strict profile asks for.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def answer(response: HTTPResponse, body: bytes, url: str) -> Any:
    """The JSON of a success. A redirect is given as `noredirect` would give it."""
    if response.status == HTTPStatus.TEMPORARY_REDIRECT:
        return {"Location": response.getheader("Location", "")}
    if response.status != HTTPStatus.OK:
        raise refusal(response.status, body, url)
    try:
        return json.loads(body or b"{}")
    except ValueError:
        raise JobError(Reason.INVALID_JOB, f"{url}: not a WebHDFS server") from None


def refusal(status: int, body: bytes, url: str) -> Exception:
    """The exception for an answer that is no success. Nearly all come as 403, so go by name."""
    try:
        remote = json.loads(body)["RemoteException"]
        name, message = remote["exception"], (remote.get("message") or "").partition("\n")[0]
    except (ValueError, KeyError, TypeError):
        return _by_status(status, body, url)
    return _by_name(name, re.sub(r"(delegation|token)=[\w-]+", r"\1=...", message), url)


def _by_status(status: int, body: bytes, url: str) -> Exception:
    if b"Hadoop IPC port" in body:
        message = f"{url} names the RPC port: use hdfs://, or the HTTP port (9870 or 50070)"
        return JobError(Reason.INVALID_JOB, message)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        kind = UnauthorizedError if status == HTTPStatus.UNAUTHORIZED else ForbiddenError
        return kind(Reason.ACCESS_DENIED, f"{url}: the server refused the job's credentials")
    problem = f"{url}: HTTP {status}, and no answer from WebHDFS"
    is_busy = status >= HTTPStatus.TOO_MANY_REQUESTS
    return TransientError(problem) if is_busy else StorageError(problem)


_REASONS = {
    "AccessControlException": Reason.ACCESS_DENIED,
    "AuthorizationException": Reason.ACCESS_DENIED,
    "SecurityException": Reason.ACCESS_DENIED,
    "RouterResolveException": Reason.ACCESS_DENIED,  # No mount covers the path.
    "DSQuotaExceededException": Reason.BAD_OUTPUT,
    "NSQuotaExceededException": Reason.BAD_OUTPUT,
    "MaxDirectoryItemsExceededException": Reason.BAD_OUTPUT,
    "PathComponentTooLongException": Reason.BAD_OUTPUT,
    "InvalidPathException": Reason.INVALID_JOB,
    "IllegalArgumentException": Reason.INVALID_JOB,
}
_NOT_NOW = re.compile("(Standby|RetryOnActive|Retriable|SafeMode)Exception|Failed to find datanode")
_UNSUPPORTED = re.compile('UnsupportedOperationException|parameter "op"|ACLs has been disabled')
_IN_THE_WAY = (
    "FileAlreadyExistsException",
    "ParentNotDirectoryException",
    "PathIsNotEmptyDirectoryException",
)


def _by_name(name: str, message: str, url: str) -> Exception:
    text = f"{url}: {message}"
    if name == "FileNotFoundException":
        return FileNotFoundError(text)
    if name in _IN_THE_WAY or re.search("is not a directory|directory is not empty", message):
        return FileExistsError(text)
    if _UNSUPPORTED.search(name + message):
        return UnsupportedError(Reason.INVALID_JOB, text)
    # A standby that is shown a token calls it invalid, and gives its own state as the cause.
    if _NOT_NOW.search(name + message):
        return TransientError(text)
    if "InvalidToken" in name + message:
        return StaleTokenError(f"{url}: the delegation token has expired")
    return JobError(_REASONS[name], text) if name in _REASONS else StorageError(text)
