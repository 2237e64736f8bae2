"""A delete that expires, so that a committer that was paused can't remove a later job's output."""

import time
from collections.abc import Callable
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus
from urllib.parse import parse_qs, urlsplit

from botocore.auth import SIGV4_TIMESTAMP, S3SigV4QueryAuth
from botocore.awsrequest import AWSPreparedRequest, AWSRequest
from botocore.exceptions import BotoCoreError
from botocore.httpsession import URLLib3Session
from botocore.utils import percent_encode_sequence

from podreduce.storage.s3.client import (
    BRIEF_SECONDS,
    MAX_CONNECTIONS,
    SILENCE_SECONDS,
    Client,
    DeniedError,
    TransientError,
    errors_named,
    key_of,
)
from podreduce.storage.s3.listing import find_in_listing

Pulse = Callable[[], object]

LIFE_SECONDS = 5
"""How long the store honours a signed delete, by its own clock."""
MARGIN_SECONDS = 5
"""For an accepted delete to take effect, and for the clocks of the store's servers to differ."""


def outlast_deletes(pulse: Pulse) -> None:
    for _ in range(LIFE_SECONDS + MARGIN_SECONDS):
        time.sleep(1)
        pulse()


def delete_if(client: Client, url: str, is_wanted: Callable[[], bool]) -> None:
    """Tries once. It signs before it asks, so the delete expires even if this process is paused."""
    if not client.connection.credentials:
        raise DeniedError(
            f"{url}: overwriting an output on S3 needs credentials: set s3.secret, or "
            "AWS_ACCESS_KEY_ID"
        )
    try:
        found = client.send("head_object", url, SILENCE_SECONDS, Key=key_of(url))
    except FileNotFoundError:
        return
    except DeniedError:
        if find_in_listing(client, url):
            raise
        return
    now = parsedate_to_datetime(found["ResponseMetadata"]["HTTPHeaders"]["date"])
    with errors_named(url):
        request = _sign(client, url, found["ETag"], now)
    if is_wanted():
        _send(client, url, request, now)


def _sign(client: Client, url: str, etag: str, now: datetime) -> AWSPreparedRequest:
    """Dates the signature by the store's clock, where botocore would use this machine's.

    From a clock that runs fast, a signature would outlive the wait for it to expire.
    """
    target = {"Bucket": client.bucket, "Key": key_of(url)}
    presigned = client.connection.client(SILENCE_SECONDS).generate_presigned_url(
        "delete_object", target
    )
    # botocore knows the bucket's address and region, also after a redirect.
    address = presigned.partition("?")[0]
    *_, region, service, _ = parse_qs(urlsplit(presigned).query)["X-Amz-Credential"][0].split("/")
    credentials = client.connection.credentials.get_frozen_credentials()
    signer = S3SigV4QueryAuth(credentials, service, region)
    request = AWSRequest("DELETE", address, {"If-Match": etag})
    request.context["timestamp"] = now.strftime(SIGV4_TIMESTAMP)
    query = {
        "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
        "X-Amz-Credential": signer.scope(request),
        "X-Amz-Date": request.context["timestamp"],
        "X-Amz-Expires": LIFE_SECONDS,
        "X-Amz-SignedHeaders": signer.signed_headers(signer.headers_to_sign(request)),
    }
    if credentials.token:
        query["X-Amz-Security-Token"] = credentials.token
    request.url += f"?{percent_encode_sequence(query)}"
    text = signer.string_to_sign(request, signer.canonical_request(request))
    request.url += f"&X-Amz-Signature={signer.signature(text, request)}"
    return request.prepare()


def _send(client: Client, url: str, request: AWSPreparedRequest, signed: datetime) -> None:
    """Its errors never quote the request, whose signature is a secret."""
    try:
        answer = _http(client.connection.authorities).send(request)
    except BotoCoreError as error:
        outlast_deletes(client.context.pulse)  # It may still be on its way.
        raise TransientError(f"{url}: a delete failed with {type(error).__name__}") from None
    status = answer.status_code
    if status < HTTPStatus.MULTIPLE_CHOICES or b"<Code>NoSuchKey" in answer.content:
        return
    if b"<Code>" not in answer.content:
        outlast_deletes(
            client.context.pulse
        )  # A gateway gave up on it, which the store may not have.
    if status != HTTPStatus.FORBIDDEN:
        raise TransientError(f"{url}: a delete failed with HTTP status {status}")
    if (parsedate_to_datetime(answer.headers["Date"]) - signed).total_seconds() >= LIFE_SECONDS:
        raise TransientError(f"{url}: a delete expired before it reached the store")
    advice = "check that the credentials may delete it, also through a presigned request"
    raise DeniedError(f"{url} is denied: {advice}")


@cache
def _http(authorities: str | None) -> URLLib3Session:
    return URLLib3Session(
        verify=authorities or True, timeout=BRIEF_SECONDS, max_pool_connections=MAX_CONNECTIONS
    )
