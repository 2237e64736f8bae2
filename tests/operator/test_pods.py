import pytest

from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.workers import Resources
from podreduce_operator.cluster.names import JobRef
from podreduce_operator.cluster.pod_status import pod_events
from podreduce_operator.cluster.pods import CommonToPods, refusal, worker_pod
from podreduce_operator.cluster.resources import NamespaceRules, worker_resources
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.scheduler.events import WorkerEvicted, WorkerLost, WorkerStuck

DEFAULTS = Resources(requests={"cpu": "1", "memory": "1Gi"}, limits={"memory": "1Gi"})
SETTINGS = Settings(
    worker_image="image", worker_resources=DEFAULTS, allowed_service_accounts=["etl"]
)
JOB = JobRef("team", "count", "0123456789")


def spec_with(**workers):
    paths = {"inputs": [{"path": "in"}], "output": {"path": "out"}}
    return JobSpec.model_validate(paths | {"workers": workers})


def pod_with(settings=SETTINGS, affinity=None, **workers):
    metadata, spec = {"name": "count-0", "labels": JOB.labels(0)}, spec_with(**workers)
    shared, rules = CommonToPods.new(spec, settings), NamespaceRules()
    return worker_pod(
        JOB, spec, settings, metadata, affinity=affinity or {}, shared=shared, rules=rules
    )


def last_event(status, **metadata):
    return list(pod_events(0, pod_with() | {"status": status, "metadata": metadata}))[-1:]


def state(name="worker", **states):
    return {"name": name, "state": states}


@pytest.mark.parametrize(
    ("workers", "named"),
    [
        ({"serviceAccountName": "admin"}, "admin"),
        ({"labels": {"podreduce.io/job-uid": "x"}}, "podreduce.io/job-uid"),
        ({"labels": {"app.kubernetes.io/component": "operator"}}, "component"),
        (
            {"annotations": {"container.apparmor.security.beta.kubernetes.io/worker": "x"}},
            "apparmor",
        ),
    ],
)
def test_settings_that_would_gain_privileges_are_refused_by_name(workers, named):
    assert named in refusal(spec_with(**workers), SETTINGS)


def test_an_allowed_service_account_is_used():
    assert refusal(spec_with(serviceAccountName="etl"), SETTINGS) is None
    assert pod_with(serviceAccountName="etl")["spec"]["serviceAccountName"] == "etl"


def test_default_memory_grows_with_the_slots_and_named_resources_replace_theirs():
    assert worker_resources(spec_with(slots=4).workers, DEFAULTS).limits == {"memory": "1920Mi"}
    own = spec_with(resources={"requests": {"memory": "8Gi"}}).workers
    assert worker_resources(own, DEFAULTS) == Resources(requests={"cpu": "1", "memory": "8Gi"})


def test_a_claim_mounted_twice_is_one_volume():
    volumes = [{"mountPath": path, "claimName": "data"} for path in ("/in", "/out")]
    assert len(pod_with(volumes=volumes)["spec"]["volumes"]) == 2


def test_long_names_that_differ_at_the_end_give_different_pods():
    first, second = (JobRef("team", "a." * 99 + end, end * 36) for end in "12")
    assert first.worker_name(9999) != second.worker_name(9999)
    assert len(first.worker_name(9999)) <= 63


def test_an_object_that_only_wears_the_labels_is_not_a_worker():
    metadata = {"name": JOB.worker_name(3), "namespace": "team", "labels": JOB.labels(3)}
    assert JOB.worker_number({"metadata": metadata}) == 3
    assert JOB.worker_number({"metadata": metadata | {"namespace": "other"}}) is None
    assert JOB.worker_number({"metadata": metadata | {"name": "other"}}) is None


def test_an_oom_kill_names_the_limit_and_is_found_behind_a_sidecar():
    statuses = [state("sidecar", running={}), state(terminated={"reason": "OOMKilled"})]
    why = "its pod ran out of memory (workers.resources.limits.memory is 1Gi)"
    assert last_event({"containerStatuses": statuses}) == [WorkerLost(0, why, crashed=True)]


def test_a_sidecar_that_ends_says_nothing_about_the_worker():
    statuses = [state("sidecar", terminated={"exitCode": 1}), state(running={})]
    assert last_event({"containerStatuses": statuses}) == []


def disrupted(message):
    return {"conditions": [{"type": "DisruptionTarget", "status": "True", "message": message}]}


def test_an_evicted_worker_has_until_its_pod_is_deleted():
    status = disrupted("drain") | {"containerStatuses": [state(running={})]}
    events = last_event(status, deletionTimestamp="1970-01-01T00:01:00Z")
    assert events == [WorkerEvicted(0, "its pod was evicted: drain", 60)]


LOW = "The node was low on resource: memory. Threshold quantity: 100Mi, available: 9Mi. "
OVER = "Container worker was using 3Gi, request is 1Gi, has larger consumption of memory."


@pytest.mark.parametrize(
    ("reason", "message", "is_own_fault"),
    [
        ("Evicted", LOW, False),
        ("Terminated", "Pod was terminated in response to imminent node shutdown.", False),
        ("Evicted", LOW + OVER, True),
        ("Evicted", 'Usage of EmptyDir volume "scratch" exceeds the limit "1Gi". ', True),
        ("Evicted", 'Container worker exceeded its local ephemeral storage limit "2Gi". ', True),
    ],
)
def test_an_eviction_counts_only_if_the_pod_used_too_much(reason, message, is_own_fault):
    killed = [state(terminated={"exitCode": 137})]
    [lost] = last_event({"reason": reason, "message": message, "containerStatuses": killed})
    assert (lost.crashed, lost.evicted) == (is_own_fault, not is_own_fault)
    assert message in lost.why


def test_a_missing_image_is_put_in_words():
    waiting = state(waiting={"reason": "ErrImagePull", "message": "not found"})
    assert last_event({"containerStatuses": [waiting]}) == [
        WorkerStuck(0, "ErrImagePull: not found")
    ]


@pytest.mark.parametrize(("flags", "read_only"), [([True, True], True), ([True, False], False)])
def test_a_claim_is_read_only_itself_unless_a_mount_writes_to_it(flags, read_only):
    volumes = [{"mountPath": f"/{n}", "claimName": "c", "readOnly": f} for n, f in enumerate(flags)]
    claim = pod_with(volumes=volumes)["spec"]["volumes"][1]["persistentVolumeClaim"]
    assert claim == {"claimName": "c", "readOnly": read_only}


@pytest.mark.parametrize(
    ("workers", "disk"),
    [
        ({}, "2Gi"),
        ({"scratch": {"size": "50Gi"}}, "50Gi"),
        ({"scratch": {"size": "50Gi", "storageClassName": "fast"}}, None),
        ({"resources": {"requests": {"ephemeral-storage": "7Gi"}}}, "7Gi"),
    ],
)
def test_scratch_on_the_nodes_disk_is_requested(workers, disk):
    defaults = Resources(requests={"ephemeral-storage": "2Gi"})
    requests = worker_resources(spec_with(**workers).workers, defaults).requests
    assert requests.get("ephemeral-storage") == disk


def test_a_job_may_let_karpenter_consolidate_its_workers():
    key = "karpenter.sh/do-not-disrupt"
    assert pod_with()["metadata"]["annotations"][key] == "true"
    assert pod_with(annotations={key: "false"})["metadata"]["annotations"][key] == "false"
