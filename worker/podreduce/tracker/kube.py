"""The Kubernetes API as plain JSON, with blocking calls: for workers, and for users' commands."""

import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

import urllib3
from kubernetes.client import ApiClient, ApiException, Configuration
from kubernetes.config import load_incluster_config

from podreduce.model.kube import JOBS, PAGE_SIZE, ApiError, Body, content_type, unless_missing


def in_cluster_configuration() -> Configuration:
    """A pod's HTTPS_PROXY is for the way out of the cluster, not for its own API server."""
    configuration = Configuration(proxy="")
    load_incluster_config(configuration)
    return configuration


class BlockingApi:
    """Every failure is an ApiError. Nothing is retried."""

    def __init__(self, configuration: Configuration, request_seconds: float) -> None:
        configuration.retries = False
        self._request_seconds = request_seconds
        self._client = ApiClient(configuration)
        # Only the client's asyncio twin has a setting for this.
        pool_settings = self._client.rest_client.pool_manager.connection_pool_kw
        pool_settings["ssl_context"] = _tls_context(configuration)

    def get(self, path: str) -> Body | None:
        with unless_missing():
            return self.request("GET", path)
        return None

    def list(self, path: str, **query: str) -> list[Body]:
        return [item for page in self.pages(path, **query) for item in page["items"] or ()]

    def pages(self, path: str, **query: str) -> Iterator[Body]:
        while True:
            yield (page := self.request("GET", path, limit=str(PAGE_SIZE), **query))
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def request(self, method: str, path: str, body: object = None, /, **query: str) -> Body:
        with self._answer(method, path, body, query, self._request_seconds) as response:
            return dict(json.loads(response.read()))

    def lines(self, path: str, silence: float | None, **query: str) -> Iterator[bytes]:
        """A watch or a log, as it arrives. It may be silent for `silence` seconds."""
        with self._answer("GET", path, None, query, silence) as response:
            yield from response

    def watch(self, path: str, name: str, seconds: int, **query: str) -> Iterator[Body]:
        """One object's events, until the server ends the watch after `seconds`."""
        query |= {"fieldSelector": f"metadata.name={name}", "timeoutSeconds": str(seconds)}
        # A watch that outlasts its time has silently died.
        return map(json.loads, self.lines(path, 1.2 * seconds, watch="true", **query))

    @contextmanager
    def _answer(
        self, method: str, path: str, body: object, query: dict[str, str], silence: float | None
    ) -> Iterator[Any]:
        try:
            _, url, headers, *_ = self._client.param_serialize(
                method,
                path,
                query_params=list(query.items()),
                header_params={"Content-Type": content_type(method)},
                auth_settings=["BearerToken"],
            )
            timeouts = (self._request_seconds, silence)
            response = self._client.call_api(method, url, headers, body, None, timeouts).response
            with response:
                if response.status >= HTTPStatus.BAD_REQUEST:
                    raise _refusal(response, path)
                yield response
        except (urllib3.exceptions.HTTPError, ApiException) as error:
            message = (
                f"no answer from {self._client.configuration.host}: {error.__cause__ or error}"
            )
            raise ApiError(0, "NoAnswer", message) from None


def _tls_context(configuration: Configuration) -> ssl.SSLContext:
    """It verifies the chain and the host name, but accepts a CA without `keyUsage`, as Go does."""
    verification = ssl.CERT_REQUIRED if configuration.verify_ssl else ssl.CERT_NONE
    context = urllib3.util.create_urllib3_context(cert_reqs=verification)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not (configuration.ssl_ca_cert or configuration.ca_cert_data):
        context.load_default_certs()
    return context


def _refusal(response: urllib3.BaseHTTPResponse, path: str) -> ApiError:
    error = ApiError.of_answer(response.status, response.headers, response.read())
    if error.code == HTTPStatus.NOT_FOUND and not error.reason and path.startswith(JOBS.prefix):
        return ApiError(error.code, "", "podreduce is not installed on this cluster")
    return error
