"""What the operator and a worker pod agree on, before the first orders."""

from podreduce.model.base import Model

GROUP = "podreduce.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
JOBS = "mapreducejobs"
TRACKERS = "tasktrackers"

SHUFFLE_PORT = 7337
GRACE_SECONDS = 20
"""A worker's time to finish its attempts and hand over, unless its template gives another."""
MAX_GRACE_SECONDS = 120
"""The longest notice that spot nodes get. Whoever preempts a worker may have to wait this long."""
SETTINGS_VARIABLE = "PODREDUCE_WORKER"


class PodSettings(Model):
    namespace: str
    name: str
    """Of both the pod and its TaskTracker."""
    job_name: str
    job_uid: str
    slots: int
    slot_memory: int
    slot_cpus: int = 1
