"""What a worker's pod requests, and how that is fitted to its namespace's rules."""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from kubernetes.utils import parse_quantity

from podreduce.model.kube import Body
from podreduce.model.quantity import GIB, MIB
from podreduce.model.slots import TRACKER_MEMORY, SlotSize, size_slots
from podreduce.model.spec.workers import Resources, WorkersSpec

DEFAULT_SLOT_MEMORY = 448 * MIB
_DISK = "ephemeral-storage"


class NamespaceRules(NamedTuple):
    limit_ranges: Iterable[Body] = ()
    quotas: Iterable[Body] = ()

    def fit(self, resources: Resources, own: Resources | None) -> Body:
        """Moves defaults into the allowed range, and adds the limits that the namespace needs.

        The job's `own` amounts stay as they are, to be refused by name if they aren't allowed.
        """
        named = own.requests.keys() | own.limits.keys() if own else set()
        requests, limits = dict(resources.requests), dict(resources.limits)
        for amounts in (requests, limits):
            for name in amounts.keys() - named:
                raised = max([amounts[name], *self._bounds("min", name)], key=parse_quantity)
                amounts[name] = min([raised, *self._bounds("max", name)], key=parse_quantity)
        for name in requests.keys() - limits.keys():
            # Left alone, the pod would get the default limit even if that is below its request.
            defaults = self._bounds("default", name)
            if self._bounds("maxLimitRequestRatio", name):
                limits[name] = requests[name]
            elif defaults or self._bounds("max", name) or self._quota_needs_limit(name):
                limits[name] = max([requests[name], *defaults], key=parse_quantity)
        return {"requests": requests, "limits": limits}

    def _bounds(self, kind: str, name: str) -> list[str]:
        return [
            item[kind][name]
            for limit_range in self.limit_ranges
            for item in limit_range["spec"]["limits"]
            if name in item.get(kind, {})
        ]

    def _quota_needs_limit(self, name: str) -> bool:
        counted = (key for quota in self.quotas for key in quota["spec"].get("hard", ()))
        return name != _DISK and f"limits.{name}" in counted


def worker_resources(workers: WorkersSpec, defaults: Resources) -> Resources:
    """What the job names, and otherwise the defaults, with memory enough for its slots."""
    own = workers.resources or Resources()
    named = own.requests.keys() | own.limits.keys()
    requests = dict(defaults.requests)
    if workers.scratch.storage_class_name:
        requests.pop(_DISK, None)
    elif workers.scratch.size:
        requests[_DISK] = workers.scratch.size
    slots = workers.slots or workers.gpus or 1
    needed = slots * (workers.slot_memory or DEFAULT_SLOT_MEMORY) + TRACKER_MEMORY

    def fill(given: dict[str, str], default: dict[str, str]) -> dict[str, str]:
        if "memory" in default and parse_quantity(default["memory"]) < needed:
            default = default | {"memory": f"{-(-needed // MIB)}Mi"}
        return {name: amount for name, amount in default.items() if name not in named} | given

    return Resources(
        requests=fill(own.requests, requests), limits=fill(own.limits, defaults.limits)
    )


def worker_size(workers: WorkersSpec, defaults: Resources) -> SlotSize:
    """As expected, until a worker says what it really got."""
    resources = worker_resources(workers, defaults)

    def amount(name: str, otherwise: int) -> Decimal:
        given = resources.limits.get(name) or resources.requests.get(name) or otherwise
        return Decimal(parse_quantity(given))

    return size_slots(
        cpus=float(amount("cpu", 1)),
        memory=int(amount("memory", GIB)),
        slots=workers.slots or workers.gpus,
        slot_memory=workers.slot_memory,
    )
