"""The Kubernetes API with the user's own credentials, found as kubectl finds them."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import click
import urllib3
import yaml
from kubernetes import config
from kubernetes.client import ApiException, Configuration
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger
from kubernetes.stream.ws_client import portforward_call

from podreduce.tracker.api_client import api_client, in_cluster_configuration
from podreduce_operator.cluster.api import JOBS, PAGE_SIZE, PODS, Body

REQUEST_SECONDS = 30
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class ClusterError(click.ClickException):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        """The HTTP status, or 0 when there was no answer."""

    @property
    def may_pass(self) -> bool:
        troubled = self.code >= HTTPStatus.INTERNAL_SERVER_ERROR
        return troubled or self.code in (0, HTTPStatus.TOO_MANY_REQUESTS)


class Cluster:
    def __init__(
        self,
        namespace: str | None = None,
        context: str | None = None,
        kubeconfig: str | None = None,
    ) -> None:
        configuration, default_namespace = _sign_in(context, kubeconfig)
        configuration.retries = False
        self.namespace = namespace or default_namespace
        self._client = api_client(configuration)

    def job(self, name: str) -> Body:
        """Takes `name` or, as kubectl prints it, `mapreducejob/name`."""
        name = name.rpartition("/")[2]
        job = self.get(JOBS.at(self.namespace, name)) if name else None
        if job is None:
            raise click.ClickException(f"there is no job {name!r} in namespace {self.namespace}")
        return job

    def get(self, path: str) -> Body | None:
        try:
            return self.request("GET", path)
        except ClusterError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return None
            raise

    def list(self, path: str, **query: str) -> list[Body]:
        items: list[Body] = []
        while True:
            page = self.request("GET", path, limit=str(PAGE_SIZE), **query)
            items += page["items"] or ()
            if not page["metadata"].get("continue"):
                return items
            query["continue"] = page["metadata"]["continue"]

    def request(self, method: str, path: str, body: Body | None = None, /, **query: str) -> Body:
        with self._answer(method, path, body, query, REQUEST_SECONDS) as response:
            return dict(json.loads(response.read()))

    def lines(self, path: str, silence: float | None, **query: str) -> Iterator[bytes]:
        """A watch or a log, as it arrives. It may be silent for `silence` seconds."""
        with self._answer("GET", path, None, query, silence) as response:
            yield from response

    def forward(self, namespace: str, pod: str, port: int) -> Any:
        """A socket that leads to the port on the pod's loopback."""
        _, url, headers, *_ = self._client.param_serialize(
            "GET",
            PODS.at(namespace, pod, "portforward"),
            query_params=[("ports", str(port))],
            auth_settings=["BearerToken"],
        )
        try:
            call = portforward_call(self._client.configuration, "GET", url, headers=headers)
        except ApiException as error:
            why = str(error.reason).partition(" -+-+- ")[0]
            raise ClusterError(0, f"can't port-forward to {namespace}/{pod}: {why}") from None
        return call.socket(port)

    @contextmanager
    def _answer(
        self, method: str, path: str, body: object, query: dict[str, str], silence: float | None
    ) -> Iterator[Any]:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            _, url, headers, *_ = self._client.param_serialize(
                method,
                path,
                query_params=list(query.items()),
                header_params={"Content-Type": content_type},
                auth_settings=["BearerToken"],
            )
            timeouts = (REQUEST_SECONDS, silence)
            response = self._client.call_api(method, url, headers, body, None, timeouts).response
            with response:
                if response.status >= HTTPStatus.BAD_REQUEST:
                    raise _refusal(response, path)
                yield response
        except (urllib3.exceptions.HTTPError, ApiException) as error:
            host = self._client.configuration.host
            raise ClusterError(0, f"no answer from {host}: {error.__cause__ or error}") from None


def _sign_in(context: str | None, kubeconfig: str | None) -> tuple[Configuration, str]:
    """The credentials, and the namespace that they come with."""
    files = kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    has_file = any(Path(file).is_file() for file in files.split(os.pathsep))
    try:
        if not (has_file or kubeconfig or context) and "KUBERNETES_SERVICE_HOST" in os.environ:
            return in_cluster_configuration(), _OWN_NAMESPACE.read_text().strip()
        if not has_file:
            raise click.ClickException(f"there is no kubeconfig at {files}")
        loader = KubeConfigLoader(KubeConfigMerger(files).config, context, config_base_path=None)
        loader.load_and_set(configuration := Configuration())
        return configuration, str(loader.current_context["context"].get("namespace") or "default")
    except (config.ConfigException, yaml.YAMLError, OSError, TypeError, AttributeError) as error:
        raise click.ClickException(f"the kubeconfig {files} can't be used: {error}") from None


def _refusal(response: urllib3.BaseHTTPResponse, path: str) -> ClusterError:
    if response.headers.get("Content-Type", "").startswith("application/json"):
        message = response.json().get("message", "")
    elif response.status == HTTPStatus.NOT_FOUND and path.startswith(JOBS.prefix):
        message = "podreduce is not installed on this cluster"
    else:
        message = f"the API server answered {response.status} {response.reason}"
    return ClusterError(response.status, message)
