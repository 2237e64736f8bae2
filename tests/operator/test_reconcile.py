"""One job's reconciler, against an API server that is a dict."""

import asyncio
import copy
import time
from collections import defaultdict

import pytest

from podreduce.model.kube import JOBS, PODS, TRACKERS, ApiError
from podreduce.model.pod import Cleanup
from podreduce.model.reports import Failure, Outcome, Report, Result, RoundShape, SplitPage
from podreduce.model.usage import Usage
from podreduce_operator.cluster import cleanup, launcher, reconcile
from podreduce_operator.cluster.context import Context
from podreduce_operator.cluster.nodes import Nodes
from podreduce_operator.cluster.pods import CommonToPods
from podreduce_operator.cluster.reconcile import Reconciler
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.monitor.metrics import Metrics
from podreduce_operator.scheduler.checkpoint import Checkpoint
from podreduce_operator.scheduler.events import Granted, WorkerLost, WorkerStuck

JOB = JOBS.at("team", "count")
POD, TRACKER = (kind.at("team", "count-uid-0") for kind in (PODS, TRACKERS))
LONG_AGO = "2020-01-01T00:00:00Z"


class Server:
    def __init__(self):
        metadata = {"namespace": "team", "name": "count", "uid": "uid", "generation": 1}
        self.job = {
            "metadata": metadata | {"creationTimestamp": LONG_AGO},
            "spec": {"inputs": [{"path": "in"}], "output": {"path": "out"}},
            "status": {"phase": "Pending", "revision": 0},
        }
        self.objects = {JOB: self.job}
        self.deleted = []
        self.before = defaultdict(list)
        """What to call, or to raise, at the next writes to each path."""

    async def _write(self, path):
        await asyncio.sleep(0)
        if self.before[path]:
            if isinstance(step := self.before[path].pop(0), Exception):
                raise step
            step()

    async def get(self, path):
        return copy.deepcopy(self.objects.get(path))

    async def list(self, path, **_):
        return [await self.get(key) for key in list(self.objects) if key.startswith(f"{path}/")]

    async def create(self, path, body):
        await self._write(path)
        body["metadata"] |= {"namespace": "team", "uid": "other"}
        self.objects[f"{path}/{body['metadata'].get('name')}"] = body | {"status": {}}
        return body

    ensure = create

    async def put_field(self, path, field, value, only_if):
        await self._write(path)
        self.objects[path.removesuffix("/status")][field.strip("/")] = value

    async def patch(self, path, operations):
        annotations = self.objects[path]["metadata"]["annotations"]
        for operation in operations:
            key = operation["path"].rpartition("/")[2].replace("~1", "/")
            annotations[key] = operation.get("value")
            if operation["op"] == "remove":
                del annotations[key]

    async def delete(self, path, options=None, **_):
        self.objects.pop(path, None)
        self.deleted.append(path)

    def reconciler(self, image="image"):
        settings = Settings(worker_image=image)
        context = Context(self, settings, Nodes(self, settings), Metrics(list), lambda: None)
        return Reconciler(context, copy.deepcopy(self.job))

    def report(self, job, heartbeat, *results, **fields):
        status = Report(
            heartbeat=heartbeat, slots=1, address="10.0.0.1:1", results=results, **fields
        )
        self.objects[TRACKER]["status"] = status.to_json()
        job.inbox.put_tracker(0, self.objects[TRACKER])

    def edit(self, **spec):
        self.job["spec"] |= spec
        self.job["metadata"]["generation"] += 1
        return copy.deepcopy(self.job)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(reconcile, "RETRY_SECONDS", 0)
    monkeypatch.setattr(reconcile, "PROGRESS_SECONDS", 0)
    monkeypatch.setattr(cleanup, "GRACE_SECONDS", 0)
    return Server()


def play(reconciler, *steps):
    """Runs the reconciler, and lets it come to rest before and after each step."""

    async def script():
        running = asyncio.create_task(reconciler.run())
        for step in (*steps, running.cancel):
            for _ in range(300):
                await asyncio.sleep(0)
            step()

    asyncio.run(script())


def no_answer():
    return ApiError(0, "NoAnswer", "no answer")


@pytest.mark.parametrize("at_first", [{}, {"ttlSecondsAfterFinished": 2**31 - 1}])
def test_a_ttl_can_be_set_or_shortened_long_after_the_end(server, at_first):
    server.edit(**at_first)
    server.job["status"] = {"phase": "Succeeded", "completionTime": LONG_AGO}
    job = server.reconciler()
    play(job, lambda: job.update(server.edit(ttlSecondsAfterFinished=60)))
    assert JOB not in server.objects


def test_an_edit_from_before_a_restore_does_not_undo_a_later_one(server):
    job = server.reconciler()

    def edit_twice_and_fail():
        job.update(server.edit(suspend=True))
        server.edit(suspend=False)
        raise no_answer()

    server.before[f"{JOB}/status"].append(edit_twice_and_fail)
    play(job, lambda: job.update(server.job))
    assert server.job["status"]["phase"] == "Pending"


def test_workers_count_against_the_budget_while_their_job_is_restored(server):
    first = server.reconciler()
    play(first, lambda: first.grant(1))
    job, demands = server.reconciler(), []
    server.before[f"{JOB}/status"].append(no_answer())
    server.before[TRACKER].append(lambda: demands.append(job.demand))
    play(job)
    assert [demand and demand.held for demand in demands] == [1]


def test_a_grant_that_comes_during_a_pass_stays_counted(server):
    job, held = server.reconciler(), []
    server.before[f"{JOB}/status"] += [lambda: job.grant(1), lambda: held.append(job.demand.held)]
    play(job)
    assert held == [1]


def test_a_broken_admission_webhook_is_shown_on_the_job(server):
    server.before[PODS.at("team")] += [ApiError(500, "", "failed calling webhook")] * 1000
    job = server.reconciler()
    play(job, lambda: job.grant(1))
    assert "can't start: failed calling webhook" in server.job["status"]["message"]


def test_a_pod_that_is_seen_queued_as_soon_as_it_is_made_stays_queued(server):
    job = server.reconciler()
    gated = {"metadata": {}, "spec": {"schedulingGates": [{"name": "kueue"}]}}
    server.before[PODS.at("team")].append(lambda: job.inbox.put_pod(0, gated))
    play(job, lambda: job.grant(1))
    assert "its pod is queued by kueue" in server.job["status"]["message"]


def test_an_attempt_is_in_the_history_once_though_its_pass_failed(server):
    job = server.reconciler()

    def fail_the_plan_and_the_pass():
        server.before[f"{JOB}/status"].append(no_answer())
        server.report(job, 2, Result(attempt="0-plan-0-0", failure=Failure(message="no")))

    play(job, lambda: job.grant(1), lambda: server.report(job, 1), fail_the_plan_and_the_pass)
    assert server.job["status"]["failedAttempts"] == 1
    assert len(job.view.record().timeline) == 1


@pytest.mark.parametrize("left", [[], [POD], [TRACKER]])
def test_a_job_found_finished_is_cleaned_up_only_if_something_is_left(server, left):
    server.job["status"] = {"phase": "Succeeded", "completionTime": LONG_AGO}
    server.objects |= {path: {} for path in left}
    play(server.reconciler())
    assert bool(server.deleted) == bool(left)


def test_a_job_that_is_out_of_quota_leaves_the_rest_of_its_share_to_others(server):
    server.before[PODS.at("team")] += [lambda: None, *[ApiError(403, "", "exceeded quota")] * 99]
    job = server.reconciler()
    shape = RoundShape(step=0, maps=50, reduces=1, input_bytes=2**30)
    plan = Result(
        attempt="0-plan-0-0", outcome=Outcome(shape=shape, page=SplitPage(splits="1 " * 50))
    )
    play(
        job,
        lambda: job.grant(1),
        lambda: server.report(job, 1),
        lambda: server.report(job, 2, plan),
        lambda: job.grant(2),
    )
    assert job.demand.wanted == 2 < server.job["status"]["workers"]["wanted"]


def test_after_an_upgrade_a_jobs_new_pods_are_like_its_old_ones(server):
    old = server.reconciler("old")
    play(old, lambda: old.grant(1))
    first, new = CommonToPods.of(server.objects[POD]), server.reconciler("new")
    play(new, lambda: new.grant(1), lambda: new.inbox.put_pod(0, None))
    assert CommonToPods.of(server.objects[PODS.at("team", "count-uid-1")]) == first
    assert first.image == "old"


def test_a_report_that_the_watch_never_brought_is_read_directly(server, monkeypatch):
    job = server.reconciler()

    def report_unseen():
        result = Result(attempt="0-plan-0-0", failure=Failure(message="no"))
        server.report(server.reconciler(), 2, result)
        a_minute_on = time.time() + 60
        monkeypatch.setattr(time, "time", lambda: a_minute_on)
        job.inbox.put(Granted(1))

    play(job, lambda: job.grant(1), lambda: server.report(job, 1), report_unseen)
    assert server.objects[TRACKER]["spec"]["attempts"] == "0-plan-0-1"


def test_only_a_busy_worker_asks_autoscalers_to_leave_it(server, monkeypatch):
    monkeypatch.setattr(launcher, "MARK_EVERY_SECONDS", 0)
    monkeypatch.setattr(launcher, "IDLE_MARK_SECONDS", 0)
    job, seen = server.reconciler(), []

    def look():
        seen.append(dict(server.objects[POD]["metadata"]["annotations"]))

    def become_idle():
        job.view.scheduler.state.round.abandon(time.time())
        job.view.scheduler.state.round.urgent.clear()
        server.report(job, 2)

    play(job, lambda: job.grant(1), lambda: server.report(job, 1), look, become_idle, look)
    safe = "cluster-autoscaler.kubernetes.io/safe-to-evict"
    assert seen == [{"karpenter.sh/do-not-disrupt": "true", safe: "false"}, {safe: "true"}]


CLEANUP = PODS.at("team", "count-uid-cleanup")
SUBMITTED = [{"path": "hdfs://namenode/_podreduce-files-0123456789abcdef/0"}]


def test_a_job_that_fails_with_no_worker_gets_a_cleanup_pod_once(server):
    server.edit(files=SUBMITTED, workers={"serviceAccountName": "admin", "image": "broken"})
    play(server.reconciler())
    pod = server.objects.pop(CLEANUP)
    [container] = pod["spec"]["containers"]
    assert Cleanup.from_arguments(container["args"]).spec.files[0].path == SUBMITTED[0]["path"]
    assert (pod["spec"]["serviceAccountName"], container["image"]) == ("podreduce-worker", "image")
    assert "ownerReferences" not in pod["metadata"]
    play(server.reconciler())
    assert (server.job["status"]["phase"], CLEANUP in server.objects) == ("Failed", False)


@pytest.mark.parametrize("began", [False, True])
def test_a_deleted_job_gets_a_cleanup_pod_if_it_may_have_staged_anything(server, began):
    job = server.reconciler()
    play(job, lambda: job.grant(1), lambda: began and server.report(job, 1))
    asyncio.run(job.clean_up())
    assert (CLEANUP in server.objects) == began


def test_a_new_operator_keeps_the_timeline_and_the_usage(server):
    old = server.reconciler()
    failed = Result(attempt="0-plan-0-0", failure=Failure(message="no"))
    play(
        old,
        lambda: old.grant(1),
        lambda: server.report(old, 1),
        lambda: server.report(old, 2, failed, usage=Usage(cpu_seconds_used=7)),
    )
    new = server.reconciler()
    play(new)
    assert new.view.record() == old.view.record()
    assert len(new.view.record().timeline) == 1
    assert server.job["status"]["usage"]["cpuSecondsUsed"] == 7
    counted = [
        job._context.metrics.registry.get_sample_value(
            "podreduce_cpu_used_seconds_total", {"namespace": "team"}
        )
        for job in (old, new)
    ]
    assert counted == [7, 0]


def reasons_of_events(server):
    reasons, create = [], server.create

    async def noting(path, body):
        reasons.extend([body["reason"]] if "reason" in body else [])
        return await create(path, body)

    server.create = noting
    return reasons


def test_a_refused_tracker_is_shown_in_one_event(server):
    job, reasons = server.reconciler(), reasons_of_events(server)
    server.before[TRACKERS.at("team")] += [ApiError(403, "Forbidden", "exceeded quota")] * 3
    play(job, *[lambda: job.grant(1)] * 4)
    assert reasons == ["RequestRefused"]
    assert POD in server.objects


def test_many_events_of_one_kind_leave_room_for_the_others(server):
    job, reasons = server.reconciler(), reasons_of_events(server)

    def wait_and_be_lost():
        for number in range(50):
            job.inbox.put(WorkerStuck(0, f"0/{number} nodes are available"))
        job.inbox.put(WorkerLost(0, "its pod ended"))

    play(job, lambda: job.grant(1), wait_and_be_lost)
    assert reasons == ["WorkerWaiting"] * 10 + ["WorkerLost"]


def test_a_job_that_is_no_longer_allowed_is_cleaned_up_with_its_volumes(server):
    volumes = [{"mountPath": "/data", "claimName": "data"}]
    server.edit(workers={"volumes": volumes, "serviceAccountName": "withdrawn"})
    server.job["status"] |= {"phase": "Suspended", "checkpoint": Checkpoint(began=True).pack()}
    asyncio.run(server.reconciler().clean_up())
    pod = server.objects[PODS.at("team", "count-uid-cleanup")]["spec"]
    assert "/data" in [mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]]
    assert pod["serviceAccountName"] == "podreduce-worker"
