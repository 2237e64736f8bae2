"""Gives each namespace that runs jobs what its workers need."""

import logging
from http import HTTPStatus

from podreduce.model.kube import ROLE_BINDINGS, SERVICE_ACCOUNTS, SERVICES, ApiError
from podreduce.model.pod import SHUFFLE_PORT
from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.names import WORKER_LABELS
from podreduce_operator.cluster.settings import Settings

log = logging.getLogger(__name__)


async def ensure_worker_account(api: Api, settings: Settings, namespace: str) -> None:
    name = settings.worker_service_account
    metadata = {"name": name, "labels": {"app.kubernetes.io/name": "podreduce"}}
    subjects = [
        {"kind": "ServiceAccount", "name": account, "namespace": namespace}
        for account in (name, *settings.allowed_service_accounts)
    ]
    role = {
        "apiGroup": "rbac.authorization.k8s.io",
        "kind": "ClusterRole",
        "name": settings.worker_role,
    }
    await api.ensure(SERVICE_ACCOUNTS.at(namespace), {"metadata": metadata})
    binding = {"metadata": metadata, "roleRef": role, "subjects": subjects}
    if not await api.ensure(ROLE_BINDINGS.at(namespace), binding):
        await api.put_field(ROLE_BINDINGS.at(namespace, name), "/subjects", subjects, only_if={})


async def ensure_shuffle_service(api: Api, namespace: str) -> None:
    """Reducers dial pods' addresses, to which a mesh applies mTLS only if a Service lists them."""
    service = {
        "metadata": {"name": "podreduce-shuffle", "labels": WORKER_LABELS},
        "spec": {
            "clusterIP": "None",
            "selector": WORKER_LABELS,
            "publishNotReadyAddresses": True,
            "ports": [{"name": "tcp-shuffle", "port": SHUFFLE_PORT}],
        },
    }
    try:
        await api.ensure(SERVICES.at(namespace), service)
    except ApiError as error:
        if error.code != HTTPStatus.FORBIDDEN:
            raise
        log.warning("Jobs in %s won't work in a mesh with strict mTLS: %s", namespace, error)
