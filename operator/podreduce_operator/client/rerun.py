"""Makes a job that failed on the cluster into one that this machine can run."""

import base64
from pathlib import Path, PurePosixPath

from podreduce.model.kube import CONFIG_MAPS, Body
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.shipping import FileSpec
from podreduce.model.status import FailedTask
from podreduce_operator.client.errors import ClientError
from podreduce_operator.client.kube import Cluster
from podreduce_operator.local.files import workers_hdfs
from podreduce_operator.monitor.view import JobView


def failed_task(view: JobView) -> FailedTask:
    failure = view.status.failure
    if failure is None:
        raise ClientError(f"{view.name} is {view.status.phase}, so it has no failed task")
    if failure.task is None:
        raise ClientError(f"{view.name} did not fail in a map or reduce task: {failure.message}")
    return failure.task


def local_spec(cluster: Cluster, job: Body, folder: Path) -> JobSpec:
    """The files that the pods got from ConfigMaps are fetched into `folder`."""
    spec = JobSpec.model_validate(job["spec"])
    mounted = {v.mount_path: v.config_map for v in spec.workers.volumes if v.config_map}

    def fetched(file: FileSpec) -> list[FileSpec]:
        if file.config_map:
            return [
                FileSpec(path=str(key), name=str(PurePosixPath(file.name or "", key.name)))
                for key in sorted(_fetch(cluster, file.config_map, folder).iterdir())
            ]
        path = PurePosixPath(file.path or "")
        if config_map := mounted.get(str(path.parent)):
            local = _fetch(cluster, config_map, folder) / path.name
            return [file.model_copy(update={"path": str(local)})]
        return [file]

    files = tuple(own for file in spec.files for own in fetched(file))
    return spec.model_copy(update={"files": files, "hdfs": workers_hdfs(spec), "max_attempts": 1})


def _fetch(cluster: Cluster, name: str, folder: Path) -> Path:
    own = folder / name
    if not own.exists():
        config_map = cluster.request("GET", CONFIG_MAPS.at(cluster.namespace, name))
        own.mkdir()
        for key, text in config_map.get("data", {}).items():
            (own / key).write_text(text, encoding="utf-8")
        for key, content in config_map.get("binaryData", {}).items():
            (own / key).write_bytes(base64.b64decode(content))
    return own
