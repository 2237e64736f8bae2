"""What the operator and a worker pod agree on, before the first orders."""

import base64
import zlib
from typing import Self

from podreduce.model.base import Model
from podreduce.model.orders import Briefing
from podreduce.model.spec.job import JobSpec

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
MILLICPUS_VARIABLE = "PODREDUCE_MILLICPUS"
MEMORY_VARIABLE = "PODREDUCE_MEMORY"
"""The kubelet sets these two to what the container really got, or to 0."""
CLEANUP_SECONDS = 600
SUBMITTED_FOLDER = "_podreduce-files-"
"""Starts the name of a folder in which `submit` has staged a job's files."""
_ARGUMENT_BYTES = 100_000


class PodSettings(Model):
    namespace: str
    name: str
    """Of both the pod and its TaskTracker."""
    job_name: str
    job_uid: str


class Cleanup(Model):
    """The task of a pod that removes the files of a job which had no worker to do so."""

    spec: JobSpec
    briefing: Briefing

    def to_arguments(self) -> list[str]:
        """The job may be gone, so its spec travels in the pod's, in pieces that Linux accepts."""
        text = base64.b64encode(zlib.compress(self.model_dump_json(exclude_defaults=True).encode()))
        pieces = range(0, len(text), _ARGUMENT_BYTES)
        return [text[start : start + _ARGUMENT_BYTES].decode() for start in pieces]

    @classmethod
    def from_arguments(cls, arguments: list[str]) -> Self:
        return cls.model_validate_json(zlib.decompress(base64.b64decode("".join(arguments))))
