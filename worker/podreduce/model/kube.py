"""The Kubernetes API's paths and errors, as the operator, workers and the client all use them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, NamedTuple, Self

from podreduce.model import pod

Body = dict[str, Any]

PAGE_SIZE = 500
MIN_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 5


class Resource(NamedTuple):
    prefix: str
    plural: str

    def at(self, namespace: str | None, *rest: str) -> str:
        scope = ("namespaces", namespace) if namespace else ()
        return "/".join((self.prefix, *scope, self.plural, *rest))


JOBS = Resource(f"/apis/{pod.API_VERSION}", pod.JOBS)
TRACKERS = Resource(f"/apis/{pod.API_VERSION}", pod.TRACKERS)
PODS = Resource("/api/v1", "pods")
NAMESPACES = Resource("/api/v1", "namespaces")
NODES = Resource("/api/v1", "nodes")
EVENTS = Resource("/api/v1", "events")
CONFIG_MAPS = Resource("/api/v1", "configmaps")
SERVICE_ACCOUNTS = Resource("/api/v1", "serviceaccounts")
LIMIT_RANGES = Resource("/api/v1", "limitranges")
QUOTAS = Resource("/api/v1", "resourcequotas")
SERVICES = Resource("/api/v1", "services")
ROLE_BINDINGS = Resource("/apis/rbac.authorization.k8s.io/v1", "rolebindings")
LEASES = Resource("/apis/coordination.k8s.io/v1", "leases")


class ApiError(Exception):
    def __init__(
        self, code: int, reason: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        """0 when there was no answer, in which case a write may still take effect."""
        self.reason = reason
        self._headers = headers or {}

    @classmethod
    def of_answer(cls, code: int, headers: Mapping[str, str], content: bytes) -> Self:
        is_json = headers.get("Content-Type", "").startswith("application/json")
        status = json.loads(content) if is_json else {"message": f"the API server answered {code}"}
        return cls(code, status.get("reason", ""), status.get("message", ""), headers)

    @property
    def is_over_quota(self) -> bool:
        return "exceeded quota" in str(self)

    @property
    def may_pass(self) -> bool:
        troubled = self.code >= HTTPStatus.INTERNAL_SERVER_ERROR
        return troubled or self.code in (0, HTTPStatus.TOO_MANY_REQUESTS)

    @property
    def retry_after(self) -> float:
        """The seconds that a busy API server asks a client to wait, as far as heartbeats allow."""
        seconds = self._headers.get("Retry-After", "")
        return min(int(seconds), MAX_RETRY_SECONDS) if seconds.isdecimal() else MIN_RETRY_SECONDS


@contextmanager
def unless_missing() -> Iterator[None]:
    """Only for `NotFound`. A bare 404 may come from a proxy, or for a CRD that isn't served yet."""
    try:
        yield
    except ApiError as error:
        if error.reason != "NotFound":
            raise


def content_type(method: str) -> str:
    """Every patch is a JSON Patch, which can be made conditional."""
    return "application/json-patch+json" if method == "PATCH" else "application/json"
