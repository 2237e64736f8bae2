"""A job, a cluster and a plan of faults."""

import random
from dataclasses import dataclass, field

FAULTS = (
    "delete_pod",
    "crash_node",
    "cut_node",
    "kill_operator",
    "api_outage",
    "suspend",
    "shrink_share",
    "lose_disk",
    "damage_staging",
    "upgrade",
    "evict",
    "evict",
    "shut_node_down",
    "lose_handover",
)


@dataclass
class Scenario:
    seed: int = 0
    rounds: list[tuple[int, int]] = field(default_factory=lambda: [(8, 2)])
    """Maps and reduces of each."""
    nodes: int = 3
    nodes_per_rack: int = 2
    workers: int = 3
    slots: int = 2
    replication: int = 1
    data_nodes: int | None = None
    """Only the first so many nodes hold data."""
    cordoned: tuple[str, ...] = ()
    room: int | None = None
    """The most pods that the cluster has room for, the operator's included."""
    storage: str | None = None
    """`folders` or `objects`: the job stages and commits a real output there."""
    partitioned: bool = False
    commit_kill_rate: float = 0
    """The chance that a worker dies at some step of a commit, an abort or a reset."""
    task_seconds: float = 2.0
    slow_workers: tuple[int, ...] = ()
    """These take ten times as long."""
    grace_seconds: float = 20
    store_seconds: float = 0.3
    """To write one handover, which holds the outputs that one version of the orders added."""
    full_until: dict[str, float] = field(default_factory=dict)
    """Nodes that have no room at first."""
    random_output: bool = False
    failure_rate: float = 0
    doomed: bool = False
    """The last round's first map fails every time."""
    unreliable_reports: bool = False
    cut_write_rate: float = 0
    """The chance that the operator dies at any one write."""
    faults: list[tuple[float, str]] = field(default_factory=list)
    spec: dict = field(default_factory=dict)
    at_scale: bool = False
    """Reducers don't fetch map by map, and invariants are checked only as rounds end."""


def random_scenario(seed):
    rng = random.Random(seed)
    rounds = [(rng.randint(0, 9), rng.randint(0, 4)) for _ in range(rng.choice((1, 1, 2, 3)))]
    return Scenario(
        seed=seed,
        rounds=rounds,
        nodes=rng.randint(1, 4),
        workers=rng.randint(1, 4),
        slots=rng.randint(1, 3),
        replication=rng.randint(0, 2),
        task_seconds=rng.choice((0.05, 0.5, 2.0)),
        slow_workers=(rng.randint(0, 3),) if rng.random() < 0.2 else (),
        random_output=rng.random() < 0.4,
        failure_rate=rng.choice((0, 0, 0.15)),
        doomed=rounds[-1][0] > 0 and rng.random() < 0.08,
        unreliable_reports=rng.random() < 0.6,
        cut_write_rate=rng.choice((0, 0.02, 0.06)),
        faults=[(rng.uniform(0.5, 10), rng.choice(FAULTS)) for _ in range(rng.randint(0, 4))],
        spec={"maxAttempts": 12, "speculation": rng.random() < 0.8, "maxLostWorkers": 30},
        room=rng.choice((None, None, 2, 3)),
        storage=rng.choice((None, "folders", "objects")),
        partitioned=rng.random() < 0.5,
        commit_kill_rate=rng.choice((0, 0.6)),
        grace_seconds=rng.choice((0.5, 2, 20)),
        store_seconds=rng.choice((0.05, 0.3, 1)),
        full_until={"node0": rng.choice((0, 0, 4))},
    )
