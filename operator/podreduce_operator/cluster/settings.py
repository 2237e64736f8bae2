"""What the administrator sets, through the Helm chart."""

from typing import Any

from pydantic import Field

from podreduce.model.base import Model
from podreduce.model.spec.workers import Reference, Resources

UI_PORT = 8080


class Settings(Model):
    namespaces: tuple[str, ...] = ()
    """Where jobs are watched for. Empty means everywhere."""
    lease_name: str = "podreduce"
    metrics_port: int = 9090
    ui_port: int = UI_PORT

    worker_image: str
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: tuple[Reference, ...] = ()
    worker_resources: Resources = Resources()
    worker_security_context: dict[str, Any] = Field(
        default={"runAsUser": 10001, "runAsGroup": 10001, "fsGroup": 10001}
    )
    worker_service_account: str = "podreduce-worker"
    allowed_service_accounts: tuple[str, ...] = ()
    worker_role: str = "podreduce-worker"
    worker_timeout_seconds: float = 15
    worker_budget: int = 100
    headroom: int = 1

    rack_label: str = "topology.kubernetes.io/zone"
    datanode_namespaces: tuple[str, ...] = ()
    datanode_nodes: dict[str, str] = Field(default={})
    """Node names by datanode address, for those that can't be matched otherwise."""
