"""The Kubernetes API as plain JSON.

The client's typed models would cost more CPU, in both directions, than the scheduler does.
"""

import asyncio
import json
from collections.abc import Callable, Coroutine, Iterable
from http import HTTPStatus
from typing import Any, NamedTuple

import aiohttp
from kubernetes.aio.client import ApiClient
from tenacity import RetryCallState, retry, retry_if_exception, stop_after_attempt

from podreduce.model import pod

Body = dict[str, Any]

REQUEST_SECONDS = 10
REQUESTS_AT_ONCE = 16
PAGE_SIZE = 500
TRIES_WHEN_THROTTLED = 10


class Resource(NamedTuple):
    prefix: str
    plural: str

    def at(self, namespace: str | None, *rest: str) -> str:
        scope = ("namespaces", namespace) if namespace else ()
        return "/".join((self.prefix, *scope, self.plural, *rest))


JOBS = Resource(f"/apis/{pod.API_VERSION}", pod.JOBS)
TRACKERS = Resource(f"/apis/{pod.API_VERSION}", pod.TRACKERS)
PODS = Resource("/api/v1", "pods")
NODES = Resource("/api/v1", "nodes")
EVENTS = Resource("/api/v1", "events")
SERVICE_ACCOUNTS = Resource("/api/v1", "serviceaccounts")
SERVICES = Resource("/api/v1", "services")
ROLE_BINDINGS = Resource("/apis/rbac.authorization.k8s.io/v1", "rolebindings")
LEASES = Resource("/apis/coordination.k8s.io/v1", "leases")


class ApiError(Exception):
    def __init__(self, code: int, reason: str, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        """0 when there was no answer, in which case a write may still take effect."""
        self.reason = reason
        self.retry_after = retry_after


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
        try:
            return await self._request("GET", path)
        except ApiError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def list(self, path: str, **query: str) -> list[Body]:
        items: list[Body] = []
        while True:
            page = await self._request("GET", path, query=query | {"limit": str(PAGE_SIZE)})
            items += page["items"] or ()
            if not page["metadata"].get("continue"):
                return items
            query["continue"] = page["metadata"]["continue"]

    async def create(self, path: str, body: Body) -> Body:
        return await self._request("POST", path, body)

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
        await self._request("PATCH", path, [*tests, {"op": "add", "path": field, "value": value}])

    async def delete(self, path: str, options: Body | None = None, **query: str) -> None:
        try:
            await self._request("DELETE", path, options, query)
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise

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
        content_type = "application/json-patch+json" if method == "PATCH" else "application/json"
        _, url, headers, *_ = await self._client.param_serialize(
            method,
            path,
            query_params=list((query or {}).items()),
            header_params={"Content-Type": content_type, "Accept": "application/json"},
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
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        answer: Body = json.loads(content) if is_json else {"message": repr(content[:200])}
        if response.status >= HTTPStatus.BAD_REQUEST:
            reason, message = answer.get("reason", ""), answer.get("message", "")
            raise ApiError(response.status, reason, message, pod.retry_after(response.headers))
        return answer


async def gather(requests: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Lets every request end before a failure is raised, so that none outlives its scheduler."""
    turns = asyncio.Semaphore(REQUESTS_AT_ONCE)

    async def in_turn(request: Coroutine[Any, Any, None]) -> None:
        async with turns:
            await request

    for failure in await asyncio.gather(*map(in_turn, requests), return_exceptions=True):
        if failure:
            raise failure
