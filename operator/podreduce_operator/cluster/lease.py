"""One operator leads, and the others stand by.

The Lease only keeps two leaders from getting in each other's way. Safety comes from every write
being conditional, so a leader needn't step down during an API server outage.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime

from podreduce.model.kube import LEASES, ApiError, Body
from podreduce_operator.cluster.api import Api

LEASE_SECONDS = 10
RENEW_SECONDS = 2

log = logging.getLogger(__name__)


class Lease:
    def __init__(self, api: Api, namespace: str, name: str, identity: str) -> None:
        self._api = api
        self._namespace = namespace
        self._name = name
        self._path = LEASES.at(namespace, name)
        self._identity = identity

    async def acquire(self) -> None:
        """Waits until the Lease is free, or has not been renewed for its duration by our clock."""
        version, changed_at = None, time.monotonic()
        while True:
            try:
                lease = await self._api.get(self._path)
                if lease and lease["metadata"]["resourceVersion"] != version:
                    version, changed_at = lease["metadata"]["resourceVersion"], time.monotonic()
                if not self._is_anothers(lease) or time.monotonic() - changed_at > LEASE_SECONDS:
                    await self._write(lease, self._identity)
                    return
            except ApiError as error:
                log.warning("Could not take the Lease: %s", error)
                changed_at = time.monotonic()
            await asyncio.sleep(RENEW_SECONDS / 2)

    async def keep(self, on_api_trouble: Callable[[], None]) -> None:
        """Returns when another operator has taken over."""
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            try:
                lease = await self._api.get(self._path)
                if self._is_anothers(lease):
                    return
                await self._write(lease, self._identity)
            except ApiError as error:
                log.warning("Could not renew the Lease: %s", error)
                on_api_trouble()

    async def release(self) -> None:
        with contextlib.suppress(ApiError):
            lease = await self._api.get(self._path)
            if not self._is_anothers(lease):
                await self._write(lease, "")

    def _is_anothers(self, lease: Body | None) -> bool:
        holder = lease["spec"].get("holderIdentity") if lease else None
        return bool(holder) and holder != self._identity

    async def _write(self, lease: Body | None, holder: str) -> None:
        spec = {
            "holderIdentity": holder,
            "leaseDurationSeconds": LEASE_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        if lease:
            await self._api.replace(self._path, lease | {"spec": spec})
        else:
            body = {"metadata": {"name": self._name}, "spec": spec}
            await self._api.create(LEASES.at(self._namespace), body)
