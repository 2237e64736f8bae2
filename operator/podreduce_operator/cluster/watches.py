"""kopf's watches. The handlers only pass on what they see, and kopf itself writes nothing."""

import asyncio
import itertools
import logging
import ssl
from http import HTTPStatus
from typing import Any, cast

import aiohttp
import kopf

from podreduce.model.kube import PAGE_SIZE, ApiError, Body
from podreduce.model.pod import API_VERSION, GROUP, JOBS, TRACKERS, VERSION
from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.controller import Controller
from podreduce_operator.cluster.names import JOB_UID

# The server ends each watch after this long. One that outlasts the second has silently died.
WATCH_SECONDS = 30
SILENCE_SECONDS = 35
RETRY_SECONDS = 1

log = logging.getLogger(__name__)


async def await_definitions(api: Api) -> None:
    """kopf looks for the CRDs only once, and a new one can take seconds to be served."""
    while True:
        why = "they are not installed"
        try:
            group = await api.get(f"/apis/{API_VERSION}")
            if group and {JOBS, TRACKERS} <= {served["name"] for served in group["resources"]}:
                return
        except ApiError as error:
            why = why if error.code == HTTPStatus.NOT_FOUND else str(error)
        log.warning("Waiting for the CRDs of %s: %s", API_VERSION, why)
        await asyncio.sleep(RETRY_SECONDS)


async def watch(controller: Controller, namespaces: tuple[str, ...]) -> None:
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    async def login(**kwargs: Any) -> kopf.AiohttpSession | None:
        found = kopf.login_with_service_account(**kwargs) or kopf.login_with_kubeconfig(**kwargs)
        return _session(found) if found else None

    @kopf.on.event(GROUP, VERSION, JOBS, registry=registry)
    async def on_job(event: kopf.RawEvent, **_: Any) -> None:
        controller.on_job(cast(Body, event["object"]), deleted=event["type"] == "DELETED")

    @kopf.on.event(GROUP, VERSION, TRACKERS, registry=registry)
    async def on_tracker(event: kopf.RawEvent, **_: Any) -> None:
        controller.on_tracker(cast(Body, event["object"]))

    @kopf.on.event("v1", "pods", registry=registry)
    async def on_pod(event: kopf.RawEvent, **_: Any) -> None:
        controller.on_pod(cast(Body, event["object"]), deleted=event["type"] == "DELETED")

    await kopf.operator(
        registry=registry,
        settings=_settings(),
        standalone=True,
        clusterwide=not namespaces,
        namespaces=namespaces,
    )


def _session(credentials: kopf.ConnectionInfo) -> kopf.AiohttpSession:
    """As kopf would make it, except that it accepts a CA without `keyUsage`."""
    context = credentials.as_ssl_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=context),
        headers=credentials.as_http_headers(),
        proxy=credentials.proxy_url,
    )
    return kopf.AiohttpSession(server=credentials.server, aiohttp_session=session)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.watching.label_selectors["v1", "pods"] = JOB_UID
    settings.watching.server_timeout = WATCH_SECONDS
    settings.watching.client_timeout = SILENCE_SECONDS
    settings.watching.chunk_size = PAGE_SIZE
    settings.networking.request_timeout = SILENCE_SECONDS
    settings.networking.connect_timeout = 5
    settings.networking.error_backoffs = itertools.repeat(RETRY_SECONDS)
    return settings
