"""The clock, the API server, the nodes and the faults."""

import heapq
import itertools
import random
from collections import Counter

from podreduce.model.attempts import Kind
from podreduce.model.quantity import MIB
from podreduce.model.reports import SPLITS_PER_PAGE, Datanode, Outcome, RoundShape, SplitPage
from podreduce.model.spec.job import JobSpec
from podreduce_operator.scheduler import events
from podreduce_operator.scheduler.checkpoint import Checkpoint
from podreduce_operator.scheduler.summary import summarise
from podreduce_operator.scheduler.topology import Topology
from podreduce_operator.scheduler.upgrade import restart_checkpoint
from tests.simulator.audit import Audit
from tests.simulator.driver import SimulatedOperator
from tests.simulator.output import SimulatedOutput
from tests.simulator.worker import SimulatedWorker

LATENCY = 0.005
POD_START_SECONDS = 1.0
UPGRADE_SECONDS = 10
SPLIT_BYTES = 128 * MIB
TIME_LIMIT = 20_000


class World:
    def __init__(self, scenario, folder=None):
        self.scenario = scenario
        self.rng = random.Random(scenario.seed)
        self.now = 0.0
        self.audit = Audit(scenario)
        self.version = 1
        self.output = SimulatedOutput(scenario, folder) if scenario.storage else None
        paths = {"inputs": [{"path": "in"}], "output": {"path": "out"}}
        workers = {"workers": {"max": scenario.workers}}
        self.spec = JobSpec.model_validate(paths | workers | scenario.spec)
        self.share = scenario.workers
        nodes = [f"node{index}" for index in range(scenario.nodes)]
        self.topology = Topology(
            nodes={node: node for node in nodes},
            racks={node: f"rack{i // scenario.nodes_per_rack}" for i, node in enumerate(nodes)},
            cordoned=frozenset(scenario.cordoned),
        )

        self.checkpoint, self.revision = Checkpoint(), 0
        self.orders, self.reports = {}, {}
        self.workers, self.at_address = {}, {}
        self.pod_news = {}
        """What the status of each ending or ended pod says."""
        self.handovers = {}
        self.pending_pods = {}
        self.notices = []
        self.events = self.scheduler_seconds = 0
        self._api_down_until = 0
        self._pods_on = Counter()
        self._replicas = {}
        self._agenda, self._order = [], itertools.count()
        self.operator = None

    def run(self):
        """Returns the job's final status."""
        self.after(0, self._start_operator)
        if self.scenario.room:
            self.after(0, self._schedule_pending_pods)
        for seconds, fault in self.scenario.faults:
            self.after(seconds, getattr(self, fault))
        while self.checkpoint.ended_at is None:
            self.now, _, action, arguments = heapq.heappop(self._agenda)
            assert self.now < TIME_LIMIT, "the job never ended"
            action(*arguments)
        return summarise(SimulatedOperator(self).scheduler)

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), action, arguments))

    def tell(self, event):
        if self.operator:
            self.operator.handle(event)

    # The API server. Writes are conditional, as the real ones are.

    @property
    def api_is_up(self):
        return self.now >= self._api_down_until

    def write_checkpoint(self, revision, checkpoint):
        if revision != self.revision:
            return False
        self.audit.checkpoint_written(self.checkpoint, checkpoint)
        self.checkpoint, self.revision = checkpoint, revision + 1
        return True

    def write_orders(self, number, serial, orders):
        old = self.orders.get(number)
        if serial != (old and old.serial):
            return False
        self.orders[number] = orders
        self.audit.orders_written(number, old, orders, self.orders, self.checkpoint)
        if number in self.workers:
            self.after(LATENCY, self.workers[number].obey, orders)
        return True

    def write_report(self, number, report):
        self.reports[number] = report
        delays = [LATENCY]
        if self.scenario.unreliable_reports:
            delays = self.rng.choice((delays, delays, [], [self.rng.uniform(0, 6)], [LATENCY, 3]))
        for delay in delays:
            self.after(delay, self._deliver, self.version, events.WorkerReported(number, report))

    def _deliver(self, version, event):
        if version == self.version:  # An upgrade deletes the objects that held the reports.
            self.tell(event)

    # The nodes, and the data on them.

    def start_pod(self, number):
        if number in self.workers or self.orders[number].retired:
            return
        if self._is_full():
            self.pending_pods[number] = None
            self.after(0, self.tell, events.WorkerStuck(number, "no node can take its pod"))
            return
        self.pending_pods.pop(number, None)
        wanted, racks = self.orders[number].preferred_node, self.topology.racks
        node = wanted
        full = [node for node, until in self.scenario.full_until.items() if self.now < until]
        closed = {*self.scenario.cordoned, *full}
        if wanted is None or wanted in closed:
            nodes = [node for node in reversed(racks) if node not in closed] or racks
            node = min(nodes, key=lambda n: (racks[n] != racks.get(wanted), self._pods_on[n]))
        self._pods_on[node] += 1
        worker = self.workers[number] = SimulatedWorker(self, number, node)
        self.at_address[worker.address] = worker
        self.after(0, self.tell, events.WorkerPlaced(number, node))
        self.after(POD_START_SECONDS, worker.beat)

    def _is_full(self):
        """A pod on a dead node is taken to hold no room, as if the node had been replaced."""
        pods = bool(self.operator) + sum(worker.connected for worker in self.workers.values())
        return bool(self.scenario.room) and pods >= self.scenario.room

    def _schedule_pending_pods(self):
        for number in list(self.pending_pods):
            if not self._is_full():
                self.start_pod(number)
        self.after(0.5, self._schedule_pending_pods)

    def stop_pod(self, number):
        self.pending_pods.pop(number, None)
        worker = self.workers.get(number)
        if worker and worker.connected:
            worker.alive = False

    def replicas(self, round_number):
        if round_number not in self._replicas:
            scenario = self.scenario
            holders = range(scenario.data_nodes or scenario.nodes)
            count = min(scenario.replication, len(holders))
            maps = range(scenario.rounds[round_number][0])
            self._replicas[round_number] = [self.rng.sample(holders, count) for _ in maps]
        return self._replicas[round_number]

    def plan(self, attempt):
        maps, reduces = self.scenario.rounds[attempt.round]
        first = attempt.task * SPLITS_PER_PAGE
        splits = self.replicas(attempt.round)[first : first + SPLITS_PER_PAGE]
        page = SplitPage(
            datanodes=[Datanode(address=node) for node in self.topology.nodes],
            splits=" ".join(":".join(map(str, (SPLIT_BYTES, *replicas))) for replicas in splits),
        )
        shape = RoundShape(
            step=attempt.round,
            maps=maps,
            reduces=reduces,
            input_bytes=maps * SPLIT_BYTES,
            last=attempt.round == len(self.scenario.rounds) - 1,
        )
        return Outcome(page=page, shape=shape if attempt.kind is Kind.PLAN else None)

    # The faults.

    def _victim(self):
        live = [worker for worker in self.workers.values() if worker.alive]
        victim = self.rng.choice(live) if live else SimulatedWorker(self, -1, "")
        victim.disturbed = True
        return victim

    def delete_pod(self, victim=None):
        victim = victim or self._victim()
        victim.alive = False
        self._update_pod(victim, events.WorkerLost(victim.number, "it is gone", evicted=True))

    def _update_pod(self, worker, event):
        if self.workers.get(worker.number) is worker:
            self.pod_news[worker.number] = event
            self.after(2 * LATENCY, self._deliver, self.version, event)

    def evict(self):
        if victim := self.shut_node_down():
            deadline = self.now + self.scenario.grace_seconds
            self._update_pod(victim, events.WorkerEvicted(victim.number, "evicted", deadline))

    def shut_node_down(self):
        """The kubelet sends SIGTERM, and says why only when the pod has ended."""
        staying = [w for w in self.workers.values() if w.alive and w.leaving_since is None]
        if not staying:
            return None
        victim = self.rng.choice(staying)
        victim.disturbed = True
        victim.leave()
        self.after(self.scenario.grace_seconds, self.delete_pod, victim)
        return victim

    def lose_handover(self):
        if self.handovers:
            del self.handovers[self.rng.choice(list(self.handovers))]

    def crash_node(self):
        self._victim().alive = False

    def cut_node(self):
        self._victim().cut_until = self.now + self.rng.choice((5, 15, 40))

    def lose_disk(self):
        self._victim().outputs.clear()

    def kill_operator(self):
        if self.operator:
            self.operator.alive, self.operator = False, None
            self.after(self.rng.choice((0.2, 1, 1, 25)), self._start_operator)

    def damage_staging(self):
        if self.output:
            self.output.damage(self.rng)

    def upgrade(self):
        """Workers that are cut off can't be stopped, and finish what they were doing."""
        if self.operator and self.checkpoint.ended_at is None:
            self.operator.alive, self.operator = False, None
            self.after(self.rng.uniform(0, 1), lambda: list(map(self.stop_pod, self.workers)))
            self.after(UPGRADE_SECONDS, self._start_again)

    def _start_again(self):
        self.checkpoint = restart_checkpoint(summarise(SimulatedOperator(self).scheduler))
        self.revision += 1
        self.version += 1
        self.audit, self.notices = Audit(self.scenario), []
        self.orders, self.reports, self.pending_pods = {}, {}, {}
        self.workers, self.pod_news = {}, {}
        self._start_operator()

    def make_room_for_the_operator(self):
        """Its priority lets it preempt a worker."""
        self.delete_pod(self.rng.choice([w for w in self.workers.values() if w.connected]))

    def _start_operator(self):
        if self._is_full():
            self.make_room_for_the_operator()
        if not self.api_is_up or self._is_full():
            self.after(1, self._start_operator)
            return
        self.operator = SimulatedOperator(self)
        self.operator.start()

    def api_outage(self):
        seconds = self.rng.choice((3, 19, 45))
        self._api_down_until = max(self._api_down_until, self.now + seconds)
        for lease_renewal in range(1, seconds, 2):
            self.after(lease_renewal, self.tell, events.ContactRestored())

    def suspend(self, suspended=True):
        self.spec = self.spec.model_copy(update={"suspend": suspended})
        self.tell(events.SpecChanged(self.spec))
        if suspended:
            self.after(self.rng.uniform(0.1, 5), self.suspend, False)

    def shrink_share(self):
        self.share = self.rng.randint(1, self.scenario.workers)
