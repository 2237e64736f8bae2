"""Pod templates: which fields they may set, and how they are merged into a worker's pod.

Fields are allowed by list. Pod Security admission may be off, and even at its strictest it admits
`nodeName`, any priority class, and tokens for any audience.
"""

from collections.abc import Collection, Iterator
from functools import reduce
from typing import Any, NamedTuple

from podreduce.model.kube import Body
from podreduce.model.pod import MAX_GRACE_SECONDS
from podreduce_operator.cluster.names import CONTAINER, WORKER_LABELS

# A rule is ANY, a dict of a mapping's fields, a list of one rule for a list's items, or else the
# allowed values.
ANY = object()
_PRIVILEGED_ANNOTATIONS = ("apparmor.security.", "seccomp.security.", "cni.cncf.io/")
# Joining these lists would loosen the chart's constraints, or make duplicates.
_LISTS_REPLACED = ("nodeSelectorTerms", "topologySpreadConstraints")


def _any(names: str) -> Body:
    return dict.fromkeys(names.split(), ANY)


# With a `host`, the kubelet would send the request to any address, from the node's network.
_ACTION = _any("exec grpc sleep") | {
    "httpGet": _any("path port scheme httpHeaders"),
    "tcpSocket": _any("port"),
}
_PROBE = _ACTION | _any(
    "initialDelaySeconds periodSeconds timeoutSeconds successThreshold failureThreshold"
)
_WORKER = {
    "name": ANY,
    "env": [_any("name value valueFrom")],
    "envFrom": [ANY],
    "volumeMounts": [_any("name mountPath subPath subPathExpr readOnly")],
}
_CONTAINER = (
    _WORKER
    | _any("image imagePullPolicy command args workingDir restartPolicy")
    | dict.fromkeys(("startupProbe", "readinessProbe", "livenessProbe"), _PROBE)
    | {
        "resources": _any("requests limits"),
        "ports": [_any("name containerPort protocol")],
        "lifecycle": {"postStart": _ACTION, "preStop": _ACTION},
        "securityContext": {
            "readOnlyRootFilesystem": ANY,
            "runAsNonRoot": (True,),
            "privileged": (False,),
            "allowPrivilegeEscalation": (False,),
            "capabilities": {"drop": (["ALL"],)},
            "seccompProfile": {"type": ("RuntimeDefault",)},
        },
    }
)


class PodRefusedError(Exception):
    """The job asks for a pod that this installation won't make."""


class Permitted(NamedTuple):
    """What the administrator allows. ANY stands for every value."""

    service_accounts: Any = ANY
    priority_classes: Any = ANY
    runtime_classes: Any = ANY
    token_audiences: Any = ANY


def _rules(permitted: Permitted) -> Body:
    token = _any("path expirationSeconds") | {"audience": permitted.token_audiences}
    source = _any("configMap secret downwardAPI clusterTrustBundle") | {
        "serviceAccountToken": token
    }
    volume = _any("name configMap secret downwardAPI emptyDir persistentVolumeClaim ephemeral")
    return {
        "metadata": _any("labels annotations"),
        "spec": _any("affinity nodeSelector schedulerName dnsPolicy dnsConfig")
        | {key: [ANY] for key in ("topologySpreadConstraints", "tolerations", "hostAliases")}
        | {
            "imagePullSecrets": [ANY],
            "serviceAccountName": permitted.service_accounts,
            "priorityClassName": permitted.priority_classes,
            "runtimeClassName": permitted.runtime_classes,
            "terminationGracePeriodSeconds": range(MAX_GRACE_SECONDS + 1),
            "initContainers": [_CONTAINER],
            "containers": [_CONTAINER],
            "volumes": [volume | {"projected": {"defaultMode": ANY, "sources": [source]}}],
        },
    }


def template_refusal(template: Body, permitted: Permitted, path: str) -> str | None:
    if why := next(_faults(template, _rules(permitted), path), None):
        return why
    for number, container in enumerate(template.get("spec", {}).get("containers", ())):
        if container.get("name") == CONTAINER:
            at = f"{path}.spec.containers[{number}]"
            if why := next(_faults(container, _WORKER, at), None):
                return f"{why}. The worker's image and resources are fields of `workers`"
            if any(
                str(var.get("name")).startswith("PODREDUCE_") for var in container.get("env", ())
            ):
                return f"{at}.env: names that start with PODREDUCE_ are reserved"
    return metadata_refusal(template.get("metadata", {}), f"{path}.metadata")


def metadata_refusal(metadata: Body, path: str) -> str | None:
    for kind, entries in metadata.items():
        if not isinstance(entries, dict):
            return f"{path}.{kind} must be a mapping"
    for label in metadata.get("labels", ()):
        if label in WORKER_LABELS or label.startswith("podreduce.io/"):
            return f"{path}.labels: {label} is set by podreduce"
    for annotation in metadata.get("annotations", ()):
        if any(part in annotation for part in _PRIVILEGED_ANNOTATIONS):
            return f"{path}.annotations: {annotation} would change the pod's privileges"
    return None


def _faults(value: Any, rule: Any, path: str) -> Iterator[str]:
    if isinstance(rule, dict | list) and not isinstance(value, type(rule)):
        yield f"{path} must be a {'mapping' if isinstance(rule, dict) else 'list'}"
    elif isinstance(rule, dict):
        for key, part in value.items():
            if key in rule:
                yield from _faults(part, rule[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is not allowed. The fields there are {', '.join(sorted(rule))}"
    elif isinstance(rule, list):
        for number, item in enumerate(value):
            yield from _faults(item, rule[0], f"{path}[{number}]")
    elif rule is not ANY and value not in rule:
        yield f"{path}: {value} is not allowed. The allowed values are: {_describe(rule)}"


def _describe(values: Collection[object]) -> str:
    if isinstance(values, range):
        return f"{values[0]} to {values[-1]}"
    return ", ".join(map(str, values)) or "none, until an administrator adds some to the chart"


def merge(*layers: Body, by_name: bool = False) -> Body:
    """Later layers win, and lists are joined. `by_name`, an item replaces one of its name."""
    return reduce(lambda under, over: _merged(under, over, "", by_name), layers)


def _merged(under: Any, over: Any, key: str, by_name: bool) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {k: _merged(under.get(k), part, k, by_name) for k, part in over.items()}
    if isinstance(under, list) and isinstance(over, list) and key not in _LISTS_REPLACED:
        names = [_name_of(item) for item in over if by_name]
        return [item for item in under if _name_of(item) not in names] + over
    if under is not None and isinstance(over, dict | list) and type(under) is not type(over):
        raise PodRefusedError(f"workers.template: {key} has the wrong type")
    return over


def _name_of(item: Any) -> Any:
    return item.get("mountPath") or item.get("name") or item if isinstance(item, dict) else item


def split_template(template: Body) -> tuple[Body, Body]:
    """What it says of the pod, and of the worker's container.

    Other containers become Kubernetes's own sidecars, which end when the worker does.
    """
    spec = dict(template.get("spec", {}))
    containers = spec.pop("containers", [])
    sidecars = [c | {"restartPolicy": "Always"} for c in containers if c.get("name") != CONTAINER]
    spec["initContainers"] = [*spec.get("initContainers", ()), *sidecars]
    worker = merge({}, *(c for c in containers if c.get("name") == CONTAINER))
    return template | {"spec": spec}, worker
