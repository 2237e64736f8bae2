"""A worker that follows orders as a real one does, but whose tasks only take time."""

from dataclasses import dataclass, field

from podreduce.model.attempts import Kind, unpack_attempts
from podreduce.model.orders import Briefing, Orders, is_staged, parse_staged
from podreduce.model.reports import (
    DIGEST_MODULUS,
    Failure,
    Outcome,
    Phase,
    Progress,
    Report,
    Result,
    Stored,
)
from podreduce.model.totals import Stat, Totals

FETCH_PATIENCE = 10
POLL_SECONDS = 0.5
ANSWER_SECONDS = 4
_ENDINGS = (Kind.COMMIT, Kind.ABORT, Kind.RESET)


@dataclass
class Running:
    started: float
    briefing: Briefing
    phase: Phase = Phase.START
    work_started: float = 0
    work_seconds: float = 0
    fetched: dict = field(default_factory=dict)
    failing_since: dict = field(default_factory=dict)


class SimulatedWorker:
    def __init__(self, world, number, node):
        self.world, self.number, self.node = world, number, node
        self.address = f"10.0.{number // 250}.{number % 250}:1"
        self.version, self.audit = world.version, world.audit
        self.orders = Orders()
        self.queue, self.running, self.results = [], {}, {}
        self.outputs = {}
        self.heartbeat = 0
        self.alive = True
        self.cut_until = 0
        self.disturbed = False
        self.leaving_since = None
        self.stored, self.to_store, self.is_storing = Stored(), [], False

    @property
    def connected(self):
        is_known = self.version == self.world.version
        return self.alive and is_known and self.world.now >= self.cut_until

    def beat(self):
        if self.alive and self.version == self.world.version:
            self.obey(self.world.orders[self.number])
            self.report()
            self.world.after(self.orders.heartbeat_seconds, self.beat)

    def report(self):
        if not (self.connected and self.world.api_is_up):
            return
        self.heartbeat += 1
        report = Report(
            heartbeat=self.heartbeat,
            slots=self.world.scenario.slots,
            address=self.address,
            running=[self._progress(*item) for item in self.running.items()],
            results=list(self.results.values()),
            stored=self.stored,
            leaving=self.leaving_since is not None,
        )
        self.world.write_report(self.number, report)
        if report.leaving and (self.stored.failure or not self.to_store):
            is_unanswered = self.world.now - self.leaving_since > ANSWER_SECONDS
            if not self.orders.attempts if self.orders.leaving else is_unanswered:
                self.world.delete_pod(self)

    def leave(self):
        self.leaving_since = self.world.now
        self._store()
        self.report()

    def _store(self):
        is_due = self.orders.stores or self.leaving_since is not None
        if is_due and self.to_store and not (self.is_storing or self.stored.failure):
            self.is_storing = True
            self.world.after(self.world.scenario.store_seconds, self._write_handover, self.stored)

    def _write_handover(self, before):
        self.is_storing = False
        if self.alive and self.stored is before:
            maps = self.to_store.pop(0)
            digests = self._digests(before.round, maps)
            if digests is None:
                self.stored = before.model_copy(update={"failure": "the disk is lost"})
            else:
                old = unpack_attempts(before.maps.attempts)
                name = (self.version, before.round, self.number, before.handovers)
                self.world.handovers[name] = {t: d for t, d in digests.items() if t not in old}
                self.stored = Stored(round=before.round, handovers=before.handovers + 1, maps=maps)
            self.report()
        if self.alive:
            self._store()

    def _progress(self, attempt, task):
        now = self.world.now
        fraction = min(1, (now - task.work_started) / task.work_seconds) if task.work_seconds else 0
        seconds = now - task.started
        return Progress(
            attempt=str(attempt), slot=0, phase=task.phase, fraction=fraction, seconds=seconds
        )

    def obey(self, orders):
        if not (self.connected and self.world.api_is_up) or orders.serial <= self.orders.serial:
            return
        if orders.round != self.orders.round:
            self.stored, self.to_store = Stored(round=orders.round), []
        latest = (self.to_store or [self.stored.maps])[-1]
        if orders.partitions and orders.maps.attempts != latest.attempts:
            self.to_store.append(orders.maps)
        self.orders = orders
        self.alive = not orders.retired
        self._store()
        assigned = orders.assigned()
        self.running = {a: task for a, task in self.running.items() if a in assigned}
        self.results = {a: result for a, result in self.results.items() if a in assigned}
        self.queue = [a for a in assigned if a not in self.running and a not in self.results]
        self._fill_slots()

    def served(self, round_number):
        """Each accepted map's digest, or None if the files are gone."""
        is_current = self.orders.round == round_number
        return self._digests(round_number, self.orders.maps) if is_current else {}

    def _digests(self, round_number, maps):
        accepted = unpack_attempts(maps.attempts)
        digests = {t: self.outputs.get((round_number, Kind.MAP, t, n)) for t, n in accepted.items()}
        return None if None in digests.values() else digests

    def _fill_slots(self):
        while self.alive and self.queue and len(self.running) < self.world.scenario.slots:
            attempt = self.queue.pop(0)
            self.audit.started(attempt, self.number)
            task = self.running[attempt] = Running(self.world.now, self.orders.briefing)
            if attempt.kind is Kind.REDUCE:
                task.phase = Phase.COPY
                self._fetch(attempt, task)
            else:
                self._work(attempt, task, Phase.MAP)

    def _fetch(self, attempt, task):
        world = self.world
        if not self.alive or self.running.get(attempt) is not task or self.version < world.version:
            return
        if world.scenario.at_scale:
            complete = world.checkpoint.seal is not None
        else:
            for address in sorted({self.address, *self.orders.sources.split()}):
                if not self._fetch_from(address, attempt, task):
                    self._end(attempt, task, failure=Failure(message="no answer", source=address))
                    return
            complete = len(task.fetched) == world.scenario.rounds[attempt.round][0]
        if complete:
            self._work(attempt, task, Phase.REDUCE)
        else:
            world.after(POLL_SECONDS, self._fetch, attempt, task)

    def _fetch_from(self, address, attempt, task):
        """False once the source has failed for too long."""
        if is_staged(address):
            worker, count = parse_staged(address)
            names = [(self.version, attempt.round, worker, number) for number in range(count)]
            for name in names:
                task.fetched = self.world.handovers.get(name, {}) | task.fetched
            return all(name in self.world.handovers for name in names)
        source, now = self.world.at_address[address], self.world.now
        reachable = source is self or (self.connected and source.connected)
        digests = source.served(attempt.round) if reachable else None
        if digests is None:
            return now - task.failing_since.setdefault(address, now) < FETCH_PATIENCE
        task.failing_since.pop(address, None)
        task.fetched = digests | task.fetched
        return True

    def _work(self, attempt, task, phase):
        world, scenario = self.world, self.world.scenario
        is_data_task = attempt.kind in (Kind.MAP, Kind.REDUCE)
        seconds = scenario.task_seconds * world.rng.uniform(0.8, 1.2) if is_data_task else 0.1
        task.phase, task.work_started = phase, world.now
        task.work_seconds = seconds * (10 if self.number in scenario.slow_workers else 1)
        world.after(task.work_seconds, self._finish, attempt, task)

    def _finish(self, attempt, task):
        world, scenario = self.world, self.world.scenario
        if not self.alive or self.running.get(attempt) is not task:
            return
        doomed = scenario.doomed and attempt[:3] == (len(scenario.rounds) - 1, Kind.MAP, 0)
        if doomed or world.rng.random() < scenario.failure_rate:
            self._end(attempt, task, failure=Failure(message="ValueError"))
            return
        outcome = self._outcome(attempt, task)
        if world.output:
            is_killed = attempt.kind in _ENDINGS and world.rng.random() < scenario.commit_kill_rate
            step = world.rng.randrange(90) if is_killed else None
            outcome = world.output.run(attempt, task.briefing, self.version, outcome, step)
        if outcome is None:
            world.delete_pod(self)
            if world.rng.random() < 0.3:  # Left to chance, few faults would fall in a commit.
                world.rng.choice((world.upgrade, world.damage_staging))()
        elif isinstance(outcome, Failure):
            self._end(attempt, task, failure=outcome)
        else:
            self.audit.finished(attempt, outcome.digest, task.fetched)
            self._end(attempt, task, outcome=outcome)

    def _outcome(self, attempt, task):
        world = self.world
        if attempt.kind in (Kind.PLAN, Kind.LOCATE):
            return world.plan(attempt)
        if attempt.kind not in (Kind.MAP, Kind.REDUCE):
            return Outcome()
        maps, reduces = world.scenario.rounds[attempt.round]
        counters = {attempt.kind.value: 1}
        if attempt.kind is Kind.REDUCE:
            at_scale = world.scenario.at_scale
            digest = world.checkpoint.seal.digest if at_scale else sum(task.fetched.values())
            totals = Totals(stats={Stat.SHUFFLE_RECORDS_READ: maps}, counters=counters)
            return Outcome(totals=totals, digest=digest % DIGEST_MODULUS)
        random_output = world.scenario.random_output
        digest = world.rng.getrandbits(62) if random_output else (attempt.task + 1) ** 3
        self.outputs[attempt] = digest
        stats = {Stat.SHUFFLE_RECORDS_WRITTEN: reduces}
        if replicas := world.replicas(attempt.round)[attempt.task]:
            is_local = int(self.node.removeprefix("node")) in replicas
            stats[Stat.LOCAL_BYTES if is_local else Stat.REMOTE_BYTES] = 1
        return Outcome(totals=Totals(stats=stats, counters=counters), digest=digest)

    def _end(self, attempt, task, **ending):
        del self.running[attempt]
        seconds = self.world.now - task.started
        self.results[attempt] = Result(attempt=str(attempt), seconds=seconds, **ending)
        self._fill_slots()
        self.report()
