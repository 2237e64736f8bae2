"""The real clients and kopf, against an API server that throttles, falls silent or lags."""

import asyncio
import json
from collections import defaultdict
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from kubernetes import client as sync_client
from kubernetes.aio.client import ApiClient, Configuration

from podreduce.model import kube, pod
from podreduce.model.kube import JOBS, TRACKERS, ApiError
from podreduce.tracker import channel
from podreduce.tracker.kube import BlockingApi
from podreduce_operator.cluster import watches
from podreduce_operator.cluster.api import Api
from podreduce_operator.monitor.listening import listen

EMPTY = {"metadata": {"resourceVersion": "1"}, "items": []}
JOB = {"metadata": {"namespace": "team", "name": "count", "uid": "uid", "resourceVersion": "2"}}
ALL_JOBS = JOBS.at(None)


async def silence(_):
    await asyncio.Event().wait()


async def throttle(_):
    return web.json_response({"message": "too many"}, status=429, headers={"Retry-After": "0"})


def answer(body, status=200):
    async def handler(_):
        return web.json_response(body, status=status)

    return handler


def stream(*events):
    """Sends the events, and then nothing more."""

    async def handler(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for kind, body in events:
            await response.write(json.dumps({"type": kind, "object": body}).encode() + b"\n")
        await silence(request)

    return handler


def served(*plurals):
    fields = {"kind": "Kind", "singularName": "", "namespaced": True, "verbs": ["list", "watch"]}
    return answer({"resources": [fields | {"name": plural} for plural in plurals]})


def group(name, version):
    version = {"version": version}
    return {"name": name, "versions": [version], "preferredVersion": version}


DISCOVERY = {
    "/api": answer({"versions": ["v1"]}),
    "/api/v1": served("pods", "namespaces"),
    "/apis": answer({"groups": [group(pod.GROUP, pod.VERSION), group("metrics.k8s.io", "v1")]}),
    "/apis/metrics.k8s.io/v1": answer({}, status=503),
    JOBS.prefix: served(pod.JOBS, pod.TRACKERS),
}


@asynccontextmanager
async def api_server(script):
    """Yields its URL. Each path, or `watch` and a path, has answers in turn. The last repeats."""
    asked = defaultdict(int)

    async def handle(request):
        is_watch = "watch" in request.query
        key = f"watch {request.path}" if is_watch else request.path
        answers = script.get(key) or [DISCOVERY.get(key, stream() if is_watch else answer(EMPTY))]
        asked[key] += 1
        return await answers[min(asked[key], len(answers)) - 1](request)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    async with listen(app, "127.0.0.1", 0) as port:
        yield f"http://127.0.0.1:{port}"


def with_api(script, action):
    """The action's result, and the status code of each request that it made."""
    codes = []

    async def run():
        async with api_server(script) as url, ApiClient(Configuration(host=url)) as client:
            return await action(Api(client, lambda method, code: codes.append(code)))

    return asyncio.run(run()), codes


def test_a_throttled_write_is_sent_again():
    script = {ALL_JOBS: [throttle, throttle, answer(JOB, 201)]}
    assert with_api(script, lambda api: api.create(ALL_JOBS, JOB)) == (JOB, [429, 429, 201])


def test_endless_throttling_is_an_error():
    with pytest.raises(ApiError, match="too many"):
        with_api({ALL_JOBS: [throttle]}, lambda api: api.list(ALL_JOBS))


@pytest.mark.parametrize(("header", "seconds"), [("2", 2), ("3600", 5), ("Friday", 0.5)])
def test_retry_after_is_followed_within_bounds(header, seconds):
    assert ApiError(429, "", "", {"Retry-After": header}).retry_after == seconds


def test_a_list_is_read_to_its_last_page():
    async def page(request):
        if request.query.get("continue") == "more":
            return web.json_response({"metadata": {}, "items": [JOB]})
        return web.json_response({"metadata": {"continue": "more"}, "items": None})

    assert with_api({ALL_JOBS: [page]}, lambda api: api.list(ALL_JOBS)) == ([JOB], [200, 200])


def test_the_operator_waits_for_both_definitions(monkeypatch):
    monkeypatch.setattr(watches, "RETRY_SECONDS", 0)
    answers = [answer({}, 503), answer({}, 404), served(pod.JOBS), DISCOVERY[JOBS.prefix]]
    assert with_api({JOBS.prefix: answers}, watches.await_definitions)[1] == [503, 404, 200, 200]


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "script",
    [
        {f"watch {ALL_JOBS}": [stream(), stream(("ADDED", JOB))]},
        {ALL_JOBS: [silence, answer(EMPTY | {"items": [JOB]})]},
        {
            f"watch {ALL_JOBS}": [stream(("ERROR", {"code": 410}))],
            ALL_JOBS: [answer(EMPTY), answer(EMPTY | {"items": [JOB]})],
        },
    ],
    ids=["silent watch", "silent list", "expired watch"],
)
def test_kopf_gets_over(script, monkeypatch):
    monkeypatch.setattr(watches, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(watches, "RETRY_SECONDS", 0)

    class Controller(asyncio.Queue):
        def on_job(self, job, *, deleted):
            self.put_nowait(job["metadata"])

    async def first_job_seen():
        async with api_server(script) as url:
            login = watches.kopf.ConnectionInfo(server=url)
            monkeypatch.setattr(watches.kopf, "login_with_service_account", lambda **_: login)
            controller = Controller()
            watching = asyncio.create_task(watches.watch(controller, ()))
            seen = await controller.get()
            watching.cancel()
            await asyncio.wait([watching])
            return seen

    assert asyncio.run(first_job_seen()) == JOB["metadata"]


def test_a_worker_gets_its_orders_after_a_silent_watch_and_a_failed_one(monkeypatch):
    monkeypatch.setattr(channel, "WATCH_SECONDS", 1)
    monkeypatch.setattr(kube, "MIN_RETRY_SECONDS", 0)
    names = {"namespace": "team", "name": "count-0", "job_name": "count", "job_uid": "uid"}
    settings = pod.PodSettings(**names)
    orders = stream(("ADDED", {"spec": {"serial": 7}}), ("DELETED", {}))
    script = {f"watch {TRACKERS.at('team')}": [stream(), stream(("ERROR", {"code": 500})), orders]}

    async def follow():
        async with api_server(script) as url:
            client = BlockingApi(sync_client.Configuration(host=url), 5)
            return await asyncio.to_thread(list, channel.Channel(client, settings).watch_orders())

    assert {orders.serial for orders in asyncio.run(follow())} == {7}


def test_an_operator_that_is_refused_says_why_it_waits(monkeypatch, caplog):
    monkeypatch.setattr(watches, "RETRY_SECONDS", 0)
    answers = [answer({"message": "user is forbidden"}, 403), DISCOVERY[JOBS.prefix]]
    with_api({JOBS.prefix: answers}, watches.await_definitions)
    assert "user is forbidden" in caplog.text


def test_only_the_api_servers_own_not_found_means_that_a_job_is_gone():
    path = JOBS.at("team", "count")
    script = {path: [answer({"reason": "NotFound"}, 404)]}
    assert with_api(script, lambda api: api.get(path))[0] is None
    with pytest.raises(ApiError):
        with_api({path: [answer({}, 404)]}, lambda api: api.get(path))


@pytest.mark.parametrize(("body", "is_gone"), [({"reason": "NotFound"}, True), ({}, False)])
def test_a_worker_removes_staging_only_if_its_job_is_known_to_be_gone(body, is_gone):
    names = {"namespace": "team", "name": "count-0", "job_name": "count", "job_uid": "uid"}
    settings = pod.PodSettings(**names)

    async def ask():
        async with api_server({JOBS.at("team", "count"): [answer(body, 404)]}) as url:
            client = BlockingApi(sync_client.Configuration(host=url), 5)
            return await asyncio.to_thread(channel.Channel(client, settings).job_phase)

    assert asyncio.run(ask()) == ("Failed" if is_gone else "Running")
