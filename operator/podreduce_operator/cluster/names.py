"""How a job's objects are named and labelled, and so found again."""

import re
from typing import NamedTuple, Self

from podreduce.model.kube import Body, Resource
from podreduce.model.pod import API_VERSION

JOB_UID = "podreduce.io/job-uid"
JOB_NAME = "podreduce.io/job"
WORKER_NUMBER = "podreduce.io/worker"
WORKER_LABELS = {"app.kubernetes.io/name": "podreduce", "app.kubernetes.io/component": "worker"}
CONTAINER = "worker"
WRONG_VERSION_EXIT = 78
"""The container's exit code when its image has another protocol version than the operator."""


class JobRef(NamedTuple):
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, job: Body) -> Self:
        metadata = job["metadata"]
        return cls(metadata["namespace"], metadata["name"], metadata["uid"])

    @property
    def selector(self) -> str:
        return f"{JOB_UID}={self.uid}"

    @property
    def reference(self) -> Body:
        return {
            "apiVersion": API_VERSION,
            "kind": "MapReduceJob",
            "name": self.name,
            "uid": self.uid,
        }

    def worker_name(self, number: int | str) -> str:
        """Short enough for a host name. The UID keeps apart jobs with similar names."""
        stem = re.sub("[^a-z0-9]+", "-", self.name[:40]).strip("-")
        return f"{stem}-{self.uid[:8]}-{number}"

    def path(self, resource: Resource, number: int) -> str:
        """Of a worker's pod or TaskTracker."""
        return resource.at(self.namespace, self.worker_name(number))

    def labels(self, number: int) -> dict[str, str]:
        return WORKER_LABELS | {
            JOB_UID: self.uid,
            JOB_NAME: self.name[:63].rstrip("-."),
            WORKER_NUMBER: str(number),
        }

    def worker_number(self, body: Body) -> int | None:
        """None for an object that has this job's labels but isn't one of its workers."""
        metadata = body["metadata"]
        number = metadata.get("labels", {}).get(WORKER_NUMBER, "")
        is_ours = number.isdecimal() and metadata["name"] == self.worker_name(int(number))
        return int(number) if is_ours and metadata["namespace"] == self.namespace else None


def worker_container(pod: Body) -> Body:
    """By name, since a webhook may have put a sidecar first."""
    containers: list[Body] = pod["spec"]["containers"]
    return next(container for container in containers if container["name"] == CONTAINER)
