"""What the operator and a worker pod agree on, before the first orders."""

from collections.abc import Mapping

from podreduce.model.base import Model

GROUP = "podreduce.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
JOBS = "mapreducejobs"
TRACKERS = "tasktrackers"

SHUFFLE_PORT = 7337
GRACE_SECONDS = 20
"""A worker's time to end. An operator that has preempted it waits no longer than this."""
SETTINGS_VARIABLE = "PODREDUCE_WORKER"

MIN_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 5


class PodSettings(Model):
    namespace: str
    name: str
    """Of both the pod and its TaskTracker."""
    job_name: str
    job_uid: str
    slots: int
    slot_memory: int


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a busy API server asks a client to wait, as far as heartbeats allow."""
    seconds = headers.get("Retry-After", "")
    return min(int(seconds), MAX_RETRY_SECONDS) if seconds.isdecimal() else MIN_RETRY_SECONDS
