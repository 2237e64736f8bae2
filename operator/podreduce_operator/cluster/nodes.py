"""Keeps the map from datanodes to nodes, and from nodes to racks."""

import asyncio
import logging
import math
import time
from http import HTTPStatus

from podreduce.model.kube import NODES, PODS, ApiError
from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.scheduler.topology import Topology

FRESH_SECONDS = 10

log = logging.getLogger(__name__)


class Nodes:
    def __init__(self, api: Api, settings: Settings) -> None:
        self.topology = Topology()
        self._api = api
        self._settings = settings
        self._read_at = -math.inf
        self._reading = asyncio.Lock()

    async def refresh(self) -> None:
        """Called when a plan names datanodes. At other times nothing depends on the map."""
        async with self._reading:
            if time.monotonic() - self._read_at > FRESH_SECONDS:
                try:
                    await self._read()
                except ApiError as error:
                    if error.code != HTTPStatus.FORBIDDEN:
                        raise
                    log.error("Jobs will run without data locality: %s", error)
                self._read_at = time.monotonic()

    async def _read(self) -> None:
        known_as: dict[str, str] = {}
        racks: dict[str, str] = {}
        for namespace in self._settings.datanode_namespaces:
            for pod in await self._api.list(
                PODS.at(namespace), fieldSelector="status.phase=Running"
            ):
                for alias in (pod["metadata"]["name"], pod["status"].get("podIP", "")):
                    known_as[alias] = pod["spec"]["nodeName"]
        nodes = await self._api.list(NODES.at(None))
        for node in nodes:
            name = node["metadata"]["name"]
            addresses = (entry["address"] for entry in node["status"].get("addresses", ()))
            known_as |= dict.fromkeys((name.partition(".")[0], name, *addresses), name)
            if rack := node["metadata"].get("labels", {}).get(self._settings.rack_label):
                racks[name] = rack
        known_as.pop("", None)
        self.topology.nodes = known_as | self._settings.datanode_nodes
        self.topology.racks = racks
        self.topology.cordoned = frozenset(
            node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")
        )
