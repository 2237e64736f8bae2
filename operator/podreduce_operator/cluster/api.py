"""The Kubernetes API as plain JSON.

The client's typed models would cost more CPU, in both directions, than the scheduler does.
"""

import asyncio
import json
from collections.abc import Callable, Coroutine, Iterable, Sequence
from http import HTTPStatus
from typing import Any

import aiohttp
from kubernetes.aio.client import ApiClient
from tenacity import RetryCallState, retry, retry_if_exception, stop_after_attempt

from podreduce.model.kube import PAGE_SIZE, ApiError, Body, content_type, unless_missing

REQUEST_SECONDS = 10
REQUESTS_AT_ONCE = 16
TRIES_WHEN_THROTTLED = 10


def _is_throttled(error: BaseException) -> bool:
    return isinstance(error, ApiError) and error.code == HTTPStatus.TOO_MANY_REQUESTS


def _as_the_server_asks(call: RetryCallState) -> float:
    error = call.outcome and call.outcome.exception()
    assert isinstance(error, ApiError)
    return error.retry_after


class Api:
    def __init__(self, client: ApiClient, on_request: Callable[[str, int], None]) -> None:
        self._client = client
        self._on_request = on_request

    async def get(self, path: str) -> Body | None:
        with unless_missing():
            return await self._request("GET", path)
        return None

    async def list(self, path: str, **query: str) -> list[Body]:
        items: list[Body] = []
        while True:
            page = await self._request("GET", path, query=query | {"limit": str(PAGE_SIZE)})
            items += page["items"] or ()
            if not page["metadata"].get("continue"):
                return items
            query["continue"] = page["metadata"]["continue"]

    async def create(self, path: str, body: Body) -> Body:
        """A field that the server doesn't know is refused, and not silently dropped."""
        return await self._request("POST", path, body, {"fieldValidation": "Strict"})

    async def ensure(self, path: str, body: Body) -> bool:
        """Creates the object. False if it already exists."""
        try:
            await self.create(path, body)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
            return False
        return True

    async def replace(self, path: str, body: Body) -> Body:
        return await self._request("PUT", path, body)

    async def put_field(self, path: str, field: str, value: object, only_if: Body) -> None:
        """Replaces one field, provided that each field in `only_if` still has the given value."""
        tests = [{"op": "test", "path": key, "value": was} for key, was in only_if.items()]
        await self.patch(path, [*tests, {"op": "add", "path": field, "value": value}])

    async def patch(self, path: str, operations: Sequence[Body]) -> None:
        await self._request("PATCH", path, operations)

    async def delete(self, path: str, options: Body | None = None, **query: str) -> None:
        with unless_missing():
            await self._request("DELETE", path, options, query)

    # A throttled request has had no effect, and to give up on it would cost many more.
    @retry(
        retry=retry_if_exception(_is_throttled),
        wait=_as_the_server_asks,
        stop=stop_after_attempt(TRIES_WHEN_THROTTLED),
        reraise=True,
    )
    async def _request(
        self, method: str, path: str, body: object = None, query: dict[str, str] | None = None
    ) -> Body:
        _, url, headers, *_ = await self._client.param_serialize(
            method,
            path,
            query_params=list((query or {}).items()),
            header_params={"Content-Type": content_type(method), "Accept": "application/json"},
            auth_settings=["BearerToken"],
        )
        try:
            timeout = aiohttp.ClientTimeout(total=REQUEST_SECONDS)
            response = await self._client.call_api(method, url, headers, body, None, timeout)
            content = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            self._on_request(method, 0)
            raise ApiError(0, "NoAnswer", f"{method} {path}: {error!r}") from None
        self._on_request(method, response.status)
        if response.status >= HTTPStatus.BAD_REQUEST:
            raise ApiError.of_answer(response.status, response.headers, content)
        return dict(json.loads(content))


async def gather(requests: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Lets every request end before a failure is raised, so that none outlives its scheduler."""
    turns = asyncio.Semaphore(REQUESTS_AT_ONCE)

    async def in_turn(request: Coroutine[Any, Any, None]) -> None:
        async with turns:
            await request

    for failure in await asyncio.gather(*map(in_turn, requests), return_exceptions=True):
        if failure:
            raise failure
