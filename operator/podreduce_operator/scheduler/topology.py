"""Which node a datanode is on, and which rack a node is in."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from podreduce.model.reports import Datanode


@dataclass
class Topology:
    """A driver may update it at any time; splits keep the places that they were given."""

    nodes: Mapping[str, str] = field(default_factory=dict)
    """Node names, by every name and address under which a datanode on them may register."""
    racks: Mapping[str, str] = field(default_factory=dict)
    """Racks, by node name."""
    cordoned: frozenset[str] = frozenset()

    def node_of(self, datanode: Datanode) -> str | None:
        short_name = datanode.host.partition(".")[0]  # Of an IP address, it names nothing.
        names = (datanode.address, datanode.host, "" if short_name.isdecimal() else short_name)
        return next((self.nodes[name] for name in names if name in self.nodes), None)

    def rack_of(self, datanode: Datanode) -> str | None:
        """Its node's rack. For a datanode outside the cluster, the one that HDFS names."""
        node = self.node_of(datanode)
        return self.racks.get(node) if node else datanode.rack.strip("/") or None
