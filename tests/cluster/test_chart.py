"""The chart: what it renders, the rights that it grants, and its upgrade and removal."""

import json
import shutil

import pytest
import urllib3
import yaml

from podreduce_operator.cluster.settings import Settings
from tests.testbed import kube, network, release
from tests.testbed.hosts import CONTROL
from tests.testbed.kubernetes import PKI
from tests.testbed.shell import CommandError, wait_for
from tests.testbed.tools import PROJECT

OPERATOR = f"system:serviceaccount:{release.NAMESPACE}:{release.NAME}"
IN_RELEASE = f"--namespace={release.NAMESPACE}"
JOBS_CRD = "mapreducejobs.podreduce.io"


def render(values):
    text = kube.helm("template", release.NAME, release.CHART, "-f-", stdin=json.dumps(values))
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}


def operator_container(values):
    return render(values)["Deployment", "podreduce"]["spec"]["template"]["spec"]["containers"][0]


def allowed(user, namespace, requests):
    """Those of the requests, each written as for `kubectl auth can-i`, that RBAC lets through."""

    def can(request):
        try:
            return kube.kubectl("auth", "can-i", *request.split(), "-n", namespace, "--as", user)
        except CommandError as refusal:
            assert "\nno" in str(refusal)
            return False

    return [request for request in requests if can(request)]


def test_chart_passes_lint(testbed):
    assert "0 chart(s) failed" in kube.helm("lint", "--strict", release.CHART)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ({"workers": {"bugdet": 5}}, "bugdet"),
        ({"workers": {"budget": 0}}, "budget"),
        ({"jobNamespaces": ["Not A Name"]}, "jobNamespaces"),
    ],
)
def test_wrong_value_is_refused_by_name(testbed, values, name):
    with pytest.raises(CommandError, match=name):
        render(values)


def test_values_cover_the_operators_settings(testbed):
    values = {"image": {"tag": 20270102, "pullSecrets": ["key"]}, "workers": {"budget": 2_000_000}}
    variables = {each["name"]: each.get("value") for each in operator_container(values)["env"]}
    settings = Settings.model_validate_json(variables["PODREDUCE_SETTINGS"])
    assert set(Settings.model_fields) - settings.model_fields_set == {"metrics_port"}
    assert (settings.worker_image, settings.worker_budget) == ("podreduce:20270102", 2_000_000)
    assert [secret.name for secret in settings.image_pull_secrets] == ["key"]


def test_definitions_are_those_in_crds_and_are_kept(testbed):
    rendered = render({})
    definitions = [yaml.safe_load(path.read_text()) for path in PROJECT.glob("crds/*.yaml")]
    assert len(definitions) == 2
    for definition in definitions:
        installed = rendered["CustomResourceDefinition", definition["metadata"]["name"]]
        assert installed["spec"] == definition["spec"]
        assert installed["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"


def test_monitoring_objects_hold_the_shipped_files(testbed):
    kinds = ("serviceMonitor", "prometheusRule", "dashboard")
    rendered = render({"monitoring": {kind: {"enabled": True} for kind in kinds}})
    files = release.CHART / "files"

    rules = rendered["PrometheusRule", "podreduce"]["spec"]
    assert rules == yaml.safe_load((files / "rules.yaml").read_text())
    dashboard = rendered["ConfigMap", "podreduce-dashboard"]["data"]["podreduce.json"]
    assert json.loads(dashboard) == json.loads((files / "dashboard.json").read_text())
    monitor, service = rendered["ServiceMonitor", "podreduce"], rendered["Service", "podreduce"]
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]


def test_helm_test_passes(operator):
    assert "Succeeded" in kube.helm("test", release.NAME, IN_RELEASE, "--timeout=60s")


def test_operator_has_only_the_rights_it_needs(operator):
    needed = ["create pods", "patch mapreducejobs --subresource=status", "list nodes"]
    needless = [
        "get secrets",
        "list secrets",
        "get configmaps",
        "patch mapreducejobs",
        "patch tasktrackers --subresource=status",
        "create pods --subresource=exec",
        "create serviceaccounts --subresource=token",
        "patch rolebindings/another",
        "bind clusterroles/admin",
        "update leases/podreduce",
    ]
    assert allowed(OPERATOR, "default", needed + needless) == needed


def test_built_in_roles_cover_jobs(namespace):
    requests = ["list mapreducejobs", "create mapreducejobs", "patch tasktrackers"]
    for role in ("view", "edit"):
        namespace.kubectl("create", "rolebinding", role, "--clusterrole", role, "--user", role)
    assert allowed("view", namespace.name, requests) == requests[:1]
    assert allowed("edit", namespace.name, requests) == requests[:2]


def test_worker_may_write_only_its_own_tracker(namespace):
    account, binding = "podreduce-worker", f"--serviceaccount={namespace.name}:podreduce-worker"
    namespace.kubectl("create", "serviceaccount", account)
    namespace.kubectl("create", "rolebinding", account, "--clusterrole=podreduce-worker", binding)
    for name in ("own", "other"):
        kind = {"apiVersion": "podreduce.io/v1alpha1", "kind": "TaskTracker"}
        namespace.apply(kind | {"metadata": {"name": name}, "spec": {}})
    namespace.apply(unscheduled_pod("own", account))
    of_the_pod = ["--bound-object-kind=Pod", "--bound-object-name=own"]
    report = {"heartbeat": 1, "slots": 1, "address": "127.0.0.1:7337"}

    def write_status(tracker, *token_options):
        token = namespace.kubectl("create", "token", account, *token_options).strip()
        path = f"namespaces/{namespace.name}/tasktrackers/{tracker}/status"
        return patch_as(token, f"/apis/podreduce.io/v1alpha1/{path}", {"status": report})

    assert write_status("own", *of_the_pod)["status"] == report
    for refusal in (write_status("other", *of_the_pod), write_status("own")):
        assert "only the pod that a TaskTracker is named after" in refusal["message"]
    needless = ["get secrets", "list pods", "patch tasktrackers", "patch mapreducejobs"]
    assert not allowed(
        f"system:serviceaccount:{namespace.name}:{account}", namespace.name, needless
    )


def patch_as(token, path, patch):
    """A bare request, since `kubectl patch` would need the right to read the status too."""
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/merge-patch+json"}
    pool = urllib3.PoolManager(ca_certs=PKI / "ca.crt", server_hostname="kubernetes")
    with network.forward(CONTROL.address, 6443) as server, pool:
        return pool.request("PATCH", f"https://{server}{path}", headers=headers, json=patch).json()


def unscheduled_pod(name, account):
    spec = {
        "serviceAccountName": account,
        "schedulingGates": [{"name": "podreduce.io/never"}],
        "containers": [operator_container({})],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def test_chosen_namespaces(reconfigure, namespace):
    reconfigure(
        {
            "jobNamespaces": [namespace.name],
            "networkPolicy": {"enabled": True},
        }
    )
    requests = ["create pods", "watch mapreducejobs", "create rolebindings"]
    assert allowed(OPERATOR, namespace.name, requests) == requests
    assert allowed(OPERATOR, "default", requests) == []
    assert kube.get("deployment", release.NAME, IN_RELEASE)["status"]["readyReplicas"] == 2
    assert len(namespace.get("networkpolicies")) == 1

    job = namespace.submit(suspended_job(namespace))
    job.wait_until(lambda status: status.get("phase") == "Suspended", timeout=60)


def test_upgrade_updates_definitions_and_uninstall_keeps_jobs(
    reconfigure, namespace, image, tmp_path
):
    job = namespace.submit(suspended_job(namespace))
    uid = job.read()["metadata"]["uid"]
    newer = shutil.copytree(release.CHART, tmp_path / "podreduce")
    for path in newer.glob("files/crds/*.yaml"):
        definition = yaml.safe_load(path.read_text())
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "Newer."
        path.write_text(yaml.safe_dump(definition))

    release.deploy(image, chart=newer)
    [version] = kube.get("crd", JOBS_CRD)["spec"]["versions"]
    assert version["schema"]["openAPIV3Schema"]["description"] == "Newer."

    kube.helm("uninstall", release.NAME, IN_RELEASE)
    wait_for("the operator to go", lambda: not kube.get("pods", IN_RELEASE))
    assert "deletionTimestamp" not in kube.get("crd", JOBS_CRD)["metadata"]
    assert job.read()["metadata"]["uid"] == uid


def suspended_job(namespace):
    return {
        "suspend": True,
        "inputs": [{"path": namespace.url("input")}],
        "output": {"path": namespace.url("output")},
        "code": "def mapper(offset, line):\n    yield line, 1\n",
    }
