"""A worker's pod."""

import secrets
from decimal import Decimal
from typing import NamedTuple, Self

from podreduce.model import PROTOCOL, mounts
from podreduce.model.kube import Body
from podreduce.model.pod import (
    API_VERSION,
    GRACE_SECONDS,
    SETTINGS_VARIABLE,
    SHUFFLE_PORT,
    PodSettings,
)
from podreduce.model.quantity import GIB, MIB, parse_quantity
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.workers import Resources, WorkersSpec
from podreduce_operator.cluster.names import (
    CONTAINER,
    WORKER_LABELS,
    WRONG_VERSION_EXIT,
    JobRef,
    worker_container,
)
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.cluster.volumes import volumes_and_mounts
from podreduce_operator.scheduler.capacity import TRACKER_MEMORY, SlotSize, size_slots

TOKEN_VARIABLE = "PODREDUCE_SHUFFLE_TOKEN"
DEFAULT_SLOT_MEMORY = 448 * MIB
_DISK = "ephemeral-storage"
_PRIVILEGED_ANNOTATIONS = ("apparmor.security.", "seccomp.security.", "cni.cncf.io/")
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
    workers = spec.workers
    allowed = (settings.worker_service_account, *settings.allowed_service_accounts)
    if workers.service_account_name not in (None, *allowed):
        name = workers.service_account_name
        return f"workers.serviceAccountName: {name} is not one of the allowed: {', '.join(allowed)}"
    for label in workers.labels:
        if label in WORKER_LABELS or label.startswith("podreduce.io/"):
            return f"workers.labels: {label} is set by podreduce"
    for annotation in workers.annotations:
        if any(part in annotation for part in _PRIVILEGED_ANNOTATIONS):
            return f"workers.annotations: {annotation} would change the pod's privileges"
    return None


def worker_resources(workers: WorkersSpec, defaults: Resources) -> Resources:
    """What the job names, and otherwise the defaults, with memory enough for its slots."""
    own = workers.resources or Resources()
    named = own.requests.keys() | own.limits.keys()
    requests = dict(defaults.requests)
    if workers.scratch.storage_class_name:
        requests.pop(_DISK, None)
    elif workers.scratch.size:
        requests[_DISK] = workers.scratch.size
    slots = workers.slots or workers.gpus or 1
    needed = slots * (workers.slot_memory or DEFAULT_SLOT_MEMORY) + TRACKER_MEMORY

    def fill(given: dict[str, str], default: dict[str, str]) -> dict[str, str]:
        if "memory" in default and parse_quantity(default["memory"]) < needed:
            default = default | {"memory": f"{-(-needed // MIB)}Mi"}
        return {name: amount for name, amount in default.items() if name not in named} | given

    return Resources(
        requests=fill(own.requests, requests), limits=fill(own.limits, defaults.limits)
    )


def worker_size(workers: WorkersSpec, defaults: Resources) -> SlotSize:
    resources = worker_resources(workers, defaults)

    def amount(name: str, otherwise: int) -> Decimal:
        return parse_quantity(resources.limits.get(name) or resources.requests.get(name, otherwise))

    return size_slots(
        cpus=float(amount("cpu", 1)),
        memory=int(amount("memory", GIB)),
        slots=workers.slots or workers.gpus,
        slot_memory=workers.slot_memory,
    )


def autoscaler_annotations(*, is_busy: bool) -> dict[str, str | None]:
    """None stands for no annotation. Without "true", a pod's emptyDir would keep its node."""
    return {
        "karpenter.sh/do-not-disrupt": "true" if is_busy else None,
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" if is_busy else "true",
    }


def own_annotations(spec: JobSpec, settings: Settings) -> dict[str, str]:
    return spec.workers.annotations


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
    tracker: Body,
    *,
    affinity: Body,
    shared: CommonToPods,
) -> Body:
    workers, name = spec.workers, tracker["metadata"]["name"]
    volumes, volume_mounts = volumes_and_mounts(spec, tracker["metadata"]["labels"])
    owner = {"apiVersion": API_VERSION, "kind": "TaskTracker", "name": name}
    pull_secrets = (*settings.image_pull_secrets, *workers.image_pull_secrets)
    container = {
        "name": CONTAINER,
        "image": shared.image,
        "imagePullPolicy": settings.image_pull_policy,
        "command": ["python3", "-P", "-c", _START],
        "env": _environment(job, spec, settings, name, shared.shuffle_token),
        "envFrom": [{"secretRef": {"name": spec.s3.secret}}] if spec.s3.secret else [],
        "ports": [{"name": "shuffle", "containerPort": SHUFFLE_PORT}],
        "resources": worker_resources(workers, settings.worker_resources).to_json(),
        "volumeMounts": volume_mounts,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    return {
        "metadata": {
            "name": name,
            "labels": workers.labels | tracker["metadata"]["labels"],
            "annotations": autoscaler_annotations(is_busy=True) | workers.annotations,
            "ownerReferences": [owner | {"uid": tracker["metadata"]["uid"], "controller": True}],
        },
        "spec": {
            "containers": [container],
            "volumes": volumes,
            "affinity": affinity,
            "nodeSelector": workers.node_selector,
            "tolerations": [toleration.to_json() for toleration in workers.tolerations],
            "imagePullSecrets": [secret.to_json() for secret in pull_secrets],
            "serviceAccountName": workers.service_account_name or settings.worker_service_account,
            "automountServiceAccountToken": True,
            "enableServiceLinks": False,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "securityContext": {
                "runAsNonRoot": True,
                "seccompProfile": {"type": "RuntimeDefault"},
                "fsGroupChangePolicy": "OnRootMismatch",
            }
            | settings.worker_security_context,
        },
    }


def _environment(
    job: JobRef, spec: JobSpec, settings: Settings, name: str, token: str
) -> list[Body]:
    size = worker_size(spec.workers, settings.worker_resources)
    identity = PodSettings(
        namespace=job.namespace,
        name=name,
        job_name=job.name,
        job_uid=job.uid,
        slots=size.slots,
        slot_memory=size.memory,
        slot_cpus=size.cpus,
    )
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
    ]
