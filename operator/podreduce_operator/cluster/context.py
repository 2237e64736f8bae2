"""What all of an operator's jobs share."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.namespaces import ensure_shuffle_service, ensure_worker_account
from podreduce_operator.cluster.nodes import Nodes
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.monitor.metrics import Metrics

# A namespace that is deleted and made again loses its account, so the check is soon repeated.
ACCOUNT_CHECK_SECONDS = 5


@dataclass
class Context:
    api: Api
    settings: Settings
    nodes: Nodes
    metrics: Metrics
    on_demand_changed: Callable[[], None]
    looking_for_leftovers: asyncio.Lock = field(default_factory=asyncio.Lock)
    """A new operator may find thousands of finished jobs, which must not crowd out the rest."""
    _accounts_checked: dict[str, float] = field(default_factory=dict)

    async def prepare_namespace(self, namespace: str) -> None:
        now = time.monotonic()
        self._accounts_checked = {
            name: at
            for name, at in self._accounts_checked.items()
            if now - at < ACCOUNT_CHECK_SECONDS
        }
        if namespace not in self._accounts_checked:
            await ensure_worker_account(self.api, self.settings, namespace)
            await ensure_shuffle_service(self.api, namespace)
            self._accounts_checked[namespace] = now
