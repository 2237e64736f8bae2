"""Pod templates, and the rules of a namespace."""

import pytest
from pydantic import ValidationError

from podreduce.model.spec.workers import Resources
from podreduce_operator.cluster.pods import node_affinity, refusal
from podreduce_operator.cluster.resources import NamespaceRules
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.cluster.template import PodRefusedError
from tests.operator.test_pods import DEFAULTS, SETTINGS, last_event, pod_with, spec_with, state

ON_SPOT = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "spot", "operator": "Exists"}]}]}
CHART = Settings(
    worker_image="image",
    allowed_priority_classes=["urgent"],
    allowed_token_audiences=["vault"],
    worker_template={
        "spec": {
            "priorityClassName": "batch",
            "runtimeClassName": "sandbox",
            "tolerations": [{"key": "spot"}],
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": ON_SPOT}
            },
            "containers": [{"name": "logs", "image": "old", "args": ["a"]}],
        }
    },
)


def token(**fields):
    return {"volumes": [{"name": "t", "projected": {"sources": [{"serviceAccountToken": fields}]}}]}


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        *(({name: True}, name) for name in ("hostNetwork", "hostPID", "shareProcessNamespace")),
        ({"nodeName": "control"}, "spec.nodeName is not allowed"),
        ({"priority": 10**9}, "spec.priority is not allowed"),
        ({"securityContext": {"runAsUser": 0}}, "spec.securityContext is not allowed"),
        ({"serviceAccount": "admin"}, "spec.serviceAccount is not allowed"),
        ({"serviceAccountName": "admin"}, "admin is not allowed"),
        ({"priorityClassName": "podreduce-operator"}, "allowed values are: batch, urgent"),
        ({"runtimeClassName": "runc"}, "allowed values are: sandbox"),
        ({"terminationGracePeriodSeconds": 3600}, "0 to 120"),
        ({"volumes": [{"name": "a", "hostPath": {"path": "/"}}]}, "volumes[0].hostPath"),
        ({"volumes": [{"name": "a", "csi": {}}]}, "volumes[0].csi"),
        (token(audience="sts"), "audience: sts is not allowed. The allowed values are: vault"),
        ({"containers": {"name": "a"}}, "containers must be a list"),
        ({"containers": ["a"]}, "containers[0] must be a mapping"),
        ({"containers": [{"name": "worker", "command": ["sh"]}]}, "containers[0].command"),
        ({"containers": [{"name": "worker", "env": [{"name": "PODREDUCE_WORKER"}]}]}, "reserved"),
    ],
)
def test_a_field_that_is_not_allowed_is_refused_by_name(spec, named):
    assert named in refusal(spec_with(template={"spec": spec}), CHART)
    with pytest.raises(PodRefusedError):
        pod_with(CHART, template={"spec": spec})


@pytest.mark.parametrize("kind", ["containers", "initContainers"])
@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"securityContext": {"privileged": True}}, "privileged"),
        ({"securityContext": {"runAsUser": 0}}, "runAsUser"),
        ({"securityContext": {"runAsNonRoot": False}}, "runAsNonRoot"),
        ({"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}, "capabilities.add"),
        ({"securityContext": {"seccompProfile": {"type": "Unconfined"}}}, "Unconfined"),
        ({"ports": [{"containerPort": 80, "hostPort": 80}]}, "hostPort"),
        ({"volumeMounts": [{"mountPropagation": "Bidirectional"}]}, "mountPropagation"),
        ({"livenessProbe": {"httpGet": {"host": "elsewhere"}}}, "httpGet.host"),
    ],
)
def test_no_container_gains_privileges(kind, fields, named):
    template = {"spec": {kind: [{"name": "extra", **fields}]}}
    assert named in refusal(spec_with(template=template), SETTINGS)


@pytest.mark.parametrize(
    "metadata",
    [
        {"name": "other"},
        {"labels": ["a"]},
        {"labels": {"podreduce.io/job-uid": "x"}},
        {"annotations": {"k8s.v1.cni.cncf.io/networks": "x"}},
    ],
)
def test_metadata_is_checked_too(metadata):
    why = refusal(spec_with(template={"metadata": metadata}), SETTINGS)
    assert why.startswith(f"workers.template.metadata.{next(iter(metadata))}")


def test_a_field_of_the_wrong_type_is_not_silently_replaced():
    with pytest.raises(PodRefusedError, match="nodeSelector has the wrong type"):
        pod_with(template={"spec": {"nodeSelector": ["spot"]}})


def test_the_charts_template_is_held_to_the_same_list():
    with pytest.raises(ValidationError, match="hostNetwork"):
        Settings(worker_image="image", worker_template={"spec": {"hostNetwork": True}})


def test_a_jobs_template_is_laid_over_the_charts():
    mount = {"name": "t", "mountPath": "/token"}
    spec = token(audience="vault", path="token") | {
        "priorityClassName": "urgent",
        "initContainers": [{"name": "fetch", "image": "tools"}],
        "containers": [
            {"name": "logs", "image": "new"},
            {"name": "worker", "volumeMounts": [mount]},
        ],
    }
    near_data = node_affinity("node1", "", None, set())
    pod = pod_with(CHART, near_data, template={"spec": spec}, tolerations=[{"key": "gpu"}])["spec"]

    assert (pod["priorityClassName"], pod["runtimeClassName"]) == ("urgent", "sandbox")
    assert pod["tolerations"] == [{"key": "spot"}, {"key": "gpu"}]
    assert len(pod["affinity"]["nodeAffinity"]) == 2
    [worker], [fetch, sidecar] = pod["containers"], pod["initContainers"]
    assert [each["mountPath"] for each in worker["volumeMounts"]] == ["/token", "/scratch"]
    assert ("restartPolicy" in fetch, sidecar["restartPolicy"]) == (False, "Always")
    assert (sidecar["image"], "args" in sidecar) == ("new", False)
    assert fetch["securityContext"] == sidecar["securityContext"] == worker["securityContext"]


def test_an_init_container_that_fails_is_named():
    failed = [state("fetch", terminated={"exitCode": 3, "message": "no such model"})]
    [lost] = last_event({"phase": "Failed", "initContainerStatuses": failed})
    assert (lost.why, lost.crashed) == (
        "its container fetch exited with code 3. no such model",
        True,
    )


def limit_range(**item):
    return NamespaceRules([{"spec": {"limits": [item]}}])


@pytest.mark.parametrize(
    ("rules", "request_and_limit"),
    [
        (NamespaceRules(), ("1", None)),
        (limit_range(default={"cpu": "200m"}), ("1", "1")),
        (limit_range(default={"cpu": "4"}), ("1", "4")),
        (limit_range(default={"cpu": "4"}, maxLimitRequestRatio={"cpu": "2"}), ("1", "1")),
        (limit_range(default={"cpu": "200m"}, max={"cpu": "500m"}), ("500m", "500m")),
        (limit_range(min={"cpu": "2"}), ("2", None)),
        (NamespaceRules(quotas=[{"spec": {"hard": {"limits.cpu": "8"}}}]), ("1", "1")),
    ],
)
def test_the_default_pod_is_fitted_to_its_namespace(rules, request_and_limit):
    fitted = rules.fit(DEFAULTS, None)
    assert (fitted["requests"]["cpu"], fitted["limits"].get("cpu")) == request_and_limit
    assert fitted["limits"]["memory"] == "1Gi"


def test_what_a_job_asks_for_itself_is_never_cut():
    own = Resources(requests={"cpu": "8"})
    assert limit_range(max={"cpu": "2"}).fit(own, own)["requests"] == {"cpu": "8"}
