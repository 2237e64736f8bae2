"""What a worker's pod mounts."""

from podreduce.model import mounts
from podreduce.model.kube import Body
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.workers import Scratch, Volume

DEFAULT_CLAIM_SIZE = "10Gi"


def volumes_and_mounts(spec: JobSpec, labels: dict[str, str]) -> tuple[list[Body], list[Body]]:
    volumes = [{"name": "scratch", **_scratch(spec.workers.scratch, labels)}]
    volume_mounts: list[Body] = [{"name": "scratch", "mountPath": str(mounts.SCRATCH)}]
    sources: list[Body] = []
    writable = {volume.claim_name for volume in spec.workers.volumes if not volume.read_only}
    for volume in (*_implied_volumes(spec), *spec.workers.volumes):
        # A pod that lists one claim twice never starts.
        if (source := _source(volume, volume.claim_name in writable)) not in sources:
            volumes.append({"name": f"volume-{len(sources)}", **source})
            sources.append(source)
        volume_mounts.append(
            {
                "name": f"volume-{sources.index(source)}",
                "mountPath": volume.mount_path,
                "subPath": volume.sub_path or "",
                "readOnly": volume.read_only,
            }
        )
    return volumes, volume_mounts


def _scratch(scratch: Scratch, labels: dict[str, str]) -> Body:
    if scratch.storage_class_name is None:
        return {"emptyDir": {"sizeLimit": scratch.size} if scratch.size else {}}
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": scratch.storage_class_name,
        "resources": {"requests": {"storage": scratch.size or DEFAULT_CLAIM_SIZE}},
    }
    # An ephemeral claim belongs to its pod, so Kubernetes removes it even with the operator down.
    return {"ephemeral": {"volumeClaimTemplate": {"metadata": {"labels": labels}, "spec": claim}}}


def _implied_volumes(spec: JobSpec) -> list[Volume]:
    names = dict.fromkeys(file.config_map for file in spec.files if file.config_map)
    volumes = [Volume(mount_path=str(mounts.CONFIG_MAPS / name), config_map=name) for name in names]
    if spec.hdfs.config_map:
        volumes.append(Volume(mount_path=str(mounts.HADOOP_CONF), config_map=spec.hdfs.config_map))
    if spec.hdfs.kerberos_secret:
        volumes.append(Volume(mount_path=str(mounts.KERBEROS), secret=spec.hdfs.kerberos_secret))
    return volumes


def _source(volume: Volume, is_writable: bool) -> Body:
    if volume.claim_name:
        # Unless the claim itself is read-only, the kubelet gives its files to the pod's fsGroup.
        claim = {"claimName": volume.claim_name, "readOnly": not is_writable}
        return {"persistentVolumeClaim": claim}
    if volume.config_map:
        return {"configMap": {"name": volume.config_map}}
    return {"secret": {"secretName": volume.secret}}
