"""Takes a job's files from this machine to the cluster.

A few small files go inside the manifest, larger ones in a ConfigMap, and the rest through storage.
"""

import base64
import hashlib
import io
import json
import secrets
import zipfile
from pathlib import Path, PurePosixPath

from podreduce.model.kube import CONFIG_MAPS, Body
from podreduce.model.quantity import KIB, MIB, describe_bytes
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.shipping import PICKLED_JOB, FileSpec
from podreduce.model.spec.workers import Volume
from podreduce.storage.submitted import remove_submitted
from podreduce.storage.urls import parent_of
from podreduce_operator.client.errors import InvalidJobError
from podreduce_operator.client.following import Notify
from podreduce_operator.client.kube import Cluster
from podreduce_operator.cluster.names import JobRef
from podreduce_operator.local.files import (
    LocalFile,
    StagedFiles,
    is_plain,
    local_files,
    workers_storage,
)

MOUNT = "/etc/podreduce/submitted"

# Every write of the job's status stores its spec again.
MAX_INLINE_BYTES = 32 * KIB
MAX_INLINE_FILES = 32
MAX_CONFIG_MAP_BYTES = 1_000_000
MAX_BYTES_WORTH_ZIPPING = 16 * MIB


class Shipment:
    """Files that travel inside the manifest, so that there is nothing else to do."""

    has_parcel = False
    """Whether some files are sent separately from the manifest."""

    def __init__(self, spec: JobSpec, entries: list[FileSpec], digest: str) -> None:
        self.spec = spec.model_copy(update={"files": (*spec.files, *entries)})
        """As the cluster must see it."""
        self.digest = digest
        """Of the files' names and contents. Empty if there are none."""

    def send(self, cluster: Cluster, notify: Notify) -> None:
        """Before the job is created."""

    def hand_over(self, cluster: Cluster, job: Body) -> None:
        """After the job was created."""

    def tidy_up(self, job: Body) -> None:
        """The job has ended, perhaps with no worker to do this."""


class _InConfigMap(Shipment):
    has_parcel = True

    def __init__(self, spec: JobSpec, archives: list[tuple[str, bytes]], digest: str) -> None:
        self._name = f"podreduce-files-{secrets.token_hex(5)}"
        self._contents = [content for _, content in archives]
        volumes = (*spec.workers.volumes, Volume(mount_path=MOUNT, config_map=self._name))
        workers = spec.workers.model_copy(update={"volumes": volumes})
        entries = [
            FileSpec(path=f"{MOUNT}/{key}", name=name, unpack=True)
            for key, (name, _) in enumerate(archives)
        ]
        super().__init__(spec.model_copy(update={"workers": workers}), entries, digest)

    def send(self, cluster: Cluster, notify: Notify) -> None:
        data = {str(key): _base64(content) for key, content in enumerate(self._contents)}
        config_map = {"metadata": {"name": self._name}, "immutable": True, "binaryData": data}
        cluster.request("POST", CONFIG_MAPS.at(cluster.namespace), config_map)

    def hand_over(self, cluster: Cluster, job: Body) -> None:
        owned = [
            {"op": "add", "path": "/metadata/ownerReferences", "value": [JobRef.of(job).reference]}
        ]
        cluster.request("PATCH", CONFIG_MAPS.at(cluster.namespace, self._name), owned)


class _InStorage(Shipment):
    has_parcel = True

    def __init__(self, spec: JobSpec, staged: StagedFiles, digest: str) -> None:
        self._staged = staged
        super().__init__(spec, staged.entries, digest)

    def send(self, cluster: Cluster, notify: Notify) -> None:
        notify(f"Staging the job's files in {self._staged.folder}")
        try:
            self._staged.upload()
        except BaseException:
            self._staged.abandon()
            raise

    def hand_over(self, cluster: Cluster, job: Body) -> None:
        self._staged.give_to(JobRef.of(job).uid)

    def tidy_up(self, job: Body) -> None:
        """The job may be an earlier try's, with a folder of its own."""
        spec = JobSpec.model_validate(job["spec"])
        remove_submitted(workers_storage(spec), spec.files, JobRef.of(job).uid)


def prepare_shipment(spec: JobSpec, staging: str | None = None) -> Shipment:
    """Reads the files and chooses how to send them. Nothing is sent yet."""
    entries = [entry for entry in spec.files if _is_on_this_machine(entry, spec)]
    files = [file for entry in entries for file in local_files(entry)]
    digest, size = _digest(files), sum(file.path.stat().st_size for file in files)
    spec = spec.model_copy(update={"files": tuple(f for f in spec.files if f not in entries)})
    # A pickle holds whatever the functions captured, and other jobs' workers can read a spec.
    has_pickle = any(file.name == PICKLED_JOB for file in files)
    if size <= MAX_INLINE_BYTES and len(files) <= MAX_INLINE_FILES and not has_pickle:
        return Shipment(spec, [_inline(file) for file in files], digest)
    if size <= MAX_BYTES_WORTH_ZIPPING:
        archives = _archives(files)
        if sum(len(content) for _, content in archives) <= MAX_CONFIG_MAP_BYTES:
            return _InConfigMap(spec, archives, digest)
    staging = staging or next((parent_of(output.path) for output in spec.all_outputs), None)
    if not staging or is_plain(staging):
        raise InvalidJobError(
            f"the job's files ({describe_bytes(size)}) are too large for a ConfigMap: "
            "name a folder in HDFS or S3 for them with --staging"
        )
    return _InStorage(spec, StagedFiles(spec, entries, staging), digest)


def _is_on_this_machine(entry: FileSpec, spec: JobSpec) -> bool:
    """Any other plain path is taken to be on one of the pod's volumes, or in its image."""
    if entry.path is None or not is_plain(entry.path):
        return False
    path = Path(entry.path.removeprefix("file://")).expanduser()
    on_a_volume = any(
        PurePosixPath(path).is_relative_to(v.mount_path) for v in spec.workers.volumes
    )
    return not path.is_absolute() or (path.exists() and not on_a_volume)


def _digest(files: list[LocalFile]) -> str:
    described = []
    for file in files:
        with file.path.open("rb") as content:
            described.append([*file[1:], hashlib.file_digest(content, "sha256").hexdigest()])
    return hashlib.sha256(json.dumps(described).encode()).hexdigest() if files else ""


def _inline(file: LocalFile) -> FileSpec:
    content = file.path.read_bytes()
    try:
        return FileSpec(name=file.name, text=content.decode(), unpack=file.unpack)
    except UnicodeDecodeError:
        return FileSpec(name=file.name, base64=_base64(content), unpack=file.unpack)


def _archives(files: list[LocalFile]) -> list[tuple[str, bytes]]:
    """The job's own archives, and one of all other files that unpacks into the working folder."""
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED) as members:
        for file in files:
            if not file.unpack:
                members.writestr(file.name, file.path.read_bytes())
    archives = [(file.name, file.path.read_bytes()) for file in files if file.unpack]
    return [(".", bundle.getvalue()), *archives]


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
