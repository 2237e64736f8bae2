"""A worker's pod."""

import secrets
from typing import NamedTuple, Self

from podreduce.model import PROTOCOL, mounts
from podreduce.model.kube import Body
from podreduce.model.pod import (
    GRACE_SECONDS,
    MEMORY_VARIABLE,
    MILLICPUS_VARIABLE,
    SETTINGS_VARIABLE,
    SHUFFLE_PORT,
    PodSettings,
)
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.workers import Resources
from podreduce_operator.cluster.names import CONTAINER, WRONG_VERSION_EXIT, JobRef, worker_container
from podreduce_operator.cluster.resources import NamespaceRules, worker_resources
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.cluster.template import (
    PodRefusedError,
    merge,
    metadata_refusal,
    split_template,
    template_refusal,
)
from podreduce_operator.cluster.volumes import volumes_and_mounts

TOKEN_VARIABLE = "PODREDUCE_SHUFFLE_TOKEN"
_UNPRIVILEGED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
# The version is checked from here, since an image of another one can't be relied on to do it.
_START = f"""\
import runpy, sys, podreduce.model as model
if getattr(model, "PROTOCOL", None) != {PROTOCOL}: sys.exit({WRONG_VERSION_EXIT})
runpy.run_module("podreduce.tracker", run_name="__main__")
"""


class CommonToPods(NamedTuple):
    """What a job's pods must have in common, even across an upgrade of the operator."""

    shuffle_token: str
    image: str
    """Two releases may not partition keys alike."""

    @classmethod
    def new(cls, spec: JobSpec, settings: Settings) -> Self:
        return cls(secrets.token_hex(16), spec.workers.image or settings.worker_image)

    @classmethod
    def of(cls, pod: Body) -> Self:
        container = worker_container(pod)
        token = next(var["value"] for var in container["env"] if var["name"] == TOKEN_VARIABLE)
        return cls(token, container["image"])


def refusal(spec: JobSpec, settings: Settings) -> str | None:
    """Why this installation won't make the job's pods, if it won't."""
    workers, permitted = spec.workers, settings.permitted
    if (name := workers.service_account_name) not in (None, *permitted.service_accounts):
        allowed = ", ".join(permitted.service_accounts)
        return f"workers.serviceAccountName: {name} is not allowed. The allowed ones are: {allowed}"
    metadata = {"labels": workers.labels, "annotations": workers.annotations}
    return metadata_refusal(metadata, "workers") or template_refusal(
        workers.template, permitted, "workers.template"
    )


def autoscaler_annotations(*, is_busy: bool) -> dict[str, str | None]:
    """None stands for no annotation. Without "true", a pod's emptyDir would keep its node."""
    return {
        "karpenter.sh/do-not-disrupt": "true" if is_busy else None,
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" if is_busy else "true",
    }


def own_annotations(spec: JobSpec, settings: Settings) -> Body:
    templates = (settings.worker_template, spec.workers.template)
    given = (template.get("metadata", {}).get("annotations", {}) for template in templates)
    return merge(*given, spec.workers.annotations)


def node_affinity(node: str | None, rack_label: str, rack: str | None, avoided: set[str]) -> Body:
    """Preferred, never required: a full or cordoned node must not hold the job up."""

    def on_node(operator: str, names: list[str]) -> Body:
        terms = [{"key": "metadata.name", "operator": operator, "values": [name]} for name in names]
        return {"weight": 100, "preference": {"matchFields": terms}}

    terms = [on_node("In", [node])] if node else []
    if rack:
        in_rack = {"key": rack_label, "operator": "In", "values": [rack]}
        terms.append({"weight": 50, "preference": {"matchExpressions": [in_rack]}})
    if avoided:
        terms.append(on_node("NotIn", sorted(avoided)))
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}


def worker_pod(
    job: JobRef,
    spec: JobSpec,
    settings: Settings,
    metadata: Body,
    *,
    affinity: Body,
    shared: CommonToPods,
    rules: NamespaceRules,
) -> Body:
    """Our defaults, the chart's template, the job's, and the rest of `workers`, in rising order."""
    if why := refusal(spec, settings):
        raise PodRefusedError(why)
    workers = spec.workers
    pods, containers = zip(
        *map(split_template, (settings.worker_template, workers.template)), strict=True
    )
    volumes, volume_mounts = volumes_and_mounts(spec, metadata["labels"])
    resources = worker_resources(workers, settings.worker_resources)
    container = {
        "name": CONTAINER,
        "image": shared.image,
        "imagePullPolicy": settings.image_pull_policy,
        "command": ["python3", "-P", "-c", _START],
        "env": _environment(job, spec, metadata["name"], shared.shuffle_token, resources),
        "envFrom": [{"secretRef": {"name": spec.s3.secret}}] if spec.s3.secret else [],
        "ports": [{"name": "shuffle", "containerPort": SHUFFLE_PORT}],
        "resources": rules.fit(resources, workers.resources),
        "volumeMounts": volume_mounts,
    }
    defaults = {
        "metadata": {"annotations": autoscaler_annotations(is_busy=True)},
        "spec": {
            "serviceAccountName": settings.worker_service_account,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
        },
    }
    pull_secrets = (*settings.image_pull_secrets, *workers.image_pull_secrets)
    ours = {
        "containers": [merge(merge(*containers, by_name=True), container)],
        "volumes": volumes,
        "affinity": affinity,
        "nodeSelector": workers.node_selector,
        "tolerations": [toleration.to_json() for toleration in workers.tolerations],
        "imagePullSecrets": [secret.to_json() for secret in pull_secrets],
        "automountServiceAccountToken": True,
        "enableServiceLinks": False,
        "restartPolicy": "Never",
        "securityContext": {
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
            "fsGroupChangePolicy": "OnRootMismatch",
        }
        | settings.worker_security_context,
    }
    if workers.service_account_name:
        ours["serviceAccountName"] = workers.service_account_name
    pod = merge(
        merge(defaults, *pods, by_name=True),
        {"metadata": {"labels": workers.labels, "annotations": workers.annotations}},
        {"metadata": metadata, "spec": ours},
    )
    for kind in ("initContainers", "containers"):
        pod["spec"][kind] = list(map(_confined, pod["spec"][kind]))
    return pod


def _confined(container: Body) -> Body:
    security = container.get("securityContext", {}) | _UNPRIVILEGED
    return container | {
        "securityContext": security,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _environment(
    job: JobRef, spec: JobSpec, name: str, token: str, resources: Resources
) -> list[Body]:
    identity = PodSettings(namespace=job.namespace, name=name, job_name=job.name, job_uid=job.uid)
    # The token is here because workers can read each other's trackers, but no pods.
    values = {SETTINGS_VARIABLE: identity.model_dump_json(), TOKEN_VARIABLE: token}
    if spec.hdfs.config_map:
        values["HADOOP_CONF_DIR"] = str(mounts.HADOOP_CONF)
    values |= {var.name: var.value for var in spec.workers.env if var.value is not None}
    fields = {"NODE": "spec.nodeName", "NODE_IP": "status.hostIP", "POD_IP": "status.podIP"}
    return [
        # Doubled, because Kubernetes would expand $(NAME).
        *({"name": key, "value": value.replace("$", "$$")} for key, value in values.items()),
        *(variable.to_json() for variable in spec.workers.env if variable.value_from),
        *(
            {"name": f"PODREDUCE_{key}", "valueFrom": {"fieldRef": {"fieldPath": path}}}
            for key, path in fields.items()
        ),
        _amount_given(MILLICPUS_VARIABLE, "cpu", "1m", resources),
        _amount_given(MEMORY_VARIABLE, "memory", "1", resources),
    ]


def _amount_given(variable: str, name: str, unit: str, resources: Resources) -> Body:
    """Admission may change a pod's resources, so the worker learns them from its kubelet."""
    field = f"limits.{name}" if name in resources.limits else f"requests.{name}"
    return {
        "name": variable,
        "valueFrom": {"resourceFieldRef": {"resource": field, "divisor": unit}},
    }
