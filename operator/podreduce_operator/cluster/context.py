"""What all of an operator's jobs share."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from podreduce.model.kube import LIMIT_RANGES, QUOTAS
from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.namespaces import ensure_shuffle_service, ensure_worker_account
from podreduce_operator.cluster.nodes import Nodes
from podreduce_operator.cluster.resources import NamespaceRules
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.monitor.metrics import Metrics

# A namespace that is deleted and made again loses its account, so the check is soon repeated.
PREPARED_SECONDS = 5


@dataclass
class Context:
    api: Api
    settings: Settings
    nodes: Nodes
    metrics: Metrics
    on_demand_changed: Callable[[], None]
    looking_for_leftovers: asyncio.Lock = field(default_factory=asyncio.Lock)
    """A new operator may find thousands of finished jobs, which must not crowd out the rest."""
    _prepared: dict[str, tuple[float, asyncio.Task[NamespaceRules]]] = field(default_factory=dict)

    async def prepare_namespace(self, namespace: str) -> NamespaceRules:
        """The result is cached briefly, for pods that are created together."""
        now = time.monotonic()
        self._prepared = {
            name: (at, task)
            for name, (at, task) in self._prepared.items()
            if now - at < PREPARED_SECONDS and not (task.done() and task.exception())
        }
        if namespace not in self._prepared:
            self._prepared[namespace] = now, asyncio.create_task(self._prepare(namespace))
        return await asyncio.shield(self._prepared[namespace][1])

    async def _prepare(self, namespace: str) -> NamespaceRules:
        limit_ranges, quotas, *_ = await asyncio.gather(
            self.api.list(LIMIT_RANGES.at(namespace)),
            self.api.list(QUOTAS.at(namespace)),
            ensure_worker_account(self.api, self.settings, namespace),
            ensure_shuffle_service(self.api, namespace),
        )
        return NamespaceRules(limit_ranges, quotas)
