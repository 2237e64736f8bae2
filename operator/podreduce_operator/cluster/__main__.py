"""The operator's command."""

import asyncio
import contextlib
import logging
import os
import signal

from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration

from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.controller import Controller
from podreduce_operator.cluster.lease import Lease
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.cluster.watches import await_definitions, watch
from podreduce_operator.monitor.listening import serve_metrics
from podreduce_operator.monitor.metrics import Metrics

log = logging.getLogger("podreduce_operator")


async def _credentials() -> Configuration:
    configuration = Configuration()
    # The chain and the host name are verified all the same. Older clusters' CAs lack `keyUsage`.
    configuration.disable_strict_ssl_verification = True
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        config.load_incluster_config(configuration)
        configuration.client_session_kwargs = {"trust_env": False}  # No proxy leads there.
    else:
        await config.load_kube_config(client_configuration=configuration)
    return configuration


async def operate(settings: Settings, namespace: str, identity: str) -> None:
    metrics = Metrics(lambda: controller.views())
    async with ApiClient(await _credentials()) as client:
        api = Api(client, metrics.record_request)
        controller: Controller = Controller(api, settings, metrics)
        lease = Lease(api, namespace, settings.lease_name, identity)
        async with serve_metrics(metrics, settings.metrics_port):
            await await_definitions(api)
            log.info("Standing by")
            await lease.acquire()
            log.info("Leading")
            metrics.record_leadership()
            try:
                await _lead(controller, lease, settings)
            finally:
                await lease.release()


async def _lead(controller: Controller, lease: Lease, settings: Settings) -> None:
    """Returns when kopf stops on a signal, or when the Lease is lost."""
    tasks = [
        asyncio.create_task(watch(controller, settings.namespaces)),
        asyncio.create_task(lease.keep(controller.on_api_trouble)),
        asyncio.create_task(controller.run()),
    ]
    done, rest = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in rest:
        task.cancel()
    await asyncio.gather(*rest, return_exceptions=True)
    done.pop().result()


def main() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    # A container's first process has no default action for SIGTERM, and kopf isn't running yet.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = Settings.model_validate_json(os.environ["PODREDUCE_SETTINGS"])
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(operate(settings, os.environ["POD_NAMESPACE"], os.environ["POD_NAME"]))


if __name__ == "__main__":
    main()
