"""The two CustomResourceDefinitions."""

from itertools import accumulate

from podreduce.model.kube import Body
from podreduce.model.orders import Orders
from podreduce.model.pod import GROUP, JOBS, TRACKERS, VERSION
from podreduce.model.reports import Report
from podreduce.model.spec.job import JobSpec
from podreduce.model.status import JobStatus
from podreduce_operator.cluster.schema import structural_schema

_MUTABLE = {"suspend", "priority", "activeDeadlineSeconds", "ttlSecondsAfterFinished", "workers"}
_AGE = ("Age", "date", ".metadata.creationTimestamp")


def job_definition() -> Body:
    spec = structural_schema(JobSpec)
    spec["description"] = "What to run, on what data."
    workers = spec["properties"]["workers"]
    fixed_workers = [name for name in workers["properties"] if name != "max"]
    spec.setdefault("x-kubernetes-validations", []).extend(
        [_immutable(name) for name in spec["properties"] if name not in _MUTABLE]
        + [_immutable(f"workers.{name}") for name in fixed_workers]
    )
    status = structural_schema(JobStatus) | {
        "description": "The job's progress and result.",
        "default": {"phase": "Pending", "revision": 0},
    }
    return _definition(
        "MapReduceJob",
        JOBS,
        "mrj",
        "A MapReduce job, run on worker pods beside its input's HDFS blocks.",
        {"spec": spec, "status": status},
        [
            ("Phase", "string", ".status.phase"),
            ("Maps", "string", ".status.maps.summary"),
            ("Reduces", "string", ".status.reduces.summary"),
            ("Locality", "string", ".status.locality.summary"),
            _AGE,
        ],
        wide=[
            ("Workers", "integer", ".status.workers.ready"),
            ("Message", "string", ".status.message"),
        ],
    )


def tracker_definition() -> Body:
    return _definition(
        "TaskTracker",
        TRACKERS,
        "tt",
        "One worker pod's assignments and reports. podreduce creates and deletes these itself.",
        {"spec": structural_schema(Orders), "status": structural_schema(Report)},
        [
            ("Slots", "integer", ".status.slots"),
            ("Free", "integer", ".status.freeSlots"),
            ("Heartbeat", "integer", ".status.heartbeat"),
            ("Retired", "boolean", ".spec.retired"),
            _AGE,
        ],
        wide=[("Attempts", "string", ".spec.attempts")],
    )


def _immutable(path: str) -> Body:
    """Checked from the top of the spec, so that adding or removing the field is a change too."""
    steps = list(accumulate(path.split("."), "{}.{}".format))
    is_set, was_set = (
        " && ".join(f"has({spec}.{step})" for step in steps) for spec in ("self", "oldSelf")
    )
    return {
        "rule": f"{is_set} ? {was_set} && self.{path} == oldSelf.{path} : !({was_set})",
        "message": f"{path} can't be changed: delete the job and apply it again",
    }


def _definition(
    kind: str,
    plural: str,
    short: str,
    description: str,
    properties: Body,
    columns: list[tuple[str, str, str]],
    wide: list[tuple[str, str, str]],
) -> Body:
    schema = {"type": "object", "description": description, "required": ["spec"]}
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": type_name, "jsonPath": path, "priority": priority}
            for priority, group in enumerate((columns, wide))
            for name, type_name, path in group
        ],
        "schema": {"openAPIV3Schema": schema | {"properties": properties}},
    }
    names = {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": [short]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }
