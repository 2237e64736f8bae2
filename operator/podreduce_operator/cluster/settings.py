"""What the administrator sets, through the Helm chart."""

from typing import Any, Self

from pydantic import Field, model_validator

from podreduce.model.base import Model
from podreduce.model.spec.workers import Reference, Resources
from podreduce_operator.cluster.template import ANY, Permitted, template_refusal


class Settings(Model):
    namespaces: tuple[str, ...] = ()
    """Where jobs are watched for. Empty means everywhere."""
    lease_name: str = "podreduce"
    metrics_port: int = 9090

    worker_image: str
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: tuple[Reference, ...] = ()
    worker_resources: Resources = Resources()
    worker_security_context: dict[str, Any] = Field(
        default={"runAsUser": 10001, "runAsGroup": 10001, "fsGroup": 10001}
    )
    worker_service_account: str = "podreduce-worker"
    allowed_service_accounts: tuple[str, ...] = ()
    worker_template: dict[str, Any] = Field(default={})
    allowed_priority_classes: tuple[str, ...] = ()
    allowed_token_audiences: tuple[str, ...] = ()
    worker_role: str = "podreduce-worker"
    worker_timeout_seconds: float = 15
    worker_budget: int = 100
    headroom: int = 1

    rack_label: str = "topology.kubernetes.io/zone"
    datanode_namespaces: tuple[str, ...] = ()
    datanode_nodes: dict[str, str] = Field(default={})
    """Node names by datanode address, for those that can't be matched otherwise."""

    @property
    def permitted(self) -> Permitted:
        """For a job. It may always name what the chart's template gives it anyway."""
        given = self.worker_template.get("spec", {})
        priority = [given["priorityClassName"]] if "priorityClassName" in given else []
        return Permitted(
            service_accounts=(self.worker_service_account, *self.allowed_service_accounts),
            priority_classes=(*priority, *self.allowed_priority_classes),
            # The administrator's may be a sandbox, which a job must not be able to leave.
            runtime_classes=(given["runtimeClassName"],) if "runtimeClassName" in given else ANY,
            token_audiences=self.allowed_token_audiences,
        )

    @model_validator(mode="after")
    def _check_template(self) -> Self:
        accounts = (self.worker_service_account, *self.allowed_service_accounts)
        if why := template_refusal(self.worker_template, Permitted(accounts), "workers.template"):
            raise ValueError(why)
        return self
