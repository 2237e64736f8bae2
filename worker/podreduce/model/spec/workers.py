"""`spec.workers`: the pods. The operator checks it, so that a job can't gain privileges."""

from typing import Any, Literal

from pydantic import Field

from podreduce.model.base import Model, Name, Rule, Text, exactly_one_of
from podreduce.model.quantity import Quantity, Size, parse_quantity

MAX_SLOTS = 256

GPU_RESOURCES = ("nvidia.com/gpu", "amd.com/gpu")
GPU_VARIABLE = "CUDA_VISIBLE_DEVICES"
"""AMD's runtime reads it too."""


class Resources(Model):
    requests: dict[str, Quantity] = Field(default={}, max_length=16)
    """As on a container."""
    limits: dict[str, Quantity] = Field(default={}, max_length=16)
    """As on a container."""


class Scratch(Model):
    storage_class_name: Name | None = None
    """Gives each pod a claim from this class, in place of an emptyDir."""
    size: Quantity | None = None
    """The claim's size (10Gi unless set), or the emptyDir's limit."""


class Volume(Model):
    mount_path: str = Field(max_length=1024, pattern=r"^/[^:]+$")
    """Where it appears in the pod."""
    claim_name: Name | None = None
    """A PersistentVolumeClaim. Every worker must be able to mount it."""
    config_map: Name | None = None
    """A ConfigMap."""
    secret: Name | None = None
    """A Secret."""
    sub_path: Text | None = None
    """A path inside the volume to mount, in place of its root."""
    read_only: bool = False
    """Mount it read-only."""

    rules = (exactly_one_of("claim_name", "config_map", "secret"),)


class KeySelector(Model):
    name: Name
    """The object's name."""
    key: Name
    """The key in it."""


class EnvSource(Model):
    secret_key_ref: KeySelector | None = None
    """A key of a Secret."""
    config_map_key_ref: KeySelector | None = None
    """A key of a ConfigMap."""

    rules = (exactly_one_of("secret_key_ref", "config_map_key_ref"),)


class EnvVar(Model):
    name: Name
    """The variable's name."""
    value: Text | None = None
    """Its value, taken literally."""
    value_from: EnvSource | None = None
    """Where its value comes from. A local run takes it from its own environment."""

    rules = (
        exactly_one_of("value", "value_from"),
        Rule(
            "names that start with PODREDUCE_ are reserved",
            "!self.name.startsWith('PODREDUCE_')",
            lambda variable: not variable.name.startswith("PODREDUCE_"),
        ),
    )


class Toleration(Model):
    key: Name | None = None
    """The taint's key."""
    operator: Literal["Equal", "Exists"] | None = None
    """How the value is compared."""
    value: Text | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect."""
    toleration_seconds: int | None = None
    """How long a NoExecute taint is tolerated."""


class Reference(Model):
    name: Name
    """The Secret's name."""


class WorkersSpec(Model):
    max: int = Field(default=10, ge=1, le=10_000)
    """The maximum number of pods. It can be changed while the job runs."""
    slots: int | None = Field(default=None, ge=1, le=MAX_SLOTS)
    """How many tasks each pod runs at once. By default one for each GPU, or else for each CPU, as
    far as memory allows. The slots share the pod's GPUs and CPUs evenly."""
    slot_memory: Size | None = None
    """Each slot's memory budget. By default an even share of the pod's memory."""
    resources: Resources | None = None
    """The container's resources, replacing the chart's defaults."""
    image: Text | None = None
    """An image with podreduce installed. By default the operator's own."""
    image_pull_secrets: tuple[Reference, ...] = Field(default=(), max_length=16)
    """As on a pod."""
    scratch: Scratch = Scratch()
    """The volume for spills and map outputs. It is deleted with the pod."""
    volumes: tuple[Volume, ...] = Field(default=(), max_length=32)
    """Claims, ConfigMaps and Secrets to mount."""
    env: tuple[EnvVar, ...] = Field(default=(), max_length=128)
    """Environment variables for the job's code."""
    labels: dict[str, Text] = Field(default={}, max_length=64)
    """Labels for the pods."""
    annotations: dict[str, Text] = Field(default={}, max_length=64)
    """Annotations for the pods."""
    node_selector: dict[str, Text] = Field(default={}, max_length=64)
    """As on a pod."""
    tolerations: tuple[Toleration, ...] = Field(default=(), max_length=32)
    """As on a pod."""
    service_account_name: Name | None = None
    """One of the service accounts that the administrator allows for workers."""
    template: dict[str, Any] = Field(default={})
    """A pod template, for affinity, spread, a priority or runtime class, host aliases, init
    containers, sidecars and more volumes. A field that isn't allowed fails the job."""

    @property
    def gpus(self) -> int:
        """How many each pod asks for."""
        amounts = self.resources.requests | self.resources.limits if self.resources else {}
        return sum(int(parse_quantity(amounts[name])) for name in GPU_RESOURCES if name in amounts)
