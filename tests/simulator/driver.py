"""The operator's part: it carries out instructions, and may die between any two writes."""

import time
from functools import partial

from podreduce_operator.scheduler import events
from podreduce_operator.scheduler.checkpoint import Checkpoint
from podreduce_operator.scheduler.job import JobScheduler

# Later than the scheduler asks for, which a driver may be, so that a seed stays cheap.
SWEEP_SECONDS = 1.0
GRANT_SECONDS = 0.02


class DiedError(Exception):
    pass


class SimulatedOperator:
    def __init__(self, world):
        self.world = world
        self.alive = True
        self.granted = None
        self.revision = world.revision
        self.serials = {number: orders.serial for number, orders in world.orders.items()}
        saved = world.checkpoint.pack()
        self.scheduler = JobScheduler(
            world.spec,
            world.now,
            slots_per_worker=world.scenario.slots,
            topology=world.topology,
            checkpoint=Checkpoint.model_validate_json(saved),
            orders=dict(world.orders),
        )

    def start(self):
        world = self.world
        self.handle()
        news = []
        for number, orders in world.orders.items():
            if orders.retired:
                world.stop_pod(number)
            elif number not in world.workers:
                world.start_pod(number)
            else:
                news.append(events.WorkerPlaced(number, world.workers[number].node))
                if number in world.reports:
                    news.append(events.WorkerReported(number, world.reports[number]))
                if number in world.pod_news:
                    news.append(world.pod_news[number])
        self.handle(*news)
        self._sweep()

    def _sweep(self):
        if self.alive:
            self.handle()
            self.world.after(SWEEP_SECONDS, self._sweep)

    def handle(self, *news):
        world = self.world
        if not self.alive:
            return
        started = time.process_time()
        for event in news:
            self.scheduler.observe(event, world.now)
        instructions = self.scheduler.decide(world.now)
        world.scheduler_seconds += time.process_time() - started
        world.events += len(news)
        world.audit.check_scheduler(self.scheduler.state)
        world.notices += instructions.notices
        try:
            self._carry_out(instructions)
        except DiedError:
            world.kill_operator()
        self._grant()

    def _grant(self):
        """As on a cluster, a job is granted workers only after it has asked for them."""
        workers = min(self.world.share, self.scheduler.staffing.wanted)
        if workers != self.granted:
            self.granted = workers
            self.world.after(GRANT_SECONDS, self.handle, events.Granted(workers))

    def _carry_out(self, instructions):
        world = self.world
        if instructions.checkpoint:
            self._write(partial(world.write_checkpoint, self.revision, instructions.checkpoint))
            self.revision += 1
        writes = [*instructions.orders.items(), *instructions.start.items()]
        world.rng.shuffle(writes)
        for number, orders in writes:
            self._write(partial(world.write_orders, number, self.serials.get(number), orders))
            self.serials[number] = orders.serial
        for number in instructions.start:
            self._write(partial(world.start_pod, number))
        for number in instructions.stop:
            self._write(partial(world.stop_pod, number))
        for number in instructions.check:
            if not world.api_is_up:
                raise DiedError
            latest = events.WorkerReported(number, world.reports[number])
            world.after(0, self.handle, latest, events.WorkerChecked(number))

    def _write(self, write):
        world = self.world
        if world.rng.random() < world.scenario.cut_write_rate:
            # The request may still arrive, even after a successor has started.
            if world.rng.random() < 0.7:
                world.after(world.rng.choice((0, 0.3, 1.01, 2)), write)
            raise DiedError
        if not world.api_is_up or write() is False:
            raise DiedError
