"""Suspending, deadlines, expiry, and what a job says when its pods can't start. No HDFS."""

import json

import pytest

from tests.cluster.workloads import ON_THE_CLAIM, parse_counts, read_parts, word_count, write_words
from tests.testbed import kube, release, shell

# Each map notes that it ran, and the gated one waits until the test opens the gate.
GATED = """
import os, time

def split(offset, line):
    if offset == 0:
        print("x", end="", file=open("/data/first-step-runs", "a"), flush=True)
    for word in line.split():
        yield word, 1

def wait(key, value):
    while not os.path.exists("/data/gate"):
        time.sleep(0.1)
    yield key, value
"""
STEPS = [
    {"mapper": {"function": "split"}, "reducer": {"aggregate": "sum"}},
    {"mapper": {"function": "wait"}},
]


class Site:
    def __init__(self, namespace):
        self.namespace = namespace
        self.folder = namespace.shared_volume()
        self.expected = write_words(self.folder / "words", 100)

    def submit(self, name="job", workers=(), **fields):
        workers = ON_THE_CLAIM | dict(workers)
        spec = word_count("/data/words", f"/data/{name[-20:]}", workers=workers) | fields
        return self.namespace.submit(spec, name)

    def submit_gated(self, name="job", **fields):
        job = self.submit(name, code=GATED, steps=STEPS, **fields)
        job.wait_until(lambda status: status.get("step") == 2 and status["maps"]["running"])
        return job

    def open_gate(self):
        (self.folder / "gate").touch()

    def assert_exact(self, job):
        status = job.completes()
        assert parse_counts(read_parts(self.folder / job.name[-20:])) == self.expected
        return status


@pytest.fixture
def site(namespace):
    return Site(namespace)


def scale_operator(replicas):
    scope = f"--namespace={release.NAMESPACE}"
    kube.kubectl("scale", "deployment", release.NAME, f"--replicas={replicas}", scope)
    shell.wait_for("the operator", lambda: len(kube.get("pods", scope)) == replicas)


def test_a_suspended_job_frees_its_pods_and_keeps_its_finished_steps(site):
    job = site.submit_gated()
    job.patch({"suspend": True, "priority": 5, "workers": {"max": 2}})
    site.namespace.kubectl("wait", "--for=condition=Suspended", "mapreducejob/job")
    shell.wait_for("the pods to go", lambda: not job.pods())
    for change in ({"code": "pass"}, {"splitSize": 5}, {"steps": None}, {"workers": {"slots": 2}}):
        with pytest.raises(shell.CommandError, match="can't be changed"):
            job.patch(change)
    site.open_gate()
    job.patch({"suspend": False})
    site.assert_exact(job)
    assert (site.folder / "first-step-runs").read_text() == "x"


def test_a_job_that_is_deleted_with_no_worker_leaves_nothing(site):
    job = site.submit_gated()
    job.patch({"suspend": True})
    shell.wait_for("the pods to go", lambda: not job.pods())
    assert list(site.folder.glob(".podreduce*"))
    job.delete()
    shell.wait_for("the staging to go", lambda: not list(site.folder.glob(".podreduce*")), 60)
    assert site.namespace.leftovers() == []


def test_a_deadline_fails_a_job_and_its_ttl_removes_it(site):
    job = site.submit(code=GATED, steps=STEPS, activeDeadlineSeconds=4)
    assert job.fails()["failure"]["reason"] == "DeadlineExceeded"
    assert not list(site.folder.glob(".podreduce*"))
    job.patch({"ttlSecondsAfterFinished": 1})
    shell.wait_for("the job to expire", lambda: not site.namespace.get("mapreducejobs"))


def test_pods_that_cannot_start_are_explained_until_the_start_deadline(site):
    secret = {"secretKeyRef": {"name": "no-such-secret", "key": "k"}}
    causes = {
        "no-such-image": {"image": "localhost:1/no-such-image"},
        "no-such-secret": {"env": [{"name": "A", "valueFrom": secret}]},
        "no-such-volume": {"volumes": [{"secret": "no-such-volume", "mountPath": "/s"}]},
        "Insufficient cpu": {"resources": {"requests": {"cpu": "999"}}},
    }
    jobs = {
        cause: site.submit(f"job{number}", workers)
        for number, (cause, workers) in enumerate(causes.items())
    }
    for cause, job in jobs.items():
        job.wait_until(lambda status, cause=cause: cause in status.get("message", ""))
        job.delete()
    hasty = site.submit("hasty", causes["no-such-image"], startDeadlineSeconds=2)
    assert hasty.fails()["failure"]["reason"] == "WorkersNotStarted"
    assert site.namespace.leftovers() == []


def test_a_quota_that_requires_limits_means_waiting_in_plain_view(site):
    site.namespace.kubectl("create", "quota", "two", "--hard=pods=2,limits.cpu=8")
    shell.wait_for("the quota", lambda: site.namespace.get("quota", "two")["status"].get("used"))
    long_names = [f"{'n' * 199}{end}" for end in "ab"]
    running = [site.submit_gated(name) for name in long_names]
    waiting = site.submit("third")
    waiting.wait_until(lambda status: "exceeded quota" in status.get("message", ""))
    site.open_gate()
    assert [site.assert_exact(job)["failedAttempts"] for job in (*running, waiting)] == [0, 0, 0]


def test_evictions_use_no_attempts_and_an_oom_kill_names_the_limit(site):
    job = site.submit_gated(maxAttempts=1, maxLostWorkers=1)

    def busy_worker():
        trackers = site.namespace.get("tasktrackers")
        return next(
            (t["metadata"]["name"] for t in trackers if "map" in t["spec"].get("attempts", "")),
            None,
        )

    for _ in range(3):
        worker = shell.wait_for("a busy worker", busy_worker)
        site.namespace.evict(worker, grace_seconds=1)
        shell.wait_for("its task to move", lambda worker=worker: busy_worker() != worker)
    assert job.wait_until(lambda status: status["evictions"] == 3)["failedAttempts"] == 0

    # Memory limits aren't enforced on the test cluster, so the kubelet's verdict is written in.
    worker = shell.wait_for("a busy worker", busy_worker)
    killed = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
    patch = json.dumps(
        [{"op": "add", "path": "/status/containerStatuses/0/state", "value": killed}]
    )
    write = ("patch", "pod", worker, "--subresource=status", "--type=json", "-p", patch)

    def has_been_read():
        """The kubelet may write over the verdict before the operator has seen it."""
        if not (failure := job.status().get("failure")):
            site.namespace.kubectl(*write)
        return failure

    shell.wait_for("the verdict to be read", has_been_read, pause=1)
    assert "limits.memory is 1Gi" in job.fails()["failure"]["message"]


def test_nothing_depends_on_the_operator_being_up(site, new_namespace):
    finished = site.submit("finished")
    before = site.assert_exact(finished)
    assert site.namespace.leftovers() == []
    remade = site.submit_gated("remade")
    [old_pod] = remade.pods()
    doomed = Site(new_namespace())
    doomed.submit_gated()

    scale_operator(0)
    try:
        kube.kubectl("delete", "namespace", doomed.namespace.name, "--wait=false")
        remade.delete()
        remade = site.submit("remade")
        old_name = f"pod/{old_pod['metadata']['name']}"
        site.namespace.kubectl("wait", "--for=delete", old_name, "--timeout=120s")
        kube.kubectl("wait", "--for=delete", f"namespace/{doomed.namespace.name}", "--timeout=90s")
    finally:
        scale_operator(2)
        release.create_namespace(doomed.namespace.name)

    site.assert_exact(remade)
    assert old_pod["metadata"]["labels"]["podreduce.io/job-uid"] != remade.read()["metadata"]["uid"]
    assert (finished.status(), finished.pods()) == (before, [])


def test_an_upgrade_does_not_disturb_a_running_job(site, reconfigure):
    reconfigure({})
    job = site.submit_gated()
    [pod] = job.pods()
    reconfigure({"workers": {"budget": 50}})
    assert [after["metadata"]["uid"] for after in job.pods()] == [pod["metadata"]["uid"]]
    site.open_gate()
    assert site.assert_exact(job)["failedAttempts"] == 0
    assert (site.folder / "first-step-runs").read_text() == "x"
