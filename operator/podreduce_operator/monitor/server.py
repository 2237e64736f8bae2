"""Serves the web pages on the user's own machine, for a cluster's jobs or for a local run."""

import asyncio
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from http import HTTPStatus
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from podreduce_operator.monitor import pages
from podreduce_operator.monitor.listening import listen
from podreduce_operator.monitor.listing import ROOT, Query
from podreduce_operator.monitor.view import JobView

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": f"{pages.POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class PageError(Exception):
    """It is shown in place of the page."""

    def __init__(self, status: HTTPStatus, title: str, text: str) -> None:
        super().__init__(text)
        self.status, self.title = status, title


class Jobs:
    """Where the pages get their jobs. This one holds them itself, as for a local run."""

    def __init__(self, *views: JobView) -> None:
        self.views = views

    def list(self, namespace: str) -> Iterable[JobView]:
        """Those of every namespace. Raises a PageError if the given one can't be listed."""
        return self.views

    def find(self, namespace: str, name: str) -> JobView:
        for view in self.views:
            if (view.namespace or "-", view.name) == (namespace, name):
                return view
        raise no_such_job(namespace, name)

    def logs(self, view: JobView, step: str | None) -> pages.Logs:
        return []


def no_such_job(namespace: str, name: str) -> PageError:
    text = f"There is no job {name} in namespace {namespace}. It may have been deleted."
    return PageError(HTTPStatus.NOT_FOUND, "No such job", text)


@contextmanager
def serving(jobs: Jobs, port: int = 0) -> Iterator[str]:
    """Yields the address. The server has a thread of its own."""
    loop, server = asyncio.new_event_loop(), AsyncExitStack()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    with ExitStack() as exits:
        exits.callback(loop.close)
        exits.callback(thread.join)
        exits.callback(loop.call_soon_threadsafe, loop.stop)
        exits.callback(lambda: asyncio.run_coroutine_threadsafe(server.aclose(), loop).result())
        start = server.enter_async_context(listen(_app(jobs), "127.0.0.1", port))
        yield f"http://127.0.0.1:{asyncio.run_coroutine_threadsafe(start, loop).result()}{ROOT}"


def _app(jobs: Jobs) -> web.Application:
    def job_list(request: web.Request) -> bytes:
        given = {name: value for name, value in request.query.items() if value}
        try:
            query = Query.model_validate(given | request.match_info)
        except ValidationError as error:
            first = error.errors()[0]
            text = f"The address has a wrong value for {first['loc'][0]}. {first['msg']}."
            raise PageError(HTTPStatus.BAD_REQUEST, "No such list", text) from None
        return pages.job_list(jobs.list(query.namespace), query)

    def job(request: web.Request) -> bytes:
        return pages.job_page(jobs.find(**request.match_info), served=True)

    def logs(request: web.Request) -> bytes:
        # Reading them uses the viewer's storage credentials, which no other site may set off.
        if request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            raise PageError(
                HTTPStatus.FORBIDDEN, "Not allowed", "Open the logs from the job's page."
            )
        view, step = jobs.find(**request.match_info), request.query.get("step")
        return pages.logs_page(view, step, jobs.logs(view, step))

    def unknown(request: web.Request) -> bytes:
        text = f"There is no page at {request.path.removeprefix(ROOT)}."
        raise PageError(HTTPStatus.NOT_FOUND, "No such page", text)

    app = web.Application(middlewares=[_refuse_strangers])
    routes = {
        "": job_list,
        "/jobs": job_list,
        "/jobs/{namespace}": job_list,
        "/jobs/{namespace}/{name}": job,
        "/jobs/{namespace}/{name}/logs": logs,
        "/{rest:.+}": unknown,
    }
    for path, page in routes.items():
        for spelling in (path, f"{path}/"):
            app.router.add_get(ROOT + spelling, _handler(page))
    return app


def _handler(page: Callable[[web.Request], bytes]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            html, status = await asyncio.to_thread(page, request), HTTPStatus.OK
        except PageError as error:
            html, status = pages.notice(error.title, str(error)), error.status
        return web.Response(body=html, status=status, headers=_HEADERS)

    return handle


@web.middleware
async def _refuse_strangers(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The pages are read with this user's credentials."""
    # A web site can point its own name at 127.0.0.1.
    if not _LOOPBACK.fullmatch(request.headers.get("Host", "")):
        raise web.HTTPMisdirectedRequest(text="These pages are served only as localhost.")
    if not request.path.startswith(ROOT) or _is_from_another_user(request):
        raise web.HTTPForbidden(text="Open the address that podreduce printed, as the same user.")
    return await handler(request)


def _is_from_another_user(request: web.Request) -> bool:
    """`ps` may show the address that a browser was started with. Linux says who owns a socket."""
    ends = [f":{request.get_extra_info(end, ('', 0))[1]:04X}" for end in ("peername", "sockname")]
    tables = Path("/proc/net").glob("tcp*")  # An IPv6 socket can connect to 127.0.0.1 too.
    for line in (line for table in tables for line in table.read_text().splitlines()[1:]):
        _, local, remote, _, _, _, _, owner, *_ = line.split()
        if [local[-5:], remote[-5:]] == ends and int(owner) not in (0, os.geteuid()):
            return True
    return False
