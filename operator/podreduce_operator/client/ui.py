"""Reaches the leading operator's web pages, through the API server."""

import select
import socket
import socketserver
from contextlib import closing, suppress
from http import HTTPStatus
from typing import Any, NamedTuple

from podreduce.model.kube import LEASES, PODS, ApiError
from podreduce_operator.client.errors import ClientError
from podreduce_operator.client.following import Notify
from podreduce_operator.client.kube import Cluster
from podreduce_operator.cluster.settings import UI_PORT

_OPERATORS = "app.kubernetes.io/name=podreduce,app.kubernetes.io/component=operator"


class _Pod(NamedTuple):
    namespace: str
    name: str


def relay_server(
    cluster: Cluster, operator_namespace: str | None, port: int, notify: Notify
) -> socketserver.TCPServer:
    """It listens on loopback. Raises at once if the operator can't be reached."""
    leader = _find_leader(cluster, operator_namespace)
    cluster.forward(*leader, UI_PORT).close()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            # Looked up each time, so that the pages outlive a change of leader.
            try:
                far = cluster.forward(*_find_leader(cluster, leader.namespace), UI_PORT)
            except (ApiError, ClientError) as error:
                notify(f"Error: {error}")
                return
            with closing(far), suppress(OSError):
                _relay(self.request, far)

    return _Server(("127.0.0.1", port), Relay)


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True


def _find_leader(cluster: Cluster, namespace: str | None) -> _Pod:
    try:
        found = cluster.list(PODS.at(namespace), labelSelector=_OPERATORS)
    except ApiError as error:
        if namespace or error.code != HTTPStatus.FORBIDDEN:
            raise
        message = "you may not search every namespace for the operator: pass --operator-namespace"
        raise ClientError(message) from None
    pods = {_Pod(pod["metadata"]["namespace"], pod["metadata"]["name"]) for pod in found}
    namespaces = sorted({pod.namespace for pod in pods})
    if len(namespaces) != 1:
        choice = f"choose among {', '.join(namespaces)} with --operator-namespace"
        raise ClientError(choice if namespaces else "no podreduce operator was found")
    for lease in cluster.list(LEASES.at(namespaces[0])):
        if (holder := _Pod(namespaces[0], lease["spec"].get("holderIdentity"))) in pods:
            return holder
    raise ClientError(f"no operator in namespace {namespaces[0]} is leading yet")


def _relay(near: socket.socket, far: Any) -> None:
    while True:
        for source in select.select([near, far], [], [])[0]:
            if not (data := source.recv(2**16)):
                return
            (far if source is near else near).sendall(data)
