"""A worker pod's life: follow orders and send heartbeats, and hand over when told to go."""

import logging
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from podreduce.model import mounts
from podreduce.model.attempts import Attempt, Kind
from podreduce.model.orders import Briefing, Orders
from podreduce.model.pod import (
    CLEANUP_SECONDS,
    GRACE_SECONDS,
    MEMORY_VARIABLE,
    MILLICPUS_VARIABLE,
    SETTINGS_VARIABLE,
    SHUFFLE_PORT,
    Cleanup,
    PodSettings,
)
from podreduce.model.quantity import GIB
from podreduce.model.reports import Report
from podreduce.model.slots import size_slots
from podreduce.model.spec.job import JobSpec
from podreduce.model.status import JobPhase
from podreduce.tasks.host import Worker
from podreduce.tracker.channel import REQUEST_SECONDS, Channel
from podreduce.tracker.claim import keep_claim
from podreduce.tracker.kube import BlockingApi, in_cluster_configuration
from podreduce.tracker.meter import Meter
from podreduce.tracker.tracker import Tracker

# While the slots have work queued, results gather for this long, to share one patch.
BATCH_SECONDS = 0.25
ABORT_SECONDS = GRACE_SECONDS - 3
# An operator that doesn't answer a leaving worker may be the pod that is waiting for its room.
ANSWER_SECONDS = 4

log = logging.getLogger(__name__)


class Pod:
    def __init__(self, channel: Channel, worker: Worker) -> None:
        self._channel = channel
        self._worker = worker
        self._news = threading.Event()
        self._told_to_go = threading.Event()
        self._dismissed = threading.Event()
        self._leaving_since = math.inf
        self._tracker = Tracker(
            worker, os.environ["PODREDUCE_POD_IP"], SHUFFLE_PORT, self._news.set
        )

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._told_to_go.set())
        for loop in (self._follow_orders, self._send_heartbeats):
            threading.Thread(target=self._run_until_dismissed, args=[loop], daemon=True).start()
        with keep_claim(self._worker, lambda: self._tracker.orders.briefing):
            self._told_to_go.wait()
            phase = self._channel.job_phase()
            if not (phase.finished or self._dismissed.is_set()):
                self._hand_over()
                phase = self._channel.job_phase()
        self._dismissed.set()
        if phase is JobPhase.FAILED and (
            why := _remove_staging(self._tracker, self._tracker.orders.briefing, ABORT_SECONDS)
        ):
            log.warning(why)
        self._tracker.close()

    def _run_until_dismissed(self, loop: Callable[[], None]) -> None:
        try:
            loop()
        finally:
            self._dismissed.set()
            self._told_to_go.set()

    def _hand_over(self) -> None:
        log.info("The pod is stopping: finishing its attempts, and copying map outputs to staging")
        self._leaving_since = time.monotonic()
        self._tracker.storer.leave()
        self._news.set()
        self._dismissed.wait()

    def _follow_orders(self) -> None:
        for orders in self._channel.watch_orders():
            self._tracker.obey(orders)
            if orders.retired:
                return
            if orders.leaving:
                self._news.set()

    def _send_heartbeats(self) -> None:
        meter = Meter()
        while not self._dismissed.is_set():
            self._news.clear()
            report = self._tracker.report().model_copy(update={"usage": meter.read()})
            if self._channel.send(report):
                if report.leaving and self._has_handed_over(report):
                    return
                self._await_next_heartbeat()

    def _has_handed_over(self, sent: Report) -> bool:
        orders = self._tracker.orders
        is_unanswered = time.monotonic() - self._leaving_since > ANSWER_SECONDS
        has_finished = not orders.attempts if orders.leaving else is_unanswered
        return has_finished and not self._tracker.storer.has_more_than(sent.stored)

    def _await_next_heartbeat(self) -> None:
        due = time.monotonic() + self._tracker.orders.heartbeat_seconds
        while self._news.wait(max(0, due - time.monotonic())) and not self._tracker.needs_work:
            self._news.clear()
            due = min(due, time.monotonic() + BATCH_SECONDS)
            if time.monotonic() >= due:
                return


def _remove_staging(tracker: Tracker, briefing: Briefing, seconds: float) -> str | None:
    """Returns why the files stay, if they do."""
    log.info("The job was deleted or has failed: removing its staging files")
    abort = Attempt(round=0, kind=Kind.ABORT, task=1, number=0)
    tracker.obey(Orders(serial=2**62, attempts=str(abort), briefing=briefing))
    give_up_at = time.monotonic() + seconds
    while not (results := tracker.report().results):
        if time.monotonic() > give_up_at:
            return f"The staging files were not removed in {seconds} s"
        time.sleep(0.02)
    failure = results[0].failure
    return f"The staging files could not be removed: {failure.message}" if failure else None


def _describe_worker(settings: PodSettings, spec: JobSpec) -> Worker:
    size = size_slots(
        cpus=int(os.environ[MILLICPUS_VARIABLE]) / 1000 or 1,
        memory=int(os.environ[MEMORY_VARIABLE]) or GIB,
        slots=spec.workers.slots or spec.workers.gpus,
        slot_memory=spec.workers.slot_memory,
    )
    log.info("Worker %s of job %s has %d slots", settings.name, settings.job_name, size.slots)
    return Worker(
        spec=spec,
        job_name=settings.job_name,
        job_uid=settings.job_uid,
        in_pod=True,
        node_names=frozenset({os.environ["PODREDUCE_NODE"], os.environ["PODREDUCE_NODE_IP"]}),
        slots=size.slots,
        job_slots=size.slots * spec.workers.max,
        slot_memory=size.memory,
        slot_cpus=size.cpus,
        scratch=Path(mounts.SCRATCH),
        shuffle_token=os.environ["PODREDUCE_SHUFFLE_TOKEN"],
    )


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    settings = PodSettings.model_validate_json(os.environ[SETTINGS_VARIABLE])
    if arguments := sys.argv[1:]:
        cleanup = Cleanup.from_arguments(arguments)
        tracker = Tracker(_describe_worker(settings, cleanup.spec), "127.0.0.1", 0, lambda: None)
        with closing(tracker):
            sys.exit(_remove_staging(tracker, cleanup.briefing, CLEANUP_SECONDS))
    channel = Channel(BlockingApi(in_cluster_configuration(), REQUEST_SECONDS), settings)
    if spec := channel.await_spec():
        Pod(channel, _describe_worker(settings, spec)).run()
