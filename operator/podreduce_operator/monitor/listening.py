"""HTTP servers, and the operator's own, which serves its metrics."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from podreduce_operator.monitor.metrics import Metrics


@asynccontextmanager
async def listen(app: web.Application, host: str | None, port: int) -> AsyncIterator[int]:
    """Yields the port, which is of use when 0 was asked for."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def serve_metrics(metrics: Metrics, port: int) -> AbstractAsyncContextManager[int]:
    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(metrics.registry))
    app.router.add_get("/healthz", health)
    return listen(app, None, port)
